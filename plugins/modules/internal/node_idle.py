#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_idle
short_description: Internal to the reap playbook
description:
  - Says whether this node has been idle for longer than its policy allows. Needs no root, and changes nothing.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    default: this node
"""

EXAMPLES = r"""
- name: Use the playbook
  ansible.builtin.import_playbook: gpufleet.cloud.reap
"""

RETURN = r"""
policy:
  description: C(timeout) in seconds and C(action), which is V(down) or V(stop). Null if the node has none.
  returned: success
  type: dict
node_id:
  description: The C(gpufleet_id) under which the policy was set. Null on a host that was not rented.
  returned: success
  type: str
is_idle:
  description: True only if the node has a policy and is known to have been idle for its timeout.
  returned: success
  type: bool
idle_seconds:
  description: How long the node is known to have been idle.
  returned: success
  type: int
busy_with:
  description:
    - Some of V(cpu), V(disk), V(gpu), V(job), V(network), V(ray), V(slurm), V(ssh) and V(upload), or V(unknown).
  returned: success
  type: list
  elements: str
last_activity:
  description: When it was last busy, in UTC. Null if that is not known.
  returned: success
  type: str
problem:
  description: Why the node cannot tell, or null.
  returned: success
  type: str
"""

from ...module_utils.node.idle import idle
from ...module_utils.node.system.machine import run_module

if __name__ == "__main__":
    run_module({"name": {"type": "str", "default": "this node"}}, lambda _: idle.verdict())
