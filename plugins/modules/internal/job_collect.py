#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_collect
short_description: Internal to the job role
description:
  - Tells how this node's rank of a job ended, and packs its logs and results. Needs no root.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  request:
    description: Everything else, packed by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.job
"""

import shutil
from pathlib import Path
from typing import Any

from ...module_utils.node.job import bundle, processes, remains, results, store
from ...module_utils.node.job.output import last_lines
from ...module_utils.node.system.machine import Machine, polls, run_module
from ...module_utils.node.system.packing import PACKED, unpack

OPTIONS = {"request": PACKED}
# A worker writes its last record a moment after the head has heard from it.
SETTLE_SECONDS = 5


def settle(machine: Machine, job: store.Job, request: dict[str, Any]) -> dict[str, Any]:
    patience = SETTLE_SECONDS if request["has_ended"] else 0
    if request["cancel"] and job.is_live() and machine.change(f"cancel the job {job.id}"):
        job.cancel()
        patience = request["stop_grace"] + processes.KILL_SECONDS + SETTLE_SECONDS
    for __ in polls(patience, pause=0.1, is_eager=True):
        if not job.is_live():
            break
    record = job.read()
    may_stop = record.get("is_orphaned") and request["stops_orphans"] and not machine.check_mode
    if may_stop and remains.stop(job, request["stop_grace"]):
        machine.change("stop what was left of the job")
    return record


def pack_files(job: store.Job, record: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    found, unmatched = results.find(request["patterns"], Path(record["workdir"]), job)
    files = {f"files/{name}": path for name, path in found.items()}
    files.update({log.name: log for log in (job.log, job.gang_log) if log.exists()})
    new = {key: path for key, path in files.items() if results.fingerprint(path) != request["present"].get(key)}
    if new and request["archive"]:
        bundle.send(request["archive"], results.members(new))
    shutil.rmtree(job.container_copies, ignore_errors=True)
    return {"new_files": len(new), "unmatched": unmatched}


def work(machine: Machine) -> dict[str, Any]:
    request = unpack(machine.params["request"])
    job = store.Job(request["node"], request["id"])
    if not job.exists():
        return {}
    if "patterns" in request:
        return pack_files(job, job.read(), request)
    record = settle(machine, job, request)
    return {
        "state": record["state"],
        "rank": record["rank"],
        "exit_status": record["rc"],
        "lines": last_lines(job.log, request["lines"]),
        "log": str(job.log),
        "has_unsent_writes": remains.has_unsent_writes(record),
    }


if __name__ == "__main__":
    run_module(OPTIONS, work)
