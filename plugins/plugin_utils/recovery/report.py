"""What a run tells people and programs about a recovered job."""

from __future__ import annotations

from ...module_utils.base.clock import iso_time
from ...module_utils.base.values import Json
from ..reports.formatting import table
from .record import OPEN, Attempt, JobRecord


def state_of(record: JobRecord) -> str:
    """As far as the record knows."""
    if record.state != OPEN:
        return record.state
    attempt = record.last
    if attempt is None or attempt.state != OPEN:
        return "recovering" if any(one.has_started for one in record.attempts) else "not_started"
    return _state_of_attempt(attempt)


def _state_of_attempt(attempt: Attempt) -> str:
    if attempt.state != OPEN:
        return attempt.state
    return "running" if attempt.has_started else "recovering" if attempt.number > 1 else "not_started"


def _rounded(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 4)


def attempts(record: JobRecord) -> list[Json]:
    return [
        {
            "number": one.number,
            "state": _state_of_attempt(one),
            "place": one.place,
            "spot": one.spot,
            "began_at": iso_time(one.began_at),
            "ended_at": one.ended_at and iso_time(one.ended_at),
            "cause": one.cause or None,
            "rc": 0 if one.state == "succeeded" else one.rc,
            "cost": _rounded(one.cost),
        }
        for one in record.attempts
    ]


def job(record: JobRecord) -> Json:
    """`gpufleet_result.job`."""
    last = record.last
    return {
        "id": record.id,
        "state": state_of(record),
        "rc": 0 if record.state == "succeeded" else last and last.rc,
        "failed_node": last and last.failed_node,
        "fetched_to": record.fetched_to,
        "attempts": attempts(record),
        "cost": _rounded(record.cost),
    }


def lines(record: JobRecord, address: str) -> list[str]:
    def money(cost: float | None) -> str:
        return "unknown" if cost is None else f"${cost:.2f}"

    rows = [
        (
            one["number"],
            one["state"],
            one["place"] and one["place"] + " (spot)" * one["spot"],
            *(one[key] for key in ("began_at", "ended_at")),
            money(one["cost"]),
            one["cause"],
        )
        for one in attempts(record)
    ]
    title = f"Attempts of the job {record.id}, which has cost {money(record.cost)}. Their output is in {address}"
    return [title, *table(("ATTEMPT", "STATE", "PLACE", "BEGAN", "ENDED", "COST", "CAUSE OF END"), rows)]
