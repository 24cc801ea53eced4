"""How a job went, over all its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base.values import Json
from ...module_utils.node.job.store import LIVE_STATES

SEE_THE_HEAD = "See the error of"
MAX_ERRORS = 5


@dataclass(frozen=True)
class Node:
    id: str
    rank: int
    takes_part: bool  # It reached the job role in this run.
    result: Json  # Its job_result. Empty if it dropped out.
    start: Json  # On the head, the answer to the job's start. Empty if it was never asked.
    login: Json | None  # For the teardown's own question to it.


@dataclass(frozen=True)
class Outcome:
    job: Json  # For AWX's artifacts, so it holds nothing that the job printed.
    error: str | None
    reason: Json  # The facts on which the module auto_teardown decides.
    details: list[str] = field(default_factory=list)  # To be shown before the error.


def sum_up(nodes: Sequence[Node], *, fetches: bool, is_planned: bool) -> Outcome:
    """`is_planned`: check mode found nothing wrong, and has no nodes to go to."""
    is_complete = bool(nodes) and all(node.takes_part and "rank" in node.result for node in nodes)
    job, error = _job([node.result for node in nodes]) if is_complete else _unfinished_job(nodes)
    if is_planned:
        job["state"], error = "planned", None
    return Outcome(job, error, _reason(job["state"], nodes, fetches=fetches), _details(nodes, error))


def _details(nodes: Sequence[Node], shown: str | None) -> list[str]:
    """The last lines of the rank that failed, and what else went wrong on other nodes."""
    errors = dict.fromkeys(node.result.get("error") for node in nodes if node.takes_part)
    return [one for one in errors if one and one != shown and not one.startswith(SEE_THE_HEAD)][:MAX_ERRORS]


def _unfinished_job(nodes: Sequence[Node]) -> tuple[dict[str, Any], str]:
    """A task failed outright. Once the head was asked to start the job, nothing says that it did not."""
    job = dict.fromkeys(("id", "rc", "failed_node", "fetched_to"))
    starts = [node.start for node in nodes if node.takes_part and node.rank == 0 and node.start]
    if not starts:
        error = "The job did not start, since a node is not ready. See the errors above."
        return {**job, "state": "not_started"}, error
    error = "The job may still be running: see the errors above, and try job_action=follow."
    return {**job, "id": starts[0].get("id"), "state": "unknown"}, error


def _job(results: Sequence[Json]) -> tuple[dict[str, Any], str | None]:
    head = min(results, key=lambda result: result["rank"])
    # The workers may know what became of a job whose head does not answer.
    state = next((one["state"] for one in (head, *results) if one["state"] not in (None, "unknown")), "unknown")
    rc = 0 if state == "succeeded" else head["failed_rc"]
    job = {"id": head["id"], "state": state, "rc": rc, **{key: head[key] for key in ("failed_node", "fetched_to")}}
    job |= {"url": head["url"]} if "url" in head else {}
    error = next((one["error"] for one in (head, *results) if one["error"]), None)
    return job, error and error.partition(" Its last lines:")[0]


def _reason(state: str, nodes: Sequence[Node], *, fetches: bool) -> dict[str, Any]:
    results = {node.id: node.result for node in nodes if node.takes_part}
    unfetched = [node for node, result in results.items() if result.get("is_unfetched") or "rank" not in result]
    unmatched = [result["unmatched"] for result in results.values() if "unmatched" in result]
    logins = {node.id: node.login for node in nodes if node.rank == 0 and node.login}
    return {
        "kind": "job_ended",
        "may_be_running": state in ("unknown", *LIVE_STATES),
        "unfetched": unfetched if fetches and state != "not_started" else [],
        "unmatched": sorted(set.intersection(*map(set, unmatched))) if unmatched and state == "succeeded" else [],
        "unsent": [node for node, result in results.items() if result.get("has_unsent_writes")],
        "was_reached": bool(logins) or state != "not_started",
        "logins": logins,
    }
