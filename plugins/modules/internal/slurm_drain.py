#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_drain
short_description: Internal to the slurm role
description:
  - On the head, drains the nodes that are about to be removed. Does nothing where there is no Slurm.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  staying:
    description: The names of the nodes that stay.
    type: list
    elements: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.slurm
"""

from typing import Any

from ...module_utils.node.slurm import slurm
from ...module_utils.node.system.machine import Machine, NodeError, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "staying": {"type": "list", "elements": "str"},
    "timeout": {"type": "int"},
}


def work(machine: Machine) -> dict[str, Any]:
    if leaving := slurm.read_slurm().get("nodes", {}).keys() - set(machine.params["staying"]):
        try:
            slurm.drain(machine, leaving, machine.params["timeout"])
        except NodeError as error:
            raise NodeError(f"{error} With cluster_drain=false, the nodes go whatever runs on them.") from None
    return {}


if __name__ == "__main__":
    run_module(OPTIONS, work)
