"""What each cluster is doing, from its nodes' answers."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from ...module_utils.base.values import Json
from ...module_utils.http import replies


def with_activity(cluster: Json, answers: Mapping[str, Json]) -> Json:
    """What a silent node could change is None: one that is not heard from may be at work."""
    running = [node for node in cluster["nodes"] if node["state"] == "running"]
    heard = [answers[node["id"]] for node in running if node["id"] in answers]
    silent = [node["name"] for node in running if node["id"] not in answers]
    jobs = list({job["id"]: job for answer in reversed(heard) for job in answer["jobs"]}.values())
    load = [percent for answer in heard for percent in answer["gpu_use"]]
    is_whole = bool(heard) and not silent
    is_busy = any(answer["is_busy"] for answer in heard) or (False if is_whole else None)
    activity = {
        "jobs": jobs if jobs or not silent else None,
        "gpu_use": round(sum(load) / len(load)) if load and is_whole else None,
        "is_busy": is_busy,
        "idle_seconds": None if is_busy is None else 0 if is_busy else _idle_seconds(cluster, heard),
        "is_idle_time_measured": is_whole and all(answer["idle_seconds"] is not None for answer in heard),
        "unknown_nodes": silent,
    }
    ports = next((answer["ports"] for answer in heard if answer["ports"] is not None), None)
    return {**cluster, "activity": activity, "ports": ports if cluster["ports"] is None else cluster["ports"]}


def _idle_seconds(cluster: Json, heard: Sequence[Json]) -> int | None:
    """Without the probe, the time since the last job, or else since the launch."""
    launched_at = replies.as_timestamp(cluster["launched_at"])
    times = [one["seconds_since_job"] if one["idle_seconds"] is None else one["idle_seconds"] for one in heard]
    age = [max(0, int(time.time() - launched_at))] if launched_at else []
    return min([*(one for one in times if one is not None), *age], default=None)
