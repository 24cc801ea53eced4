"""A cluster's inbound rules, which are also its memory of `ports`, `allowed_cidrs` and `ssh_cidrs`.

So a list that is set always leaves a rule: no address range becomes a range that nobody has, and no port becomes ICMP.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..base.values import PortRange
from .request import Request

SSH, PORTS = "gpufleet: ssh", "gpufleet: ports"  # The rules' descriptions, which tell ours from the user's.
ANYWHERE, NOBODY = "0.0.0.0/0", "192.0.2.0/32"
SSH_PORT = PortRange(22, 22)


@dataclass(frozen=True)
class Rule:
    purpose: str
    protocol: str
    cidr: str
    ports: PortRange | None = None

    @property
    def traffic(self) -> tuple[object, ...]:
        return self.protocol, self.cidr, self.ports


def open_ports(rules: Iterable[Rule]) -> list[PortRange]:
    return [rule.ports for rule in rules if rule.purpose == PORTS and rule.ports]


def wanted_rules(request: Request, present: Iterable[Rule] = ()) -> list[Rule]:
    """What the request leaves out stays as the present rules have it. No two rules match the same traffic."""
    known = list(present)

    def sources(asked: Sequence[str] | None, purpose: str) -> list[str]:
        if asked is None:
            return sorted({rule.cidr for rule in known if rule.purpose == purpose}) or [ANYWHERE]
        return [cidr for cidr in asked if ":" not in cidr] or [NOBODY]

    ports = request.ports_beside(open_ports(known))
    allowed = sources(request.allowed_cidrs, PORTS)
    logins = [Rule(SSH, "tcp", cidr, SSH_PORT) for cidr in sources(request.ssh_cidrs, SSH)]
    opened = [Rule(PORTS, protocol, cidr, span) for cidr in allowed for span in ports for protocol in ("tcp", "udp")]
    opened = opened or [Rule(PORTS, "icmp", cidr) for cidr in allowed if cidr != ANYWHERE]
    return logins + [rule for rule in opened if rule.traffic not in {login.traffic for login in logins}]


def ipv6_warnings(cloud: str, request: Request) -> list[str]:
    has_ipv6 = any(":" in cidr for cidr in (*(request.ssh_cidrs or ()), *(request.allowed_cidrs or ())))
    return [f"{cloud}: the nodes have no IPv6 address, so IPv6 ranges let nobody in."] * has_ipv6
