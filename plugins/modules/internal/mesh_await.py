#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: mesh_await
short_description: Internal to the mesh role
description:
  - Waits until this node reaches every peer through the mesh.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  members:
    description: The cluster's hosts, head first. Packed by the action plugin.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.mesh
"""

import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...module_utils.node.network import mesh, wireguard
from ...module_utils.node.system.machine import Machine, NodeError, polls, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "timeout": {"type": "int"},
}
# Nothing listens here. A refusal shows that the packet went there and back.
PROBE_PORT = 6399
MAX_NAMED = 5
Member = dict[str, Any]


def answers(peer: Member) -> bool:
    try:
        socket.create_connection((peer["address"], PROBE_PORT), timeout=2).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return True


def failure(peers: list[Member]) -> NodeError:
    greeted = wireguard.keys_with_a_handshake()
    silent = [peer for peer in peers if peer["public_key"] not in greeted]
    named = ", ".join(f"{peer['name']} at {peer['endpoint']}" for peer in (silent or peers)[:MAX_NAMED])
    port = mesh.read_mesh()["settings"]["port"]
    if silent:
        return NodeError(
            f"no WireGuard handshake with {len(silent)} peer(s): {named}. "
            f"Open UDP port {port} between the nodes, or set mesh_port or mesh_endpoint."
        )
    return NodeError(
        f"no answer through the mesh from {len(peers)} peer(s): {named}. "
        f"Check that UDP port {port} is open between the nodes, and that their firewalls accept {mesh.INTERFACE}."
    )


def work(machine: Machine) -> dict[str, Any]:
    peers = [one for one in mesh.readdressed(machine.params["members"]) if one["name"] != machine.params["name"]]
    with ThreadPoolExecutor(64) as pool:
        for __ in polls(machine.params["timeout"], pause=0.5):
            answered = list(pool.map(answers, peers))
            peers = [peer for index, peer in enumerate(peers) if not answered[index]]
            if not peers:
                return {}
    raise failure(peers)


if __name__ == "__main__":
    run_module(OPTIONS, work)
