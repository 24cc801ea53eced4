"""A cluster's security group. Its name is unique in a VPC, so two launches at once share one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, RefusedError
from ...base.values import PortRange
from ...driver import Operation, Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place
from ...spec import firewall
from ...spec.firewall import Rule
from ...spec.request import Request
from . import resources, tags
from .api_errors import CLOUD
from .client import Client

MAX_RULES = 60
NOT_YET = ("InvalidGroup.NotFound",)
PEERS = Rule("gpufleet: peers", "-1", "the group")


def unsupported_reason(request: Request) -> str | None:
    if (count := len(firewall.wanted_rules(request)) + 1) <= MAX_RULES:
        return None
    return f"ports, allowed_cidrs and ssh_cidrs need {count} rules, and a security group holds {MAX_RULES}"


class SecurityGroup:
    def __init__(self, client: Client, region: str, vpc_id: str, cluster: str) -> None:
        self._client, self._region, self._vpc_id, self._cluster = client, region, vpc_id, cluster
        self._name = f"gpufleet-{cluster}"
        self._row: Row = {}
        self.id: str | None = None

    def look(self) -> bool:
        """Whether a listing shows it."""
        for row in self._client.describe(
            self._region, "SecurityGroups", {"group-name": self._name, "vpc-id": self._vpc_id}
        ):
            if (mark := tags.mark_of(row)) is None or mark.cluster != self._cluster:
                problem = f"the security group {self._name} in {self._vpc_id} is not ours"
                raise FleetError(Kind.CONFLICT, problem, "Choose another name for the cluster.", cloud=CLOUD)
            self._row, self.id = row, row["groupId"]
        return bool(self._row)

    def steps_for(self, order: Order, made: resources.Resources, *, is_in_use: bool) -> list[Step]:
        """After `look`. The rules that an earlier cluster of the name has left are not this one's to keep."""
        has_efa = order.request.network_tier == "best"
        if self.id:
            return self.corrections(order.request, keeps_settings=is_in_use, has_efa=has_efa)

        def set_rules() -> None:
            for step in self.corrections(order.request, keeps_settings=is_in_use, has_efa=has_efa):
                step.run()

        return [
            Step(f"create the security group {self._name}", partial(self._create, order, made.note)),
            Step(f"set the rules of {self._name}", set_rules),
        ]

    def _create(self, order: Order, note: Callable[[Any], None]) -> Operation | None:
        mark = order.mark(0)
        fields = {"GroupName": self._name, "GroupDescription": f"gpufleet.cloud cluster {self._cluster}"}
        asked = fields | {"VpcId": self._vpc_id} | tags.on_creation(mark.labels(), "security-group")
        try:
            self.id = self._client.call(
                self._region,
                "create the security group",
                "CreateSecurityGroup",
                asked,
                lambda reply: str(reply["groupId"]),
            )
        except RefusedError as error:
            if error.code != "InvalidGroup.Duplicate":
                raise
            return self.look
        note(resources.resource(resources.SECURITY_GROUP, self.id, mark, Place(CLOUD, self._region)))
        return None

    def corrections(self, request: Request, *, keeps_settings: bool, has_efa: bool) -> list[Step]:
        present = self.rules("ipPermissions")
        ours = [rule for rule in present if rule.purpose in (firewall.SSH, firewall.PORTS)]
        wanted = [PEERS, *firewall.wanted_rules(request, ours if keeps_settings else ())]
        if len(wanted) > MAX_RULES:
            raise FleetError(
                Kind.UNSUPPORTED,
                f"{self._name} would need over {MAX_RULES} rules",
                "Join ports into ranges.",
                cloud=CLOUD,
            )
        missing = [rule for rule in wanted if rule.traffic not in {one.traffic for one in present}]
        surplus = [rule for rule in ours if rule.traffic not in {one.traffic for one in wanted}]
        writes = [("AuthorizeSecurityGroupIngress", missing), ("RevokeSecurityGroupIngress", surplus)]
        # Closing first would cut open logins for a moment, so that is done only where there is no room.
        writes = writes[::-1] if len(present) + len(missing) > MAX_RULES else writes
        # EFA is not IP, so the usual rule for all outbound addresses does not cover it.
        if has_efa and PEERS.traffic not in {one.traffic for one in self.rules("ipPermissionsEgress")}:
            writes.append(("AuthorizeSecurityGroupEgress", [PEERS]))

        def correct() -> None:
            for operation, rules in writes:
                self._send(operation, rules)

        return [Step(f"set the rules of {self._name}", correct)] * any(rules for __, rules in writes)

    def _send(self, operation: str, rules: Sequence[Rule]) -> None:
        """One rule that is already as wanted fails a whole call, so then each goes alone."""
        fields = {"GroupId": self.id, "IpPermissions": list(map(self._permission, rules))}
        as_wanted = ("InvalidPermission.Duplicate", "InvalidPermission.NotFound")
        if rules and not self._client.write(
            self._region, "set the rules", operation, fields, as_wanted, not_yet=NOT_YET
        ):
            for rule in rules if len(rules) > 1 else ():
                self._send(operation, [rule])

    def _permission(self, rule: Rule) -> Row:
        if rule == PEERS:
            return {"IpProtocol": rule.protocol, "Groups": [{"GroupId": self.id, "Description": rule.purpose}]}
        first, last = (rule.ports.first, rule.ports.last) if rule.ports else (-1, -1)
        sources = [{"CidrIp": rule.cidr, "Description": rule.purpose}]
        return {"IpProtocol": rule.protocol, "FromPort": first, "ToPort": last, "IpRanges": sources}

    def rules(self, direction: str) -> list[Rule]:
        rules = []
        for entry in replies.as_dicts(self._row.get(direction)):
            protocol, (first, last) = (
                str(entry.get("ipProtocol")),
                map(replies.port, map(entry.get, ("fromPort", "toPort"))),
            )
            ports = PortRange(first, last) if first and last and protocol in ("tcp", "udp") else None
            ranges, groups = replies.as_dicts(entry.get("ipRanges")), replies.as_dicts(entry.get("groups"))
            rules += [Rule(str(one.get("description")), protocol, str(one.get("cidrIp")), ports) for one in ranges]
            rules += [PEERS for one in groups if one.get("groupId") == self.id and protocol == PEERS.protocol]
        return rules
