#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_start
short_description: Internal to the job role
description:
  - Starts this node's rank of a job, detached, and returns at once. The head goes first. Needs no root.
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

from ...module_utils.node.job import address, daemon, link, parking, peer_ssh, store
from ...module_utils.node.job.receiving import on_node
from ...module_utils.node.system.machine import Machine, run_module
from ...module_utils.node.system.packing import PACKED, unpack

OPTIONS = {"request": PACKED}
FIRST_MASTER_PORT = 29500


def master_port(plan: dict[str, Any]) -> int:
    """Two jobs on one port would join each other's rendezvous."""
    taken = {job.read()["master_port"] for job in store.jobs(plan["node"]) if job.is_live()}
    return int(plan["master_port"] or address.free_port(FIRST_MASTER_PORT, taken))


def start(job: store.Job, plan: dict[str, Any], name: str) -> dict[str, Any]:
    workdirs = [on_node(stage["workdir"]) for stage in plan["stages"]]
    for workdir in workdirs:
        workdir.mkdir(parents=True, exist_ok=True)
    is_head = plan["rank"] == 0
    port = master_port(plan) if is_head else plan["master_port"]
    plan = {"ssh_key": None, **plan, "variables": {"MASTER_PORT": str(port)} if plan["torchrun_variables"] else {}}
    record = {key: plan[key] for key in ("id", "title", "rank", "attempt")}
    record.update(node=name, master_port=port, state="starting", rc=None, started_at=store.timestamp())
    record.update(workdir=str(workdirs[0]), **plan["notes"])
    with job.claim(plan["attempt"]) as lock:
        job.log.touch()
        if plan["parked"]:
            parking.hand_to(job, plan["parked"])
        if is_head:
            listener = link.listen(plan["head_address"])
            job.gang_log.touch()
            record.update(names=plan["names"], port=listener.getsockname()[1], token=plan["token"])
            if plan["peers"]:
                record["ssh_key"] = plan["ssh_key"] = peer_ssh.make_key(job, plan["peers"])
            job.save(record)
            with listener:  # This process may live on, and must not keep the supervisor's sockets open.
                daemon.start_head(job, lock, record, plan, listener)
        else:
            to_head = link.connect(plan["head_address"], plan["port"])
            job.save(record)
            with to_head.socket:
                daemon.start_worker(job, lock, record, plan, to_head)
    return record


def work(machine: Machine) -> dict[str, Any]:
    plan = unpack(machine.params["request"])
    job = store.Job(plan["node"], plan["id"])
    if job.has_reached(plan["attempt"]):
        return {"job": job.read()}
    if not machine.change(f"start the job {job.id}"):
        return {"job": {"id": job.id, "state": "planned"}}
    return {"job": start(job, plan, machine.params["name"])}


if __name__ == "__main__":
    run_module(OPTIONS, work)
