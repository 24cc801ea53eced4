"""What follows from a job's record. Pure: no request, no clock."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...module_utils.base.clock import iso_time
from ...module_utils.base.errors import printable
from ...module_utils.base.values import Json
from ...module_utils.model.cluster import State, Unit, live
from .cluster import unit_of
from .policy import Policy
from .record import Attempt, JobRecord, Node

# A cluster with less time left than this would expire before its job had started.
LAST_MINUTE = 60
_MAY_ANSWER = (State.RUNNING, State.UNKNOWN, State.PENDING)


class End(NamedTuple):
    state: str
    reason: str


def may_answer(node: Node, units: Sequence[Unit]) -> bool:
    return bool((unit := unit_of(node, units)) and unit.state in _MAY_ANSWER)


def loss(nodes: Sequence[Node], units: Sequence[Unit]) -> str | None:
    """The cause, if the cloud shows a node as anything but running."""
    lost = [node for node in nodes if not may_answer(node, units)]
    if not lost:
        return None
    unit = unit_of(lost[0], units)
    fate = "was preempted or deleted" if unit is None or unit.state is State.TERMINATING else f"is {unit.state.value}"
    return f"{lost[0].name} {fate}" + (f", and {len(lost) - 1} more nodes are lost." if lost[1:] else ".")


def end_of_attempt(job: Json) -> End:
    """From a node's record of a job that has ended. A failure at no rank is not the job's own: it never began."""
    state = "not_started" if job["state"] == "failed" and job["failed_rank"] is None else job["state"]
    return End(state, printable(job["reason"]))


def final_word(jobs: Iterable[Json]) -> End | None:
    """An end that one of the nodes knows of, and that no loss undoes."""
    ends = {job["state"]: job for job in jobs}
    return next((end_of_attempt(ends[one]) for one in ("succeeded", "cancelled", "timed_out") if one in ends), None)


def end_after(attempt: Attempt, record: JobRecord, policy: Policy) -> End | None:
    """None if another attempt is due."""
    if attempt.state in ("succeeded", "cancelled", "timed_out") and not attempt.has_lost_results:
        return End(attempt.state, attempt.cause)
    errors = [one for one in record.attempts if one.state == "failed" and one.rc not in policy.recover_on_exit_codes]
    if attempt in errors and len(errors) > policy.max_restarts_on_errors:
        return End("failed", attempt.cause)
    if attempt.number >= policy.max_attempts:
        return End(attempt.state, f"{attempt.cause} That was attempt {attempt.number}, the last of job_max_attempts.")
    return None


def end_by_cap(record: JobRecord, policy: Policy, now: float) -> End | None:
    if policy.max_total_time and now >= record.created_at + policy.max_total_time:
        return End("timed_out", f"The job reached job_max_total_time, {policy.max_total_time:g}s.")
    if policy.max_total_cost and (record.cost or 0) >= policy.max_total_cost:
        return End("timed_out", f"The job reached job_max_total_cost, ${policy.max_total_cost:.2f}.")
    return None


def time_of_cap(record: JobRecord, policy: Policy) -> float | None:
    """At today's price."""
    times = [record.created_at + policy.max_total_time] if policy.max_total_time else []
    if policy.max_total_cost and record.hourly_cost:
        times.append(record.counted_until + 3600 * (policy.max_total_cost - (record.cost or 0)) / record.hourly_cost)
    return min(times, default=None)


def end_by_expiry(record: JobRecord, now: float) -> End | None:
    if record.expires_at and record.expires_at <= now + LAST_MINUTE:
        return End("expired", f"{record.cluster} expired at {iso_time(record.expires_at)}, and is not brought back.")
    return None


def is_own(record: JobRecord, units: Sequence[Unit]) -> bool:
    return not record.borrowed and all(unit.mark.launch_id in record.launches for unit in live(list(units)))


def why_it_stays(record: JobRecord, units: Sequence[Unit]) -> str | None:
    """Why what is left of the cluster may not be deleted, to be rented whole again."""
    if not is_own(record, units):
        return "this job did not rent it"
    volumes = [mount.volume for unit in live(list(units)) for mount in unit.mounts]
    return (
        "its data disks would go with it" if any(one.auto_delete and one.type == "network" for one in volumes) else None
    )
