"""The one error that users see: cloud, action, cause and next step."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum

MAX_QUOTED_LENGTH = 300


class Kind(str, Enum):
    INVALID = "invalid"
    UNSUPPORTED = "unsupported"
    AUTH = "auth"
    QUOTA = "quota"
    CAPACITY = "capacity"
    CONFLICT = "conflict"
    TIMEOUT = "timeout"
    UNAVAILABLE = "unavailable"


class Scope(Enum):
    """How much a failed launch rules out for the rest of the failover."""

    ZONE = "zone"  # For that pool of machines.
    REGION = "region"  # For that pool of machines.
    WHOLE_REGION = "whole region"
    CLOUD = "cloud"
    UNKNOWN = "unknown"  # Like ZONE, until it has happened so often that the order itself must be wrong.


_USUAL_SCOPE = {
    Kind.CAPACITY: Scope.ZONE,
    Kind.TIMEOUT: Scope.ZONE,
    Kind.QUOTA: Scope.REGION,
    Kind.INVALID: Scope.UNKNOWN,
}


class FleetError(Exception):
    def __init__(
        self,
        kind: Kind,
        problem: str,
        next_step: str = "",
        *,
        cloud: str | None = None,
        scope: Scope | None = None,
    ) -> None:
        self.kind = kind
        self.problem = problem.rstrip(".")
        self.next_step = next_step
        self.cloud = cloud
        self.scope = scope or _USUAL_SCOPE.get(kind, Scope.CLOUD)
        # After a list, the next step gets a line of its own.
        gap = "\n" if "\n" in self.problem else " "
        super().__init__(f"{f'{cloud}: ' if cloud else ''}{self.problem}.{gap}{next_step}".strip())

    def reworded(self, problem: str, next_step: str) -> FleetError:
        """An error of the same class, with the same details."""
        other = type(self)(self.kind, problem, next_step, cloud=self.cloud, scope=self.scope)
        vars(other).update({name: value for name, value in vars(self).items() if name not in vars(other)})
        return other


class OutageError(FleetError):
    """The API gave no usable answer to a request that changed nothing. A wait may try it again."""


class RefusedError(FleetError):
    """The cloud answered, and said no."""

    code: str | None = None
    status = 0
    follows_lost_try = False  # An earlier try of this very call may have landed.


class NoCapacityError(FleetError):
    """A launch got no nodes and left none, for a cause that can pass."""


class AbortError(FleetError):
    """A launch ends with it, and no other offer is tried."""


class OutcomeUnknownError(FleetError):
    """A write got no usable answer, so the cloud may have carried it out."""


def invalid(problem: str, next_step: str = "") -> FleetError:
    return FleetError(Kind.INVALID, problem, next_step)


def listed(cause: str, lines: Iterable[str]) -> str:
    """A problem with a line for each cloud, place or cluster."""
    return "\n  ".join([cause, *(line.replace("\n", "\n  ") for line in lines)])


def combined(errors: list[FleetError]) -> FleetError:
    """One error that shows every distinct cause, with the kind of the first."""
    if len(errors) == 1:
        return errors[0]
    causes = list(dict.fromkeys(map(str, errors)))
    problem = listed(f"{len(causes)} things went wrong:", causes) if causes[1:] else causes[0]
    return FleetError(errors[0].kind, problem, scope=errors[0].scope)


def printable(text: object) -> str:
    """Foreign text on one short line, without the control characters that steer a terminal."""
    line = " ".join("".join(char if char.isprintable() else " " for char in str(text)).split())
    return line if len(line) <= MAX_QUOTED_LENGTH else f"{line[:MAX_QUOTED_LENGTH]}..."
