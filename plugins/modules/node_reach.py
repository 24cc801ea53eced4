#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_reach
short_description: Internal to the node role
description:
  - Checks that this node reaches each peer, on SSH and on a port that only peers may use.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  members:
    description: The cluster's hosts, head first.
    type: list
    elements: dict
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
"""

import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..module_utils.node.machine import Machine, NodeError, polls, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "list", "elements": "dict"},
    "timeout": {"type": "int"},
}
# Nothing listens here. A refusal shows that the packet passed every firewall on the way.
PROBE_PORT = 6399
MAX_NAMED = 5


def obstacle(peer: dict[str, Any]) -> str | None:
    for port in (peer["ssh_port"], PROBE_PORT):
        try:
            socket.create_connection((peer["address"], port), timeout=3).close()
        except OSError as error:
            if not (port == PROBE_PORT and isinstance(error, ConnectionRefusedError)):
                return f"{peer['name']} at {peer['address']}:{port} ({error.strerror or 'no answer'})"
    return None


def work(machine: Machine) -> dict[str, Any]:
    peers = [member for member in machine.params["members"] if member["name"] != machine.params["name"]]
    with ThreadPoolExecutor(64) as pool:
        for _ in polls(machine.params["timeout"], pause=1):
            obstacles = list(pool.map(obstacle, peers))
            peers = [peer for index, peer in enumerate(peers) if obstacles[index]]
            if not peers:
                return {}
    raise NodeError(
        f"cannot reach {len(peers)} peer(s): {', '.join(list(filter(None, obstacles))[:MAX_NAMED])}. Open any other "
        "firewall between the nodes, or pick another network with node_network."
    )


if __name__ == "__main__":
    run_module(OPTIONS, work)
