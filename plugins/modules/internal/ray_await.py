#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: ray_await
short_description: Internal to the ray role
description:
  - Waits on the head until Ray reports every member alive, with its accelerators.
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
  dashboard_port:
    description: On the head's loopback.
    type: int
  user:
    description: The user that Ray runs as.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.ray
"""

import contextlib
import http.client
import json
from collections import Counter
from typing import Any

from ...module_utils.node.ray import SERVICE, token_file
from ...module_utils.node.system.machine import Machine, NodeError, login_user, polls, read, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "dashboard_port": {"type": "int"},
    "user": {"type": "str"},
    "timeout": {"type": "int"},
}
ALIVE_NODES = "/api/v0/nodes?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"


def alive_nodes(port: int, token: str) -> Counter[tuple[str, float, float]]:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as dashboard:
        dashboard.request("GET", ALIVE_NODES, headers={"Authorization": f"Bearer {token}"})
        nodes = json.load(dashboard.getresponse())["data"]["result"]["result"]
    alive = [(one["node_ip"], one["resources_total"]) for one in nodes if one["state"] == "ALIVE"]
    return Counter((address, has.get("GPU", 0), has.get("TPU", 0)) for address, has in alive)


def work(machine: Machine) -> dict[str, Any]:
    params = machine.params
    token = (read(token_file(login_user(params["user"]))) or "").strip()
    for __ in polls(params["timeout"], pause=0.2):
        try:
            alive = alive_nodes(params["dashboard_port"], token)
        except (OSError, ValueError, KeyError, TypeError, http.client.HTTPException) as error:
            problem = f"Ray's dashboard gives no list of nodes ({error})"
            continue
        # A replaced node can have its predecessor's address, and Ray takes a while to give that one up.
        missing = [
            one["name"] for one in params["members"] if alive[one["address"], one["gpu_count"], one["tpu_count"]] != 1
        ]
        if not missing:
            return {"nodes": len(params["members"]), "gpus": sum(one["gpu_count"] for one in params["members"])}
        problem = f"Ray does not report {', '.join(missing)} alive exactly once"
    raise NodeError(f"after {params['timeout']}s, {problem}. See 'journalctl -u {SERVICE}' there.")


if __name__ == "__main__":
    run_module(OPTIONS, work)
