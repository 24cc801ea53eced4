"""Whether this node reaches its peers, on SSH and on a port that only peers may use."""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..system.machine import polls

# Nothing listens here. A refusal shows that the packet passed every firewall on the way.
PROBE_PORT = 6399


def obstacles(peers: Sequence[Mapping[str, Any]], timeout: float) -> dict[str, str]:
    """By name, the peers that still give no answer after `timeout` seconds, with the address and the error."""
    found: dict[str, str] = {}
    with ThreadPoolExecutor(64) as pool:
        for __ in polls(timeout, pause=1):
            found = {name: obstacle for name, obstacle in pool.map(_try, peers) if obstacle}
            peers = [peer for peer in peers if peer["name"] in found]
            if not peers:
                break
    return found


def _try(peer: Mapping[str, Any]) -> tuple[str, str | None]:
    for port in (peer["ssh_port"], PROBE_PORT):
        try:
            socket.create_connection((peer["address"], port), timeout=3).close()
        except OSError as error:
            if not (port == PROBE_PORT and isinstance(error, ConnectionRefusedError)):
                return peer["name"], f"{peer['address']}:{port} ({error.strerror or 'no answer'})"
    return peer["name"], None
