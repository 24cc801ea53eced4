"""Ways to combine the writes that GCP finishes later, and reads that do not depend on each other."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, OutageError, OutcomeUnknownError
from ...base.parallel import call_all
from ...driver import Operation
from .names import CLOUD

SECONDS_BEFORE_ASKING = 30


def all_at_once(writes: Iterable[Callable[[], Operation | None]]) -> Operation:
    left = list(filter(None, call_all(*writes)))

    def is_done() -> bool:
        left[:] = [operation for operation, has_ended in zip(left, call_all(*left), strict=True) if not has_ended]
        return not left

    return is_done


def in_turn(first: Operation | None, write: Callable[[], Operation | None]) -> Operation:
    """The second write goes out when the first is done."""
    second: list[Operation | None] = []

    def is_done() -> bool:
        if not second and (first is None or first()):
            second.append(write())
        return bool(second) and (second[0] is None or second[0]())

    return is_done


def asked_late(operation: Operation | None, clock: Clock) -> Operation | None:
    """For a change that listings show. Only one that takes long is worth a request for each node."""
    due = clock.now() + SECONDS_BEFORE_ASKING
    return operation and (lambda: clock.now() >= due and operation())


class RequestIds:
    """A create keeps its id until it gets an answer. One made from the name would replay old answers for ever."""

    def __init__(self) -> None:
        self._unanswered: dict[object, str] = {}

    @contextmanager
    def of(self, create: object) -> Iterator[str]:
        request_id = self._unanswered.pop(create, None) or str(uuid.uuid4())
        try:
            yield request_id
        except OutcomeUnknownError:
            self._unanswered[create] = request_id
            raise


def unreachable(action: str, places: Iterable[object]) -> FleetError:
    problem = f"could not {action}: GCP cannot reach {', '.join(f'{place!s:.40}' for place in places)}"
    return OutageError(Kind.UNAVAILABLE, problem, "Check Google's status page, then run again.", cloud=CLOUD)
