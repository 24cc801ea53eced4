"""One run of the reconciler: its clock, its journal, and the only polling loop."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..base.clock import Clock
from ..base.errors import AbortError, FleetError, Kind, OutageError
from ..driver import Driver, Operation, Order
from ..model import marks
from ..model.cluster import Offer, Resource, Unit
from ..spec.request import Request
from . import sightings
from .deletion.guard import Guard, Reason

T = TypeVar("T")

SHORTEST_POLL, LONGEST_POLL = 0.6, 10
EAGER_SECONDS = 2  # Before the polls begin to slow down.
PROGRESS_REMINDER_SECONDS = 30


def _not_connected() -> Sequence[Driver]:
    raise AssertionError("this run was given no clouds for a budget")


@dataclass
class Run:
    request: Request
    clock: Clock = field(default_factory=Clock)
    check_mode: bool = False
    show_progress: Callable[[str], None] = lambda _: None
    reason: Reason | None = None  # Of a teardown that no person asked for.

    vet: Callable[[Driver, Order], None] = lambda *_: None  # May refuse an order that is about to be placed.
    budget_drivers: Callable[[], Sequence[Driver]] = _not_connected  # The clouds over which a budget counts.
    launch_id: str = field(init=False)
    # The writes made, or in check mode planned, as sentences.
    actions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    attempts: list[tuple[Offer, str, str | None]] = field(default_factory=list)
    refusals: list[FleetError] = field(default_factory=list)  # Of the attempts that failed.
    created: list[Unit] = field(default_factory=list)
    resumed: list[Unit] = field(default_factory=list)
    removed: list[Unit] = field(default_factory=list)
    kept: str | None = None  # Why such a teardown left the nodes after all.
    volumes_left: list[Resource] = field(default_factory=list)
    near_misses: list[str] = field(default_factory=list)
    ruled_out: list[FleetError] = field(default_factory=list)
    # The cluster's units as first seen, and as last seen on each cloud.
    before: list[Unit] | None = None
    last_seen: dict[str, list[Unit]] = field(default_factory=dict)
    # What we ordered and no listing has accounted for. A lost create has an empty cloud_id.
    unlisted: list[Unit] = field(default_factory=list)
    order_numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    has_unanswered_create: bool = False  # No listing has shown what became of it.

    def __post_init__(self) -> None:
        self.launch_id = marks.new_launch_id(self.clock.now())

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def progress(self, message: str) -> None:
        self.show_progress(f"{self.request.name}: {message}")

    def act(self, sentence: str) -> bool:
        """Announce a write, and say whether to make it. Check mode stops here."""
        self.actions.append(sentence)
        self.progress(f"would {sentence}" if self.check_mode else sentence)
        return not self.check_mode

    def observe(self, driver: Driver) -> list[Unit]:
        units = sorted(sightings.look(driver, self.request.name), key=lambda unit: (unit.mark.rank, unit.seniority))
        self.last_seen[driver.name] = units
        return units

    def waiter(self, driver: Driver, reason: Reason | None = None) -> Waiter:
        return Waiter(self, driver, self.request.wait_timeout or driver.capabilities.wait_timeout, reason)

    def check_clock(self, driver: Driver) -> None:
        """After a listing, and before a date is set or judged."""
        if skew := self.clock.describe_skew(driver.name):
            raise AbortError(Kind.INVALID, f"{skew}, so an expiry would come at the wrong time", "Set the clock.")

    @property
    def still_billing(self) -> list[Unit]:
        listed = [unit for units in self.last_seen.values() for unit in units]
        ids = {unit.cloud_id for unit in listed}
        return listed + [unit for unit in self.unlisted if unit.cloud_id not in ids]


class Waiter:
    """Waits on one cloud, all of them under one deadline."""

    def __init__(self, run: Run, driver: Driver, seconds: float, reason: Reason | None = None) -> None:
        self.run = run
        self.driver = driver
        self.guard = Guard(reason, lambda: run.observe(driver))
        self._seconds = seconds
        self._started = run.clock.now()
        self._last_fault: FleetError | None = None
        self._listed_at: float | None = None
        self._last_status = ("", self._started)

    def allow(self, seconds: float) -> None:
        """For work that is known to take that long, and is no waiting."""
        self._seconds += seconds

    def polls(self, first_pause: float = SHORTEST_POLL) -> Iterator[None]:
        """Yields at once, then ever more slowly until the deadline."""
        clock, shortest = self.run.clock, first_pause
        began = clock.now()
        yield
        while (left := self._started + self._seconds - clock.now()) > 0:
            pause = min(LONGEST_POLL, max(shortest, (clock.now() - began - EAGER_SECONDS) / 4))
            # What was done about the last listing counts towards the pause.
            spent, self._listed_at, shortest = clock.now() - (self._listed_at or clock.now()), None, SHORTEST_POLL
            clock.sleep(min(left, max(pause / 2, pause - spent)))
            self.guard.expire()
            yield

    def listings(self) -> Iterator[list[Unit]]:
        """A complete listing for each poll. An outage skips polls: it never reads as an empty cloud."""
        for __ in self.polls():
            try:
                units = self.run.observe(self.driver)
            except FleetError as error:
                self.tolerate(error)
                continue
            self._last_fault, self._listed_at = None, self.run.clock.now()
            yield units

    def tolerate(self, error: FleetError) -> None:
        if error.kind is not Kind.UNAVAILABLE:
            raise error
        self._last_fault = error
        self.status(f"still trying: {error.problem}")

    def answers(self, read: Callable[[], T], first_pause: float = SHORTEST_POLL) -> Iterator[T]:
        """What `read` gives at each poll. An outage skips polls."""
        for __ in self.polls(first_pause):
            try:
                answer = read()
            except OutageError as error:
                self.tolerate(error)
                continue
            self._last_fault = None
            yield answer

    def read(self, read: Callable[[], T], what: str) -> T:
        for answer in self.answers(read):
            return answer
        raise self.timeout(what)

    def finish(self, operation: Operation | None, what: str) -> None:
        if operation and not any(self.answers(operation, SHORTEST_POLL / 2)):
            raise self.timeout(what)

    def confirm(self) -> None:
        """Before a delete is announced. Raises KeepError if its reason is gone."""
        if self.run.check_mode and self.run.actions:
            return  # A listing would undo what has been predicted.
        self.guard.expire()
        self.read(self.guard.confirm, "learn whether the nodes may go")

    def status(self, message: str) -> None:
        now = self.run.clock.now()
        if message != self._last_status[0] or now - self._last_status[1] >= PROGRESS_REMINDER_SECONDS:
            self._last_status = (message, now)
            self.run.progress(f"{message} ({now - self._started:.0f}s)")

    def timeout(self, what: str, fault: FleetError | None = None) -> FleetError:
        fault = self._last_fault or fault
        problem = f"timed out after {self._seconds:g}s waiting to {what}" + (
            f"; last error: {fault.problem}" if fault else ""
        )
        return FleetError(Kind.TIMEOUT, problem, "Run again, or raise wait_timeout.", cloud=self.driver.name)


def name_nodes(units: Sequence[Unit]) -> str:
    names = [name for unit in units for name in unit.node_names]
    return ", ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1} more nodes"
