"""What a node remembers of its mesh, and how the mesh's addresses are given out."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..system import stored
from ..system.machine import Machine, NodeError

INTERFACE = "gpufleet0"
RECORD = Path("/etc/gpufleet/mesh.json")
RECORD_FORMAT = 1
# Room for 1,022 nodes, clear of the ranges that Docker, Kubernetes and Tailscale take.
DEFAULTS = {"port": 51820, "network": "10.213.0.0/22", "mtu": 0}
# The outer IPv6 and UDP headers, and WireGuard's own.
OVERHEAD = 80
INTERNET_MTU = 1500

Member = Mapping[str, Any]


def read_mesh() -> dict[str, Any]:
    """Empty before the mesh role's first run."""
    return stored.load_own(RECORD, RECORD_FORMAT)


def save_mesh(machine: Machine, content: dict[str, Any]) -> None:
    stored.save_own(machine, RECORD, RECORD_FORMAT, content)


def readdressed(members: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The members, with the mesh's address and interface for those that are on this node's mesh."""
    addresses = read_mesh().get("addresses", {})
    return [
        {**member, "address": addresses[member["name"]], "interface": INTERFACE}
        if member["name"] in addresses
        else member
        for member in members
    ]


def parse_network(text: str) -> ipaddress.IPv4Network:
    try:
        return ipaddress.IPv4Network(text.strip(), strict=False)
    except ValueError:
        raise NodeError(f"mesh_network: '{text}' is not an IPv4 range. Write it like 10.213.0.0/22.") from None


def assign_addresses(members: Sequence[Member], network: ipaddress.IPv4Network) -> dict[str, str]:
    """A node keeps the address that it has, and a new one gets the lowest that is free."""
    for member in members:
        if clashes := [ip for ip in member["own_addresses"] if ipaddress.ip_address(ip) in network]:
            raise NodeError(f"{member['name']} already has {clashes[0]}, in the mesh's {network}. Set mesh_network.")
    holders: dict[str, str] = {}
    for member in members:
        address = member["mesh_address"]
        if address and network.network_address < ipaddress.IPv4Address(address) < network.broadcast_address:
            holders.setdefault(address, member["name"])
    kept = {name: address for address, name in holders.items()}
    free = (str(address) for address in network.hosts() if str(address) not in holders)
    addresses = {member["name"]: kept.get(member["name"]) or next(free, "") for member in members}
    if not all(addresses.values()) or network.num_addresses - 2 < len(members):
        raise NodeError(f"{network} is too small for {len(members)} nodes. Set mesh_network.")
    return addresses


def common_mtu(members: Sequence[Member]) -> int:
    """A jumbo frame that leaves a node may not cross the internet, so those are not counted on."""
    return min(INTERNET_MTU, *(int(member["link_mtu"]) for member in members)) - OVERHEAD
