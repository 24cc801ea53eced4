"""What a failed attempt teaches about the offers still to be tried, and what to say when none is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...base.errors import FleetError, Kind, NoCapacityError, Scope, listed
from ..offers.offer_selection import Candidate, Choice

MAX_FAILURES_SHOWN = 12
MAX_UNKNOWN_ERRORS = 3  # On one cloud.
# The kind that gives most hope for a retry speaks for the run.
_BY_HOPE = (
    Kind.CAPACITY,
    Kind.TIMEOUT,
    Kind.UNAVAILABLE,
    Kind.QUOTA,
    Kind.AUTH,
    Kind.UNSUPPORTED,
    Kind.CONFLICT,
    Kind.INVALID,
)
_PASSING = _BY_HOPE[:3]


@dataclass(frozen=True)
class Failure:
    tried: Candidate
    error: FleetError

    def rules_out(self, candidate: Candidate) -> bool:
        """Stock and quota are counted for each pool, and for spot apart, so other machines keep their chance."""
        tried, other, scope = self.tried.offer, candidate.offer, self.error.scope
        if other.place.cloud != tried.place.cloud:
            return False
        if scope is Scope.CLOUD:
            return True
        if other.place.region != tried.place.region:
            return False
        if scope is Scope.WHOLE_REGION:
            return True
        mine, theirs = tried.hardware, other.hardware
        if (mine.spot, tried.pool) != (theirs.spot, other.pool):
            return False
        if scope is Scope.REGION:
            return (mine.gpu and mine.gpu.model) == (theirs.gpu and theirs.gpu.model)
        return other.place.zone == tried.place.zone and mine.gpu == theirs.gpu


def is_ruled_out(candidate: Candidate, failures: Sequence[Failure]) -> bool:
    unknown = [one for one in failures if one.error.scope is Scope.UNKNOWN and one.tried.driver is candidate.driver]
    return len(unknown) >= MAX_UNKNOWN_ERRORS or any(failure.rules_out(candidate) for failure in failures)


def nothing_delivered(name: str, failures: Sequence[Failure], choice: Choice, *, is_settled: bool) -> FleetError:
    lines = [
        f"{failure.tried.offer.place} ({failure.tried.offer.hardware.instance_type}): {failure.error.problem}."
        for failure in failures[:MAX_FAILURES_SHOWN]
    ]
    if failures[MAX_FAILURES_SHOWN:]:
        lines.append(f"{len(failures) - MAX_FAILURES_SHOWN} more places failed; see attempts.")
    lines += [f"{error.cloud}: {error.problem}." for error in choice.ruled_out]
    if choice.near_misses:
        lines.append(f"Near misses: {', '.join(choice.near_misses)}.")
    errors = [failure.error for failure in failures] or choice.ruled_out
    chief = min(errors, key=lambda error: _BY_HOPE.index(error.kind))
    bill = "nothing is left billing" if is_settled else "a create got no answer: check status in a few minutes"
    problem = listed(f"could not launch {name}, and {bill}.", lines)
    # Waiting for stock in one place is no reason to keep quiet about a quota in another.
    quota = next((error for error in (*errors, *choice.ruled_out) if error.kind is Kind.QUOTA), chief)
    next_steps = dict.fromkeys((chief.next_step or "The offers playbook lists what can be rented.", quota.next_step))
    # A cloud that lacks the GPU altogether says no more than that. Its lack of stock must not hide a refused login.
    is_refused = not failures and any(error.kind is Kind.AUTH for error in errors)
    may_pass = (
        chief.kind in _PASSING
        and is_settled
        and not is_refused
        and not (choice.is_unheard_of and chief.kind is Kind.CAPACITY)
    )
    return (NoCapacityError if may_pass else FleetError)(chief.kind, problem, " ".join(next_steps))
