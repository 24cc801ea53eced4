#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: job_prepare
short_description: Internal to the job role
description:
  - Finds this node's address and GPUs, and receives the job's files. Needs no root.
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

import contextlib
import fcntl
import math
from collections.abc import Iterator
from typing import Any

from ...module_utils.node.job import address, bundle, parking, peer_ssh, store
from ...module_utils.node.job.receiving import Receiver
from ...module_utils.node.system import gpus
from ...module_utils.node.system.machine import Machine, read_record, run_module
from ...module_utils.node.system.packing import PACKED, pack, unpack

OPTIONS = {"request": PACKED}
MAX_LISTED_CHANGES = 20


@contextlib.contextmanager
def one_at_a_time(machine: Machine) -> Iterator[None]:
    """Hosts can share a home."""
    if machine.check_mode:
        yield
        return
    store.base_folder().mkdir(exist_ok=True)
    with (store.base_folder() / "sending.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def park(machine: Machine, request: dict[str, Any]) -> dict[str, Any]:
    """All files are asked for, since those on the node may have changed by the job's turn."""
    if "unchanged" in request:
        machine.change("keep the files until the job's turn")
        with bundle.arriving(request["archive"]) as members:
            return {"parked": parking.park(request["mounts"], members)}
    entries = (
        (f"{index}/{name}", entry)
        for index, one in enumerate(request["mounts"])
        for name, entry in one["entries"].items()
    )
    return {"doubtful": pack({key: None for key, entry in entries if entry[0] == "file"}), "parks": True}


def receive(machine: Machine, request: dict[str, Any], may_delete: bool) -> dict[str, Any]:
    """The first call says which files may differ. If any do, a second lists and brings those alone."""
    request = {**request, "mounts": unpack(request["mounts"])}
    if request.get("parks", request["queue"] and not may_delete):
        return park(machine, request)
    with one_at_a_time(machine):
        is_first = "unchanged" not in request
        receiver = Receiver(machine, request["mounts"], may_delete and is_first)
        doubtful = receiver.compare() if is_first else {}
        try:
            with bundle.arriving(request.get("archive")) as members:
                receiver.receive(members, request.get("unchanged", []))
        finally:
            receiver.remember()
    return {"doubtful": pack(doubtful)} if doubtful else {}


def work(machine: Machine) -> dict[str, Any]:
    request = unpack(machine.params["request"])
    jobs = store.jobs(request["node"])
    running = [job.id for job in jobs if job.is_live()]
    is_repeat = any(job.id == request["id"] and job.has_reached(request["attempt"]) for job in jobs)
    result = receive(machine, request, may_delete=not running) if request["mounts"] and not is_repeat else {}
    del machine.changes[MAX_LISTED_CHANGES:]
    if "unchanged" in request:
        return result
    ip, interface = address.choose(request["address"], request["private_ip"], request["public_ip"])
    gpu_count = gpus.count()[0] if request["gpus"] is None else math.ceil(float(request["gpus"]))
    found = {"address": ip, "interface": interface, "gpus": gpu_count, "login": peer_ssh.describe()}
    found["open_ports"] = (read_record().get("rules") or {}).get("ports")
    return {**result, **found, "running": running, "is_repeat": is_repeat}


if __name__ == "__main__":
    run_module(OPTIONS, work)
