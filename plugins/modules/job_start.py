#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_start
short_description: Internal to the job role
description:
  - Starts this node's rank of a job, detached, and returns at once. Needs no root.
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
  command:
    description: A bash script.
    type: str
  master_port:
    description: For MASTER_PORT.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.job
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from ..module_utils.node.machine import Machine, read_record, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "list", "elements": "dict"},
    "command": {"type": "str"},
    "master_port": {"type": "int"},
}
# The status file appears whole, and only when the job has ended.
SUPERVISOR = 'bash -l "$0/command.sh" >"$0/output.log" 2>&1; echo $? >"$0/status.new"; mv "$0/status.new" "$0/status"'


def rank_variables(machine: Machine) -> dict[str, str]:
    members, record = machine.params["members"], read_record()
    rank = str([member["name"] for member in members].index(machine.params["name"]))
    variables = {
        "RANK": rank,
        "NODE_RANK": rank,
        "WORLD_SIZE": str(len(members)),
        # The node role knows best which address peers can reach. Without it, the inventory's word must do.
        "MASTER_ADDR": record.get("peers", {}).get(members[0]["name"], members[0]["address"]),
        "MASTER_PORT": str(machine.params["master_port"]),
    }
    if "interface" in record:
        variables.update(NCCL_SOCKET_IFNAME=f"={record['interface']}", GLOO_SOCKET_IFNAME=record["interface"])
    return variables


def work(machine: Machine) -> dict[str, Any]:
    if not machine.change("start the job"):
        return {}
    jobs = Path.home() / ".gpufleet/jobs"
    jobs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%dT%H%M%SZ-", time.gmtime()), dir=jobs))
    (folder / "command.sh").write_text(machine.params["command"].replace("\r\n", "\n") + "\n", encoding="utf-8")
    supervisor = subprocess.Popen(
        ["sh", "-c", SUPERVISOR, str(folder)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=Path.home(),
        env={**os.environ, **rank_variables(machine)},
        start_new_session=True,
    )
    return {"folder": str(folder), "pid": supervisor.pid}


if __name__ == "__main__":
    run_module(OPTIONS, work)
