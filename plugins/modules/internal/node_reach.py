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
    description: The cluster's hosts, head first. Packed by the action plugin.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
"""

from typing import Any

from ...module_utils.node.network import reach
from ...module_utils.node.system.machine import Machine, NodeError, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "timeout": {"type": "int"},
}
MAX_NAMED = 5


def work(machine: Machine) -> dict[str, Any]:
    peers = [member for member in machine.params["members"] if member["name"] != machine.params["name"]]
    if found := [f"{name} at {how}" for name, how in reach.obstacles(peers, machine.params["timeout"]).items()]:
        raise NodeError(
            f"cannot reach {len(found)} peer(s): {', '.join(found[:MAX_NAMED])}. Open any other "
            "firewall between the nodes, or pick another network with node_network."
        )
    return {}


if __name__ == "__main__":
    run_module(OPTIONS, work)
