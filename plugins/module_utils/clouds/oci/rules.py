"""The rules of a cluster's security group. They are also its memory of `ports`, `allowed_cidrs` and `ssh_cidrs`.

So a list that is set always leaves a rule. No address range becomes a rule from the peers, who get in anyway, and
no port becomes a rule for the one ICMP message that every subnet needs.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...base.values import PortRange
from ...http import replies
from ...http.replies import Row
from ...spec.request import Request

MAX_RULES = 120
PEERS, SSH, PORTS = "gpufleet: peers", "gpufleet: ssh", "gpufleet: ports"
ALL, ICMP, TCP, UDP = "all", "1", "6", "17"
ANYWHERE = ("0.0.0.0/0",)
_PORT_OPTIONS = {TCP: "tcpOptions", UDP: "udpOptions"}


@dataclass(frozen=True)
class Rule:
    purpose: str
    protocol: str
    cidr: str | None = None  # None stands for the group's own members.
    ports: PortRange | None = None
    is_outbound: bool = False

    def body(self, group_id: str) -> dict[str, Any]:
        side = "destination" if self.is_outbound else "source"
        body: dict[str, Any] = {
            "description": self.purpose,
            "direction": "EGRESS" if self.is_outbound else "INGRESS",
            "protocol": self.protocol,
            side: self.cidr or group_id,
            f"{side}Type": "CIDR_BLOCK" if self.cidr else "NETWORK_SECURITY_GROUP",
        }
        if self.ports:
            body[_PORT_OPTIONS[self.protocol]] = {
                "destinationPortRange": {"min": self.ports.first, "max": self.ports.last}
            }
        return body | ({"icmpOptions": {"type": 3, "code": 4}} if self.protocol == ICMP else {})


def read_rule(row: Row) -> Rule | None:
    """None for a rule that somebody else added."""
    if row.get("description") not in (PEERS, SSH, PORTS):
        return None
    protocol, is_outbound = str(row.get("protocol")), row.get("direction") == "EGRESS"
    side = "destination" if is_outbound else "source"
    span = replies.as_dict(replies.as_dict(row.get(_PORT_OPTIONS.get(protocol, ""))).get("destinationPortRange"))
    first, last = replies.port(span.get("min")), replies.port(span.get("max"))
    cidr = None if row.get(f"{side}Type") == "NETWORK_SECURITY_GROUP" else str(row.get(side))
    return Rule(row["description"], protocol, cidr, PortRange(first, last) if first and last else None, is_outbound)


def open_ports(rules: Iterable[Rule]) -> list[PortRange]:
    return [rule.ports for rule in rules if rule.purpose == PORTS and rule.ports]


def wanted_rules(request: Request, present: Iterable[Rule] = ()) -> list[Rule]:
    """What the request leaves out stays as the present rules have it."""
    known = list(present)

    def sources(asked: Sequence[str] | None, purpose: str) -> list[str | None]:
        if asked is None:
            return list(dict.fromkeys(rule.cidr for rule in known if rule.purpose == purpose)) or [*ANYWHERE]
        # The nodes have no IPv6 address.
        return [cidr for cidr in asked if ":" not in cidr] or [None]

    ports = request.ports_beside(open_ports(known))
    allowed = sources(request.allowed_cidrs, PORTS)
    opened = [Rule(PORTS, protocol, cidr, span) for cidr in allowed for span in ports for protocol in (TCP, UDP)]
    return [
        Rule(PEERS, ALL),
        Rule(PEERS, ALL, is_outbound=True),
        *(Rule(SSH, TCP, cidr, PortRange(22, 22)) for cidr in sources(request.ssh_cidrs, SSH)),
        *(opened or (Rule(PORTS, ICMP, cidr) for cidr in allowed if cidr not in ANYWHERE)),
    ]


def unsupported_reason(rules: Sequence[Rule]) -> str | None:
    if len(rules) <= MAX_RULES:
        return None
    return f"ports, allowed_cidrs and ssh_cidrs need {len(rules)} rules, and a security group holds {MAX_RULES}"
