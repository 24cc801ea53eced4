"""Letting peers and `ports` through a firewall that the image brought, without removing any of its rules.

A packet must pass every firewall on a node, so ours alone cannot open anything. It still decides who gets in.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..system.machine import MANAGED, Machine, attempt, run

CHAIN = "GPUFLEET"
IPTABLES_RULES = Path("/etc/gpufleet/firewall.iptables")
FIREWALLD_POLICY = Path("/etc/firewalld/policies/gpufleet.xml")
FIREWALLD_ZONE = Path("/etc/firewalld/zones/gpufleet-links.xml")
PROTOCOLS = ("tcp", "udp")
LOAD_IPTABLES = (
    f"/bin/sh -c 'iptables-restore --noflush {IPTABLES_RULES} "
    f"&& {{ iptables -C INPUT -j {CHAIN} 2>/dev/null || iptables -I INPUT -j {CHAIN}; }}'"
)


def iptables_view() -> str:
    """Our part of iptables as the kernel has it."""
    return "\n".join(line for line in attempt("iptables", "-S").stdout.splitlines() if CHAIN in line)


def open_iptables(machine: Machine, peers: Sequence[str], interfaces: Sequence[str], ports: Sequence[str]) -> bool:
    """Write our chain if iptables, or ufw through it, turns anything away. True if the chain is to be loaded."""
    is_strict = re.search(r"(?m)^-P INPUT DROP|-j (DROP|REJECT)", attempt("iptables", "-S", "INPUT").stdout)
    if not (is_strict or IPTABLES_RULES.exists()):
        return False
    matches = [f"-s {peer}" for peer in peers] + [f"-i {name}" for name in interfaces]
    matches += [f"-p {protocol} --dport {port.replace('-', ':')}" for port in ports for protocol in PROTOCOLS]
    rules = [f"-A {CHAIN} {match} -j ACCEPT" for match in matches]
    machine.write(IPTABLES_RULES, "\n".join([f"# {MANAGED}", "*filter", f":{CHAIN} - [0:0]", *rules, "COMMIT\n"]))
    return True


def open_firewalld(machine: Machine, peers: Sequence[str], interfaces: Sequence[str], ports: Sequence[str]) -> None:
    if attempt("systemctl", "is-active", "firewalld").returncode:
        return
    entries = ['<ingress-zone name="ANY"/>', '<egress-zone name="HOST"/>']
    entries += [f'<rule family="ipv4"><source address="{peer}"/><accept/></rule>' for peer in peers]
    entries += [f'<port port="{port}" protocol="{protocol}"/>' for port in ports for protocol in PROTOCOLS]
    links = [f'<interface name="{name}"/>' for name in interfaces]
    written = [
        machine.write(FIREWALLD_POLICY, _xml("policy", 'target="CONTINUE" priority="-1"', entries)),
        machine.write(FIREWALLD_ZONE, _xml("zone", 'target="ACCEPT"', links)),
    ]
    if any(written) and not machine.check_mode:
        run("firewall-cmd", "--reload")


def _xml(tag: str, attributes: str, entries: Sequence[str]) -> str:
    body = "".join(f"  {entry}\n" for entry in entries)
    return f'<?xml version="1.0"?>\n<!-- {MANAGED} -->\n<{tag} {attributes}>\n{body}</{tag}>\n'
