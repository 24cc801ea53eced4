"""A cluster's security group: open to its peers, and to others for SSH and `ports` alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

from ...base.errors import FleetError, Kind
from ...base.values import PortRange
from ...driver import Order, Step
from ...http import replies
from ...model.cluster import Place, Unit
from ...spec.request import Request
from . import descriptions, ids
from .client import ALREADY_EXISTS, CLOUD, Client, tolerating
from .policy import Policy, Rule, forgotten


def steps(
    client: Client, request: Request, place: Place, order: Order | None, units: Sequence[Unit], *, is_new: bool
) -> list[Step]:
    group_id = ids.group(request.name, place)
    group = client.find("security group", "security-groups", group_id)
    mark, stored = descriptions.read(group or {})
    if group and not (mark and mark.cluster == request.name):
        problem = f"the security group {group_id} does not carry the mark of {request.name}"
        raise FleetError(Kind.CONFLICT, problem, "Delete that group; the next run makes it anew.", cloud=CLOUD)
    given = {field.name: value for field in fields(Policy) if (value := getattr(request, field.name)) is not None}
    # A new cluster may find the group of an expired one, whose open ports it must not get.
    is_remembered = group and not is_new and (request.keep_ports or len(given) < len(fields(Policy)))
    present = set(map(Rule.read, replies.as_dicts((group or {}).get("rules"))))
    remembered = Policy.read(stored, present)
    if not (base := remembered if is_remembered else Policy()):
        raise forgotten()
    given["ports"] = request.ports_beside(base.ports)
    policy, mark = replace(base, **given), mark or replace(order.mark(0) if order else units[0].mark, rank=0)
    description, rules = policy.group(mark, _addresses(units) if len(units) > 1 else ())
    body = {
        "dataCenterId": place.region,
        "description": description,
        "rules": [rule.body for rule in sorted(rules)],
    }

    due = []
    if not group:
        create = partial(client.add, "security group", "security-groups", {"id": group_id, **body})
        warning = f"cudo: the security group of {request.name} was gone. The new one has only the options of this run."
        due.append(Step(f"create the security group {group_id}", create, None if is_new else warning))
    elif not remembered or remembered.digest != policy.digest or present != rules:
        update = f"update the security group {group_id}"
        due.append(
            Step(update, partial(client.http.write, update, "PATCH", client.path("security-groups", group_id), body))
        )
    unguarded = [unit for unit in units if unit.details and group_id not in unit.details["groups"]]
    return due + [_attach(client, group_id, unit) for unit in unguarded]


def open_ports(client: Client, unit: Unit) -> tuple[PortRange, ...] | None:
    group = client.find("security group", "security-groups", ids.group(unit.mark.cluster, unit.place)) or {}
    policy = Policy.read(descriptions.read(group)[1], set(map(Rule.read, replies.as_dicts(group.get("rules")))))
    return policy.ports if policy else None


def _attach(client: Client, group_id: str, unit: Unit) -> Step:
    action = f"attach the security group {group_id} to {unit.node_names[0]}"

    def run() -> None:
        with tolerating(ALREADY_EXISTS):
            path = client.path("vm", unit.cloud_id, "security-group", "attach")
            client.http.write(action, "PATCH", path, query={"securityGroupId": group_id})

    return Step(action, run)


def _addresses(units: Sequence[Unit]) -> list[str]:
    return [ip for unit in units for host in unit.hosts for ip in (host.public_ip, host.private_ip) if ip]
