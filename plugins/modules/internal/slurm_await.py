#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_await
short_description: Internal to the slurm role
description:
  - Waits on the head until every node takes jobs, and resumes those that no person has taken out.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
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
from ...module_utils.node.system.machine import Machine, NodeError, attempt, polls, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "timeout": {"type": "int"},
}
MAX_NAMED = 5


def work(machine: Machine) -> dict[str, Any]:
    timeout = machine.params["timeout"]
    resumed: set[str] = set()
    for __ in polls(timeout):
        try:
            states = slurm.node_states()
        except NodeError as error:
            problem = f"{error} See 'journalctl -u slurmctld'."
            continue
        spared = {name: node for name, node in states.items() if node.is_held_by_a_person}
        awaited = {name: node for name, node in states.items() if not node.is_serving and name not in spared}
        if states and not awaited:
            machine.warnings += [f"{name} stays as {node.reason_by} set it ({node})." for name, node in spared.items()]
            return {"nodes": len(states)}
        # Once only: if Slurm takes a node out again, its reason is what the user needs to see.
        for name in [name for name, node in awaited.items() if node.is_held and name not in resumed]:
            if not attempt("scontrol", "update", f"NodeName={name}", "State=resume").returncode:
                machine.change(f"resume {name}")
                resumed.add(name)
        named = ", ".join(f"{name} ({node})" for name, node in list(awaited.items())[:MAX_NAMED])
        problem = f"Slurm cannot use {len(awaited)} node(s): {named}. See 'journalctl -u slurmd' there."
    raise NodeError(f"after {timeout}s, {problem}")


if __name__ == "__main__":
    run_module(OPTIONS, work)
