"""A cluster's network security group."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...base.errors import FleetError, Kind, RefusedError
from ...base.values import PortRange
from ...driver import Step
from ...http.replies import Row
from ...spec.request import Request
from . import rules
from .api_errors import CLOUD
from .client import Client, at
from .rules import Rule

RULES_TO_A_CALL = 25
MAX_CALLS = 16
MAX_REFUSALS = 2


class GroupRules:
    def __init__(self, client: Client, region: str, group_id: Callable[[], str]) -> None:
        """`group_id` gives nothing while the group has yet to be made."""
        self._client, self._region, self._group_id = client, region, group_id

    def steps(self, request: Request, *, keeps_settings: bool) -> list[Step]:
        """A new cluster keeps none of the settings in a group that an earlier one of its name left behind."""
        present = self._read() if self._group_id() else {}
        wanted = rules.wanted_rules(request, filter(None, present.values()) if keeps_settings else ())
        if problem := rules.unsupported_reason(wanted):
            raise FleetError(Kind.UNSUPPORTED, problem, "Use fewer, wider ranges.", cloud=CLOUD)
        if not (_missing(wanted, present) or _surplus(wanted, present)):
            return []
        return [Step(f"set the rules of {request.name}'s security group", lambda: self._correct(wanted, present))]

    def ports(self) -> list[PortRange]:
        return rules.open_ports(filter(None, self._read().values()))

    def _read(self) -> dict[str, Rule | None]:
        path = at("networkSecurityGroups", self._group_id(), "securityRules")
        return {row["id"]: rules.read_rule(row) for row in self._client.rows(self._region, "security rules", path)}

    def _correct(self, wanted: list[Rule], present: dict[str, Rule | None]) -> None:
        """New rules go in before old ones go, so that nobody is cut off in between, unless there is no room.

        Adding takes no retry token. A resend or another run may add a rule twice, or remove one first, so each call
        is followed by a read.
        """
        refusals = 0
        for __ in range(MAX_CALLS):
            missing, surplus = _missing(wanted, present)[:RULES_TO_A_CALL], _surplus(wanted, present)[:RULES_TO_A_CALL]
            try:
                if missing and (len(present) + len(missing) <= rules.MAX_RULES or not surplus):
                    self._write(
                        "addSecurityRules", {"securityRules": [rule.body(self._group_id()) for rule in missing]}
                    )
                elif surplus:
                    self._write("removeSecurityRules", {"securityRuleIds": surplus})
                else:
                    return
            except RefusedError:
                refusals += 1
                if refusals > MAX_REFUSALS:
                    raise
            present = self._read()
        raise FleetError(Kind.CONFLICT, "the security rules keep changing", "Let other runs end.", cloud=CLOUD)

    def _write(self, action: str, body: Row) -> None:
        path = at("networkSecurityGroups", self._group_id(), "actions", action)
        self._client.send(self._region, "change the security rules", "POST", path, body)


def _missing(wanted: Sequence[Rule], present: dict[str, Rule | None]) -> list[Rule]:
    return [rule for rule in wanted if rule not in present.values()]


def _surplus(wanted: Sequence[Rule], present: dict[str, Rule | None]) -> list[str]:
    """Of twins, every run keeps the same one."""
    kept = {rule: rule_id for rule_id, rule in sorted(present.items()) if rule in wanted}
    return [rule_id for rule_id, rule in present.items() if rule and kept.get(rule) != rule_id]
