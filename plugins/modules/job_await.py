#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_await
short_description: Internal to the job role
description:
  - Waits for this node's rank of a job, and returns the end of its output.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  folder:
    description: The job's folder.
    type: str
  pid:
    description: The job's supervisor.
    type: int
  lines:
    description: How many lines of output to return.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.job
"""

import math
import os
from pathlib import Path
from typing import Any

from ..module_utils.node.machine import Machine, NodeError, polls, read, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "folder": {"type": "str"},
    "pid": {"type": "int"},
    "lines": {"type": "int"},
}
MAX_OUTPUT_BYTES = 1 << 18


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def last_lines(log: Path, count: int) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - MAX_OUTPUT_BYTES))
        return file.read().decode(errors="replace").splitlines()[-count:] if count > 0 else []


def work(machine: Machine) -> dict[str, Any]:
    folder = Path(machine.params["folder"])
    log = folder / "output.log"
    for _ in polls(math.inf, pause=0.2):
        if (folder / "status").exists() or not is_alive(machine.params["pid"]):
            break
    status = read(folder / "status")
    if status is None:
        raise NodeError(f"the job was killed. Its output is in {log}.")
    lines = last_lines(log, machine.params["lines"])
    result = {"rc": int(status), "stdout": "\n".join(lines), "stdout_lines": lines, "log": str(log)}
    if result["rc"]:
        return {
            **result,
            "failed": True,
            "msg": f"{machine.params['name']}: the job exited with status {result['rc']}.",
        }
    return result


if __name__ == "__main__":
    run_module(OPTIONS, work)
