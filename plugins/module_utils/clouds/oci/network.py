"""The network that all clusters of a compartment share in a region. It is free, so it is never removed."""

from __future__ import annotations

from ...base.errors import RefusedError
from ...driver import Step
from ...http import replies
from ...http.replies import Row
from . import tags
from .client import Client, at
from .parts import Part

NAME = "gpufleet"
TAG = "gpufleet-network"
CIDR = "10.0.0.0/16"
ANYWHERE = "0.0.0.0/0"
# The subnet itself lets nothing in but word of a packet that was too large. The clusters' groups add the rest.
SECURITY_LIST = {
    "ingressSecurityRules": [{"protocol": "1", "source": ANYWHERE, "icmpOptions": {"type": 3, "code": 4}}],
    "egressSecurityRules": [{"protocol": "all", "destination": ANYWHERE}],
}
_OURS = {"displayName": NAME, "freeformTags": {TAG: "1"}}


def is_shared(row: Row) -> bool:
    return TAG in tags.tags_of(row)


class SharedNetwork:
    def __init__(self, client: Client, region: str) -> None:
        self._client, self._region = client, region
        self._vcn = Part(client, region, "network", "/vcns", is_shared, lambda: {"cidrBlocks": [CIDR], **_OURS})
        self._gateway = Part(
            client,
            region,
            "internet gateway",
            "/internetGateways",
            lambda row: row.get("vcnId") == self._vcn_id,
            lambda: {"vcnId": self._vcn_id, "isEnabled": True, **_OURS},
        )
        self._subnet = Part(
            client, region, "subnet", "/subnets", is_shared, lambda: {"vcnId": self._vcn_id, "cidrBlock": CIDR, **_OURS}
        )

    def subnet(self) -> Row:
        """Empty until the steps have run, if there was none."""
        return self._subnet.row or {}

    def steps(self) -> list[Step]:
        """Whatever is missing. The subnet comes last, so no node ever sits behind the default rule for SSH."""
        steps, has_subnet = [], self._subnet.look()
        if not self._subnet.row and not self._vcn.look():
            steps.append(self._vcn.step("the shared", shared=True))
        if not (self._vcn_id and _leads_out(self._routes()[0])):
            if not (self._vcn_id and self._gateway.look()):
                steps.append(self._gateway.step("the shared", shared=True))
            steps.append(Step(f"route the shared network in {self._region} to the internet", self._add_route))
        if not self._subnet.row:
            steps.append(Step(f"close the shared network's default security list in {self._region}", self._close))
        return steps if has_subnet else [*steps, self._subnet.step("the shared", shared=True)]

    @property
    def _vcn_id(self) -> str:
        return self._vcn.id or self._subnet.field("vcnId")

    @property
    def _route_table(self) -> str:
        return at("routeTables", self._vcn.field("defaultRouteTableId") or self._subnet.field("routeTableId"))

    def _routes(self) -> tuple[list[Row], Row]:
        table, unchanged = self._client.get(self._region, "the route table", self._route_table)
        return replies.as_dicts(table.get("routeRules")), unchanged

    def _add_route(self) -> None:
        rules, unchanged = self._routes()
        if _leads_out(rules):
            return
        # An update replaces every rule.
        kept = [{name: value for name, value in rule.items() if value is not None} for rule in rules]
        rule = {"destination": ANYWHERE, "destinationType": "CIDR_BLOCK", "networkEntityId": self._gateway.id}
        body = {"routeRules": [*kept, rule]}
        try:
            self._client.send(self._region, "add the route", "PUT", self._route_table, body, headers=unchanged)
        except RefusedError:
            if not _leads_out(self._routes()[0]):
                raise

    def _close(self) -> None:
        path = at("securityLists", self._vcn.field("defaultSecurityListId"))
        self._client.send(self._region, "close the default security list", "PUT", path, SECURITY_LIST)


def _leads_out(rules: list[Row]) -> bool:
    return any(ANYWHERE in (rule.get("destination"), rule.get("cidrBlock")) for rule in rules)
