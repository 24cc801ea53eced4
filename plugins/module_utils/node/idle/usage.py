"""What a node is doing now, for the status playbook. Needs no root, and changes nothing."""

from __future__ import annotations

import contextlib
import time

from ...base.values import Json
from ..job import store
from ..system import gpus
from ..system.machine import NodeError, read_record
from . import activity, idle


def snapshot(node_id: str) -> Json:
    known = store.jobs(node_id)
    records = [job.read() | {"id": job.id} for job in known if job.is_live()]
    load = [(use.rstrip(" %"), memory.rstrip(" MiB")) for use, memory in gpus.query("utilization.gpu", "memory.used")]
    probe = idle.verdict()
    has_probe = probe["policy"] and not probe["problem"]
    is_busy = records or probe["busy_with"] if has_probe else records or _shows_other_work()
    ended_at = max((path.stat().st_mtime for job in known for path in job.folder.glob("job.json")), default=None)
    return {
        "jobs": [{key: record.get(key) for key in ("id", "title", "state")} for record in records],
        "gpu_use": [
            int(use) if activity.shows_work(f"{use},{memory}") else 0 for use, memory in load if use.isdecimal()
        ],
        "is_busy": bool(is_busy),
        "idle_seconds": probe["idle_seconds"] if has_probe else None,
        "seconds_since_job": None if ended_at is None else max(0, int(time.time() - ended_at)),
        "ports": _open_ports(),
    }


def _shows_other_work() -> bool:
    return bool(activity.work_among(list(activity.processes())) - {"job"}) or activity.is_gpu_in_use()


def _open_ports() -> list[str] | None:
    """By the node's own firewall."""
    with contextlib.suppress(OSError, ValueError, KeyError, NodeError):
        return list(map(str, read_record()["rules"]["ports"]))
    return None
