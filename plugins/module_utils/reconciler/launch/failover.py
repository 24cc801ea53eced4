"""What a failed attempt teaches about the offers still to be tried, and what to say when none is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...base.errors import FleetError, Kind, Scope
from ..offers.offer_selection import Candidate, Choice

MAX_FAILURES_SHOWN = 12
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


@dataclass(frozen=True)
class Failure:
    tried: Candidate
    error: FleetError

    def rules_out(self, candidate: Candidate) -> bool:
        """Stock and quota are counted for each GPU, and for spot apart, so other hardware keeps its chance."""
        tried, other = self.tried.offer, candidate.offer
        if other.place.cloud != tried.place.cloud:
            return False
        if self.error.scope is Scope.CLOUD:
            return True
        mine, theirs = tried.hardware, other.hardware
        if mine.spot != theirs.spot or other.place.region != tried.place.region:
            return False
        if self.error.scope is Scope.REGION:
            return (mine.gpu and mine.gpu.model) == (theirs.gpu and theirs.gpu.model)
        return other.place.zone == tried.place.zone and mine.gpu == theirs.gpu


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
    problem = f"could not launch {name}, and {bill}. {' '.join(lines)}"
    return FleetError(chief.kind, problem, chief.next_step or "The offers playbook lists what can be rented.")
