#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_watch
short_description: Internal to the job role
description:
  - On the head, lists the jobs, or waits for news of one and returns its next output. Needs no root.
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

import time
from pathlib import Path
from typing import Any

from ...module_utils.node.job import store
from ...module_utils.node.job.packing import PACKED, unpack
from ...module_utils.node.system.machine import Machine, polls, run_module

WAIT_SECONDS = 20
# So that a short job ends within one call.
GATHER_SECONDS = 0.7
READ_BYTES = 1 << 20


def read_on(log: Path, offset: int, max_backlog: int) -> dict[str, Any]:
    """Whole lines. A reader that falls behind skips ahead, so that a flood cannot delay a teardown."""
    size = log.stat().st_size
    with log.open("rb") as file:
        file.seek(max(offset, size - max_backlog))
        if file.tell() > offset:
            file.readline()
        start = file.tell()
        data = file.read(READ_BYTES)
    is_last = start + len(data) >= size
    data = data[: data.rfind(b"\n") + 1] or data
    text = data.decode(errors="replace")
    return {"text": text, "offset": start + len(data), "bytes_left_out": start - offset, "is_last": is_last}


def await_news(job: store.Job, request: dict[str, Any]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    for __ in polls(WAIT_SECONDS, pause=0.1):
        record = job.read()
        if record["state"] not in request["while"] or time.monotonic() > deadline:
            return
        if request.get("until_ready") and "ready_at" in record:
            return
        if request["offset"] is not None and job.gang_log.stat().st_size > request["offset"]:
            deadline = min(deadline, time.monotonic() + GATHER_SECONDS)


def public(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in ("token", "port", "format", "ssh_key")}


def work(machine: Machine) -> dict[str, Any]:
    request = unpack(machine.params["request"])
    if "id" not in request:
        return {"jobs": [public(job.read()) for job in store.jobs(request["node"])]}
    job = store.Job(request["node"], request["id"])
    if request["cancel"] is not None and job.is_live() and machine.change(f"cancel the job {job.id}"):
        job.cancel(request["cancel"])
    await_news(job, request)
    # The state first: once it is final, the log is whole.
    result = {"job": public(job.read())}
    if request["offset"] is not None:
        result.update(read_on(job.gang_log, request["offset"], request["max_backlog"]))
    return result


if __name__ == "__main__":
    run_module({"request": PACKED}, work)
