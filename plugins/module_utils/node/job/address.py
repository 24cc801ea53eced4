"""The address and interface on which this node's rank meets the others."""

from __future__ import annotations

import ipaddress
import json
import os
import socket
import subprocess

from ..network import network
from ..system.machine import NodeError, attempt, read_record

LOOPBACK = "127.0.0.1"


def choose(wanted: str | None, private_ip: str | None, public_ip: str | None) -> tuple[str, str | None]:
    """`wanted` is the user's word, and the two IPs are the cloud's."""
    interfaces = _interfaces()
    if wanted:
        return wanted, interfaces.get(wanted) or _uplink(wanted)
    record = read_record()
    # An image carries its maker's record, whose address is not this node's.
    if record.get("address") in {*interfaces, public_ip} - {None}:
        return record["address"], record["interface"]
    # The address at which the controller came in. A host's own name is no help: it often resolves to loopback.
    connection = os.environ.get("SSH_CONNECTION", "").split()
    reached_at = connection[2].partition("%")[0] if len(connection) == 4 else None
    address = private_ip or (public_ip if network.is_reachable_from_outside(public_ip) else reached_at) or LOOPBACK
    return address, interfaces.get(address) or _uplink(address)


def free_port(first: int, taken: set[int]) -> int:
    for port in range(first, first + 100):
        if port not in taken and not _is_listened_on(port):
            return port
    raise NodeError(f"no port from {first} is free. Set job_master_port.")


def _is_listened_on(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("", port))
        except OSError:
            return True
    return False


def _interfaces() -> dict[str, str]:
    """By address. An exact match, so that bond0 is never taken for bond0.100."""
    listing = attempt("ip", "-json", "address", "show", "up", stderr=subprocess.DEVNULL)
    links = json.loads(listing.stdout) if listing.returncode == 0 else []
    return {entry["local"]: link["ifname"] for link in links for entry in link.get("addr_info", []) if "local" in entry}


def _uplink(address: str) -> str | None:
    """For an address that no interface shows, as behind NAT."""
    if ipaddress.ip_address(address).is_loopback:
        return socket.if_nameindex()[0][1]
    try:
        return next((one.interface for one in network.own_addresses()), None)
    except NodeError:
        return None
