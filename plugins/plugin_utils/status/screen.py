"""What the status playbook prints."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.base.clock import span
from ...module_utils.base.values import Json
from ..reports.formatting import age, dollars, expiry, gpus, node_table, place, table
from . import rows

UNKNOWN = "unknown"


def lines(clusters: Sequence[Json], leftovers: Sequence[Json], *, is_filtered: bool) -> list[str]:
    shown = _clusters(clusters) if clusters else ["No cluster matches." if is_filtered else "No clusters."]
    if any(cluster["owner"] for cluster in clusters) and len(clusters) > 1:
        owners = [(one["owner"], one["clusters"], *_sums(one)) for one in rows.by_owner(clusters)]
        shown += ["", *table(("OWNER", "CLUSTERS", "COST", "SPENT"), owners)]
    if live := [cluster for cluster in clusters if "activity" in cluster]:
        shown += ["", *table(("CLUSTER", "JOBS", "GPU USE", "IDLE", "NOTE"), list(map(_activity_row, live)))]
    if len(clusters) == 1:
        shown += ["", *node_table(clusters[0])]
    if leftovers:
        left = [(one["kind"], one["cloud_id"], one["cluster"], place(one), _fate(one)) for one in leftovers]
        shown += ["", *table(("LEFTOVER", "ID", "OF CLUSTER", "WHERE", "NOTE"), left)]
    return shown


def _clusters(clusters: Sequence[Json]) -> list[str]:
    header = ("CLUSTER", "WHERE", "OWNER", "NODES", "GPUS", "STATE", "AGE", "COST", "EXPIRES", "SPENT", "PORTS")
    cost, spent = _sums(rows.totals(clusters))
    return [
        *table(header, list(map(_cluster_row, clusters))),
        f"Total: {cost}",
        f"Spent so far, at list prices: {spent}",
        *(note for cluster in clusters for note in _billing_notes(cluster)),
    ]


def _sums(totals: Json) -> list[str]:
    return [
        f"{'' if totals[f'is_{key}_complete'] or totals[key] is None else 'at least '}{worded(totals[key])}"
        for key, worded in (("hourly_cost", dollars), ("spent", _amount))
    ]


def _amount(dollars_spent: float | None) -> str:
    return UNKNOWN if dollars_spent is None else f"${dollars_spent:,.2f}"


def _activity_row(cluster: Json) -> tuple[object, ...]:
    activity = cluster["activity"]
    jobs, load, seconds, silent = (activity[key] for key in ("jobs", "gpu_use", "idle_seconds", "unknown_nodes"))
    unheard = UNKNOWN if silent else None
    idle = unheard if seconds is None else f"{'' if activity['is_idle_time_measured'] else 'up to '}{span(seconds)}"
    more = f" and {len(silent) - 3} more" if silent[3:] else ""
    return (
        cluster["name"],
        UNKNOWN if jobs is None else ", ".join(f"{job['id']} ({job['state']})" for job in jobs) or "none",
        unheard if load is None else f"{load}%",
        "busy" if activity["is_busy"] else idle,
        f"no answer from {', '.join(silent[:3])}{more}" if silent else "",
    )


def _cluster_row(cluster: Json) -> tuple[object, ...]:
    nodes = len(cluster["nodes"])
    return (
        cluster["name"] + (" (SkyPilot)" if cluster["managed_by"] == "skypilot" else ""),
        place(cluster),
        cluster["owner"],
        f"{nodes} of {cluster['count']}" if nodes < cluster["count"] else nodes,
        gpus(cluster["nodes"][0]),
        cluster["state"],
        age(cluster),
        dollars(cluster["hourly_cost"]),
        expiry(cluster),
        _amount(cluster["spent"]),
        UNKNOWN if cluster["ports"] is None else ",".join(cluster["ports"]) or "none",
    )


def _billing_notes(cluster: Json) -> list[str]:
    notes = []
    if stopped := sum(node["state"] == "stopped" for node in cluster["nodes"]):
        notes.append(f"{cluster['name']}: {stopped} stopped node(s) still bill, {cluster['stopped_billing']}.")
    if expiry(cluster).endswith("(passed)"):
        notes.append(f"{cluster['name']} has expired and still bills. The reap playbook removes it.")
    return notes


def _fate(leftover: Json) -> str:
    if leftover["is_queued"]:
        return "queued, and will bring nodes; down cancels it"
    if leftover["is_volume"] and leftover["holds_data"]:
        return "holds data, and bills until down with cluster_delete_volumes=true"
    return "holds data, and bills until you delete it" if leftover["holds_data"] else "reap removes it"
