"""Virtual networks, their parts, and security groups."""

from __future__ import annotations

import ipaddress
import secrets
from collections.abc import Callable
from functools import partial

from ..server import Reply, Request
from .bodies import checked
from .tenancy import Json, Routes, Tenancy, Thing, bad_parameter, check_etag, refuse, with_etag

PATHS = {
    "vcns": "vcn",
    "internetGateways": "internetgateway",
    "routeTables": "routetable",
    "securityLists": "securitylist",
    "subnets": "subnet",
    "networkSecurityGroups": "networksecuritygroup",
}
GROUP = "networksecuritygroup"
MAX_RULES = 120
ANYWHERE = "0.0.0.0/0"


class Network:
    def __init__(self, cloud: Tenancy) -> None:
        self._cloud = cloud
        self.vcn_limit = 50

    def routes(self) -> Routes:
        group = "/networkSecurityGroups/([^/]+)"
        routes: Routes = {
            "POST /vcns": self._creator("CreateVcnDetails", self._create_vcn),
            "POST /internetGateways": self._creator("CreateInternetGatewayDetails", self._create_gateway),
            "POST /subnets": self._creator("CreateSubnetDetails", self._create_subnet),
            "POST /networkSecurityGroups": self._creator("CreateNetworkSecurityGroupDetails", self._create_group),
            "PUT /routeTables/([^/]+)": self._update_routes,
            "PUT /securityLists/([^/]+)": self._update_security_list,
            f"GET {group}/securityRules": self._list_rules,
            f"POST {group}/actions/addSecurityRules": self._add_rules,
            f"POST {group}/actions/removeSecurityRules": self._remove_rules,
            f"DELETE {group}": self._delete_group,
        }
        for path, kind in PATHS.items():
            routes[f"GET /{path}"] = partial(self._cloud.list_things, kind=kind)
            routes[f"GET /{path}/([^/]+)"] = partial(self._get, kind=kind)
        return routes

    def add_vcn(self, region: str, fields: Json, seconds: float = 0) -> Thing:
        vcn = self._cloud.add("vcn", region, fields, seconds)
        inside = {"compartmentId": fields["compartmentId"], "vcnId": vcn.id}
        rules = {
            "ingressSecurityRules": [
                {"protocol": "6", "source": ANYWHERE, "tcpOptions": {"destinationPortRange": {"min": 22, "max": 22}}},
                {"protocol": "1", "source": ANYWHERE, "icmpOptions": {"type": 3, "code": 4}},
            ],
            "egressSecurityRules": [{"protocol": "all", "destination": ANYWHERE}],
        }
        vcn.view["defaultRouteTableId"] = self._cloud.add("routetable", region, inside | {"routeRules": []}).id
        vcn.view["defaultSecurityListId"] = self._cloud.add("securitylist", region, inside | rules).id
        return vcn

    def add_subnet(self, vcn: Thing, fields: Json, seconds: float = 0) -> Thing:
        defaults = {
            "vcnId": vcn.id,
            "compartmentId": vcn.view["compartmentId"],
            "availabilityDomain": None,
            "prohibitPublicIpOnVnic": False,
            "routeTableId": vcn.view["defaultRouteTableId"],
            "securityListIds": [vcn.view["defaultSecurityListId"]],
        }
        return self._cloud.add("subnet", vcn.region, defaults | fields, seconds)

    def _creator(self, model: str, make: Callable[[Request, Json], Thing]) -> Callable[[Request], Reply]:
        def create(request: Request) -> Reply:
            body = checked(model, request.body)
            self._cloud.compartment(body["compartmentId"])
            return self._cloud.once(request, lambda: Reply(200, make(request, body).view))

        return create

    def _get(self, request: Request, ocid: str, kind: str) -> Reply:
        return with_etag(self._cloud.find(request, kind, ocid).view)

    def _inside(self, kind: str, vcn: Thing) -> list[Thing]:
        return [thing for thing in self._cloud.all(kind) if thing.view["vcnId"] == vcn.id]

    def _create_vcn(self, request: Request, body: Json) -> Thing:
        region = self._cloud.region_of(request)
        if len(self._cloud.all("vcn", region)) >= self.vcn_limit:
            raise refuse(400, "LimitExceeded", "The following service limits were exceeded: vcn-count.")
        for block in body["cidrBlocks"]:
            _network(block)
        return self.add_vcn(region, body, self._cloud.change_seconds)

    def _create_gateway(self, request: Request, body: Json) -> Thing:
        vcn = self._cloud.find_ready(request, "vcn", body["vcnId"])
        if self._inside("internetgateway", vcn):
            raise refuse(400, "LimitExceeded", "The following service limits were exceeded: internet-gateway-count.")
        return self._cloud.add("internetgateway", vcn.region, body, self._cloud.change_seconds)

    def _create_subnet(self, request: Request, body: Json) -> Thing:
        vcn, block = self._cloud.find_ready(request, "vcn", body["vcnId"]), _network(body["cidrBlock"])
        if not any(block.subnet_of(_network(one)) for one in vcn.view["cidrBlocks"]):
            raise bad_parameter(f"The CIDR {block} is not within the VCN's")
        if any(block.overlaps(_network(one.view["cidrBlock"])) for one in self._inside("subnet", vcn)):
            raise bad_parameter(f"The requested CIDR {block} overlaps with another subnet")
        return self.add_subnet(vcn, body, self._cloud.change_seconds)

    def _create_group(self, request: Request, body: Json) -> Thing:
        vcn = self._cloud.find_ready(request, "vcn", body["vcnId"])
        group = self._cloud.add(GROUP, vcn.region, body, self._cloud.change_seconds)
        group.notes["rules"] = []
        return group

    def _update_routes(self, request: Request, ocid: str) -> Reply:
        table, body = self._cloud.find(request, "routetable", ocid), checked("UpdateRouteTableDetails", request.body)
        check_etag(request, table.view)
        for rule in body.get("routeRules", ()):
            self._cloud.find_ready(request, "internetgateway", rule["networkEntityId"])
        table.view |= body
        return with_etag(table.view)

    def _update_security_list(self, request: Request, ocid: str) -> Reply:
        rules = self._cloud.find(request, "securitylist", ocid)
        check_etag(request, rules.view)
        rules.view |= checked("UpdateSecurityListDetails", request.body)
        return with_etag(rules.view)

    def _list_rules(self, request: Request, ocid: str) -> Reply:
        return self._cloud.page(request, self._cloud.find(request, GROUP, ocid).notes["rules"])

    def _add_rules(self, request: Request, ocid: str) -> Reply:
        """It takes no retry token, so a repeat adds the rules again."""
        group = self._cloud.find_ready(request, GROUP, ocid)
        rules = checked("AddNetworkSecurityGroupSecurityRulesDetails", request.body)["securityRules"]
        if len(group.notes["rules"]) + len(rules) > MAX_RULES:
            raise refuse(400, "LimitExceeded", f"A network security group has at most {MAX_RULES} rules.")
        for rule in rules:
            side = "source" if rule["direction"] == "INGRESS" else "destination"
            if rule.setdefault(f"{side}Type", "CIDR_BLOCK") == "NETWORK_SECURITY_GROUP":
                self._cloud.find(request, GROUP, rule.get(side, ""))
            else:
                _network(rule.get(side, ""))
        blank = dict.fromkeys(("description", "source", "destination", "tcpOptions", "udpOptions", "icmpOptions"))
        added = [{**blank, "isStateless": False, **rule, "id": secrets.token_hex(4).upper()} for rule in rules]
        group.notes["rules"] += added
        return Reply(200, {"securityRules": added})

    def _remove_rules(self, request: Request, ocid: str) -> Reply:
        group = self._cloud.find_ready(request, GROUP, ocid)
        ids = set(checked("RemoveNetworkSecurityGroupSecurityRulesDetails", request.body)["securityRuleIds"])
        if not ids <= {rule["id"] for rule in group.notes["rules"]}:
            raise bad_parameter("A security rule was not found")
        group.notes["rules"] = [rule for rule in group.notes["rules"] if rule["id"] not in ids]
        return Reply(204)

    def _delete_group(self, request: Request, ocid: str) -> Reply:
        self._cloud.find(request, GROUP, ocid)
        if any(ocid in record.order["createVnicDetails"].get("nsgIds", ()) for record in self._cloud.billing()):
            raise refuse(412, "PreconditionFailed", f"NSG {ocid} cannot be deleted since it still has vnics attached.")
        del self._cloud.things[ocid]
        return Reply(204)


def _network(block: str) -> ipaddress.IPv4Network:
    try:
        return ipaddress.IPv4Network(block)
    except ValueError:
        raise bad_parameter(f"{block} is not an IPv4 CIDR block") from None
