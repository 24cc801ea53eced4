"""A cluster's security group: open to its peers, and to others for SSH and `ports` alone."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple

from ...base import values
from ...base.errors import FleetError, Kind
from ...driver import Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place, Unit
from ...spec.request import Request
from . import descriptions, ids
from .client import ALREADY_EXISTS, CLOUD, Client, tolerating

EVERYBODY = "0.0.0.0/0"


class Rule(NamedTuple):
    protocol: str
    cidr: str
    ports: str = ""
    direction: str = "RULE_TYPE_INBOUND"

    @classmethod
    def read(cls, row: Row) -> Rule:
        cidr, ports = str(row.get("ipRangeCidr") or EVERYBODY), str(row.get("ports") or "")
        return cls(str(row.get("protocol")), cidr, ports, str(row.get("ruleType")))

    @property
    def body(self) -> Row:
        body = {"ruleType": self.direction, "protocol": self.protocol, "ipRangeCidr": self.cidr, "ports": self.ports}
        return {name: value for name, value in body.items() if value}


@dataclass(frozen=True)
class Policy:
    """Kept in the group's description. The rules cannot hold it: a range with no open port has no rule."""

    ports: tuple[values.PortRange, ...] = ()
    allowed_cidrs: tuple[str, ...] = (EVERYBODY,)
    ssh_cidrs: tuple[str, ...] = (EVERYBODY,)

    @classmethod
    def read(cls, stored: dict[str, str]) -> Policy:
        try:
            allowed, ssh = (values.cidrs(name, stored[name]) for name in ("allowed_cidrs", "ssh_cidrs"))
            return cls(values.ports(stored["ports"]), allowed, ssh)
        except (KeyError, FleetError):
            problem = "the description of the cluster's security group no longer says who may connect"
            raise FleetError(Kind.CONFLICT, problem, "Give ports, allowed_cidrs and ssh_cidrs.", cloud=CLOUD) from None

    @property
    def stored(self) -> dict[str, str]:
        return {field.name: ",".join(map(str, getattr(self, field.name))) for field in fields(self)}

    def rules(self, peers: Iterable[str]) -> set[Rule]:
        # A rule takes a list of single ports, or one range.
        singles = ",".join(str(one.first) for one in self.ports if one.first == one.last)
        ranges = [f"{one.first}:{one.last}" for one in self.ports if one.first != one.last]
        return {
            Rule("PROTOCOL_ALL", EVERYBODY, direction="RULE_TYPE_OUTBOUND"),
            *(Rule("PROTOCOL_ALL", cidr) for cidr in _ipv4(peers)),
            *(Rule("PROTOCOL_TCP", cidr, "22") for cidr in _ipv4(self.ssh_cidrs)),
            *(
                Rule(protocol, cidr, ports)
                for protocol in ("PROTOCOL_TCP", "PROTOCOL_UDP")
                for cidr in _ipv4(self.allowed_cidrs)
                for ports in filter(None, (singles, *ranges))
            ),
        }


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
    is_remembered = group and not is_new and len(given) < len(fields(Policy))
    policy = replace(Policy.read(stored) if is_remembered else Policy(), **given)
    rules = policy.rules(_addresses(units) if len(units) > 1 else ())
    mark = mark or replace(order.mark(0) if order else units[0].mark, rank=0)
    body = {
        "dataCenterId": place.region,
        "description": descriptions.write(mark, policy.stored),
        "rules": [rule.body for rule in sorted(rules)],
    }

    due = []
    if not group:
        create = partial(client.add, "security group", "security-groups", {"id": group_id, **body})
        warning = f"cudo: the security group of {request.name} was gone. The new one has only the options of this run."
        due.append(Step(f"create the security group {group_id}", create, None if is_new else warning))
    elif stored != policy.stored or set(map(Rule.read, replies.as_dicts(group.get("rules")))) != rules:
        update = f"update the security group {group_id}"
        due.append(
            Step(update, partial(client.http.write, update, "PATCH", client.path("security-groups", group_id), body))
        )
    unguarded = [unit for unit in units if unit.details and group_id not in unit.details["groups"]]
    return due + [_attach(client, group_id, unit) for unit in unguarded]


def _attach(client: Client, group_id: str, unit: Unit) -> Step:
    action = f"attach the security group {group_id} to {unit.node_names[0]}"

    def run() -> None:
        with tolerating(ALREADY_EXISTS):
            path = client.path("vm", unit.cloud_id, "security-group", "attach")
            client.http.write(action, "PATCH", path, query={"securityGroupId": group_id})

    return Step(action, run)


def _addresses(units: Sequence[Unit]) -> list[str]:
    return [ip for unit in units for host in unit.hosts for ip in (host.public_ip, host.private_ip) if ip]


def _ipv4(cidrs: Iterable[str]) -> list[str]:
    """In as few ranges as cover exactly these. VMs have no IPv6 address, so such a range needs no rule."""
    networks = []
    for cidr in cidrs:
        with contextlib.suppress(ValueError):
            networks.append(ipaddress.IPv4Network(cidr))
    return list(map(str, ipaddress.collapse_addresses(networks)))
