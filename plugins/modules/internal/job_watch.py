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

from typing import Any

from ...module_utils.node.job import store
from ...module_utils.node.job.following import await_news, public, read_on
from ...module_utils.node.system.machine import Machine, run_module
from ...module_utils.node.system.packing import PACKED, unpack

OPTIONS = {"request": PACKED}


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
    run_module(OPTIONS, work)
