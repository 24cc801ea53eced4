"""VPCs, security groups, placement groups and Elastic IPs."""

from __future__ import annotations

import ipaddress

from ..base import Record
from . import wire
from .account import Account, Thing, new_id
from .catalogue import zones_of
from .identity import ACCOUNT
from .wire import Actions, Call, Json, bad_value, refuse

MAX_RULES = 60
# Protocol, first port, last port, and an address range or a group. Each maps to its description.
Rule = tuple[str, str | None, str | None, str]


class Network:
    def __init__(self, account: Account) -> None:
        self._account = account
        self.rules: dict[tuple[str, str], dict[Rule, str | None]] = {}  # By group and direction.
        self.address_limit = 5

    def actions(self) -> Actions:
        account = self._account

        def listing(kind: str, name: str, largest: int, **fields: str) -> wire.Action:
            def describe(call: Call) -> Json:
                views = wire.filtered(call, map(self._view, account.visible(kind, call.region)), **fields)
                return account.paged(call, name, views, largest) if largest else {name: views}

            return describe

        return {
            "DescribeSubnets": listing(
                "subnet", "subnetSet", 1000, subnet_id="subnetId", default_for_az="defaultForAz", vpc_id="vpcId"
            ),
            "DescribeRouteTables": listing("rtb", "routeTableSet", 100, vpc_id="vpcId"),
            "DescribeSecurityGroups": listing("sg", "securityGroupInfo", 1000, group_name="groupName", vpc_id="vpcId"),
            "DescribePlacementGroups": listing("pg", "placementGroupSet", 0, group_name="groupName"),
            "DescribeAddresses": listing("eipalloc", "addressesSet", 0),
            "CreateSecurityGroup": self._create_group,
            "AuthorizeSecurityGroupIngress": lambda call: self._authorize(call, "ipPermissions"),
            "AuthorizeSecurityGroupEgress": lambda call: self._authorize(call, "ipPermissionsEgress"),
            "RevokeSecurityGroupIngress": self._revoke,
            "DeleteSecurityGroup": self._delete_group,
            "CreatePlacementGroup": self._create_placement_group,
            "DeletePlacementGroup": self._delete_placement_group,
            "AllocateAddress": self._allocate,
            "AssociateAddress": self._associate,
            "DisassociateAddress": self._disassociate,
            "ReleaseAddress": self._release,
        }

    def add_vpc(self, region: str, *, is_default: bool = False, is_public: bool = True) -> list[Thing]:
        """Gives its subnets, one in each zone."""
        vpc_id = new_id("vpc")
        routes = [{"destinationCidrBlock": "172.31.0.0/16", "gatewayId": "local", "state": "active"}]
        way_out = {"gatewayId": new_id("igw")} if is_public else {"natGatewayId": new_id("nat")}
        routes.append({"destinationCidrBlock": "0.0.0.0/0", "state": "active", **way_out})
        self._account.add(
            "rtb", region, "routeTableId", {"vpcId": vpc_id, "routeSet": routes, "associationSet": [{"main": True}]}
        )
        shared = {"vpcId": vpc_id, "defaultForAz": is_default, "availableIpAddressCount": 4091, "state": "available"}
        short = "".join(
            part if part.isdigit() or not index else part[0] for index, part in enumerate(region.split("-"))
        )
        return [
            self._account.add(
                "subnet",
                region,
                "subnetId",
                shared | {"availabilityZone": zone, "availabilityZoneId": f"{short}-az{number}"},
            )
            for number, zone in enumerate(zones_of(region), start=1)
        ]

    def is_public(self, subnet: Thing) -> bool:
        tables = (one.view for one in self._account.every("rtb") if one.view["vpcId"] == subnet.view["vpcId"])
        return any(route.get("gatewayId", "").startswith("igw-") for table in tables for route in table["routeSet"])

    def _view(self, thing: Thing) -> Json:
        if thing.id.startswith("eipalloc") and not self._account.is_alive(thing.view.get("instanceId")):
            self._free(thing)
        directions = ("ipPermissions", "ipPermissionsEgress") if thing.id.startswith("sg-") else ()
        return thing.shown | {direction: _permissions(self.rules[thing.id, direction]) for direction in directions}

    def _create_group(self, call: Call) -> Json:
        view = {"groupName": call.required("GroupName"), "vpcId": call.required("VpcId")}
        if not any(one.view["vpcId"] == view["vpcId"] for one in self._account.every("subnet", call.region)):
            raise refuse("InvalidVpcID.NotFound", f"The vpc ID '{view['vpcId']}' does not exist")
        if any(view.items() <= one.view.items() for one in self._account.every("sg", call.region)):
            raise refuse("InvalidGroup.Duplicate", f"The security group '{view['groupName']}' already exists")
        view |= {"groupDescription": call.required("GroupDescription"), "ownerId": ACCOUNT}
        group = self._account.add(
            "sg", call.region, "groupId", view, wire.tags_by_kind(call, "security-group")["security-group"]
        )
        self.rules[group.id, "ipPermissions"] = {}
        self.rules[group.id, "ipPermissionsEgress"] = {("-1", None, None, "0.0.0.0/0"): None}
        return {"return": True, "groupId": group.id}

    def _authorize(self, call: Call, direction: str) -> Json:
        present = self.rules[self._account.find(call, "sg", call.required("GroupId")).id, direction]
        new = _rules_in(call)
        if len(dict(new)) < len(new):
            raise bad_value("The same permission must not appear multiple times")
        if any(rule in present for rule, __ in new):
            raise refuse("InvalidPermission.Duplicate", "the specified rule already exists")
        if len(present) + len(new) > MAX_RULES:
            raise refuse(
                "RulesPerSecurityGroupLimitExceeded", "The maximum number of rules per security group has been reached."
            )
        present.update(new)
        return {"return": True}

    def _revoke(self, call: Call) -> Json:
        present = self.rules[self._account.find(call, "sg", call.required("GroupId")).id, "ipPermissions"]
        doomed = dict(_rules_in(call))
        if doomed.keys() - present.keys():
            raise refuse("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
        for rule in doomed:
            del present[rule]
        return {"return": True}

    def _delete_group(self, call: Call) -> Json:
        group = self._account.find(call, "sg", call.required("GroupId"))
        if any(group.id in record.order["groups"] for record in self._account.billing()):
            raise refuse("DependencyViolation", f"resource {group.id} has a dependent object")
        self._account.remove(group)
        return {"return": True}

    def placement_group(self, call: Call, name: str) -> Thing:
        for group in self._account.visible("pg", call.region):
            if group.view["groupName"] == name:
                return group
        raise refuse("InvalidPlacementGroup.Unknown", f"The placement group '{name}' is unknown.")

    def placed_in(self, region: str, name: str) -> list[Record]:
        return [
            one
            for one in self._account.billing()
            if (one.order["region"], one.order["placement_group"]) == (region, name)
        ]

    def _create_placement_group(self, call: Call) -> Json:
        view = {"groupName": call.required("GroupName"), "strategy": call.required("Strategy"), "state": "available"}
        if any(one.view["groupName"] == view["groupName"] for one in self._account.every("pg", call.region)):
            raise refuse(
                "InvalidPlacementGroup.Duplicate", f"The placement group '{view['groupName']}' already exists."
            )
        tags = wire.tags_by_kind(call, "placement-group")["placement-group"]
        return {"placementGroup": self._account.add("pg", call.region, "groupId", view, tags).shown}

    def _delete_placement_group(self, call: Call) -> Json:
        group = self.placement_group(call, call.required("GroupName"))
        if self.placed_in(call.region, group.view["groupName"]):
            raise refuse("InvalidPlacementGroup.InUse", "The placement group is in use and may not be deleted.")
        self._account.remove(group)
        return {"return": True}

    def _allocate(self, call: Call) -> Json:
        if len(self._account.every("eipalloc", call.region)) >= self.address_limit:
            raise refuse("AddressLimitExceeded", "The maximum number of addresses has been reached.")
        tags = wire.tags_by_kind(call, "elastic-ip")["elastic-ip"]
        return dict(
            self._account.add(
                "eipalloc", call.region, "allocationId", {"domain": "vpc", "publicIp": "127.0.0.9"}, tags
            ).view
        )

    def _associate(self, call: Call) -> Json:
        """The sandbox's nodes have their address from the start, so the Elastic IP takes that value."""
        address, card = (
            self._account.find(call, "eipalloc", call.required("AllocationId")),
            call.required("NetworkInterfaceId"),
        )
        record = next(
            (one for one in self._account.billing() if one.order["interfaces"][0]["networkInterfaceId"] == card), None
        )
        if record is None:
            raise refuse("InvalidNetworkInterfaceID.NotFound", f"The networkInterface ID '{card}' does not exist")
        if record.status == "pending":
            raise refuse("IncorrectInstanceState", "The pending instance is not in a valid state for this operation.")
        if "associationId" in self._view(address) and call.fields.get("AllowReassociation") == "false":
            raise refuse("Resource.AlreadyAssociated", f"resource {address.id} is already associated")
        for other in self._account.every("eipalloc", call.region):
            if other is address or other.view.get("instanceId") == record.id:
                self._free(other)
        address.view |= {"instanceId": record.id, "networkInterfaceId": card, "associationId": new_id("eipassoc")}
        address.view["publicIp"], record.order["has_elastic_ip"] = record.machines[0].ssh_host, True
        return {"return": True, "associationId": address.view["associationId"]}

    def _free(self, address: Thing) -> None:
        if record := self._account.records.get(address.view.get("instanceId", "")):
            record.order["has_elastic_ip"] = False
        for name in ("instanceId", "networkInterfaceId", "associationId"):
            address.view.pop(name, None)

    def _disassociate(self, call: Call) -> Json:
        for address in self._account.every("eipalloc", call.region):
            if self._view(address).get("associationId") == call.required("AssociationId"):
                self._free(address)
                return {"return": True}
        raise refuse("InvalidAssociationID.NotFound", "The association ID does not exist")

    def _release(self, call: Call) -> Json:
        address = self._account.find(call, "eipalloc", call.required("AllocationId"))
        if "associationId" in self._view(address):
            raise refuse("InvalidIPAddress.InUse", f"Address {address.view['publicIp']} is in use.")
        self._account.remove(address)
        return {"return": True}


def _rules_in(call: Call) -> list[tuple[Rule, str | None]]:
    rules = []
    for entry in call.required("IpPermissions"):
        ports = (None, None) if entry["IpProtocol"] == "-1" else (entry.get("FromPort"), entry.get("ToPort"))
        if entry["IpProtocol"] != "-1" and None in ports:
            raise bad_value("Invalid value for portRange. Must specify both from and to ports with TCP/UDP.")
        for source in (*entry.get("IpRanges", ()), *entry.get("Groups", ())):
            try:
                origin = source.get("GroupId") or str(ipaddress.IPv4Network(source["CidrIp"], strict=False))
            except ValueError:
                raise bad_value(f"CIDR block {source['CidrIp']} is malformed") from None
            rules.append(((entry["IpProtocol"], ports[0], ports[1], origin), source.get("Description")))
    return rules


def _permissions(rules: dict[Rule, str | None]) -> list[Json]:
    """Rules for the same ports come as one entry."""
    entries: dict[object, Json] = {}
    for (protocol, first, last, origin), description in rules.items():
        blank: Json = {"ipProtocol": protocol, "fromPort": first, "toPort": last, "groups": [], "ipRanges": []}
        entry, (kind, name) = (
            entries.setdefault((protocol, first, last), blank),
            ("groups", "groupId") if origin.startswith("sg-") else ("ipRanges", "cidrIp"),
        )
        entry[kind].append({name: origin, "description": description})
    return list(entries.values())
