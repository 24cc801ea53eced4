"""What a finished `run` tells people and programs."""

from __future__ import annotations

from typing import Any

from ...module_utils.reconciler.view import still_rented
from .record import Record


def published(record: Record) -> dict[str, Any]:
    """`gpufleet_result`."""
    recovery, job = record.recovery or {}, record.outcome.job if record.outcome else None
    launch, teardown = record.launch or recovery, record.teardown or recovery
    recorded = recovery.get("recorded", {}).get(job and job["id"], {})
    return {
        "job": job and recorded | job,
        "cluster": teardown.get("cluster") or launch.get("cluster") or record.cluster,
        "launch_id": launch.get("launch_id"),
        "created": launch.get("created", []),
        "removed": teardown.get("removed", []),
        "kept": teardown.get("kept"),
    }


def lines(record: Record) -> list[str]:
    return [*(record.recovery or {}).get("lines", []), *filter(None, [cluster_line(record)])]


def cluster_line(record: Record) -> str | None:
    """What became of a cluster that the run rented, or was told to tear down."""
    if not (record.plan and record.outcome) or "job" in (record.recovery or {}):
        return None
    name, launch, teardown = record.plan.cluster_name, record.launch or {}, record.teardown or {}
    if record.check_mode:
        is_new = any(attempt["outcome"] == "planned" for attempt in launch.get("attempts", []))
        return "Check mode: what is rented would be deleted after the job." if record.down_after and is_new else None
    if not record.has_rented:
        has_run = record.down_after and record.outcome.job["id"]
        return f"{name} stays, and bills: job_down_after deletes only what the same run rents." if has_run else None
    if "cluster" in teardown and not (teardown.get("failed") or teardown["kept"]):
        is_gone = teardown["cluster"]["state"] == "absent"
        return f"{name} is gone." if is_gone else f"The nodes added to {name} for this job are gone. The others stay."
    cluster = teardown.get("cluster") or launch.get("cluster", {})
    reason = "the teardown failed" if teardown.get("failed") else teardown.get("kept")
    has_grown = any(node["launch_id"] != launch["launch_id"] for node in cluster.get("nodes", []))
    return still_rented(name, cluster.get("hourly_cost"), reason, launch["launch_id"] if has_grown and reason else None)
