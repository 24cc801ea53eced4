"""Every write but a create: ask the cloud, then watch until it shows the result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..base.clock import iso_time
from ..base.errors import FleetError, Kind, combined
from ..base.parallel import map_keeping_errors
from ..driver import Driver, Operation
from ..model.cluster import State, Unit
from . import takedowns
from .run import Waiter, name_nodes

# A resent write can be refused because the first one landed, so one refusal proves nothing.
REJECTIONS_BEFORE_GIVING_UP = 2
# The change was announced a moment ago, so a short wait needs no line of its own.
QUIET_SECONDS = 5


@dataclass(frozen=True)
class Change:
    verb: str
    send: Callable[[Driver, Unit], Operation | None]
    is_due: Callable[[Unit], bool]  # The unit can take the write now.
    is_done: Callable[[Unit], bool]  # A unit that is no longer listed is always done.
    predict: Callable[[Unit], Unit | None]  # For check mode.
    detail: str = ""


REMOVE = Change(
    "remove",
    lambda driver, unit: driver.terminate(unit),
    is_due=lambda unit: unit.state is not State.TERMINATING,
    is_done=lambda _: False,
    predict=lambda _: None,
)
STOP = Change(
    "stop",
    lambda driver, unit: driver.stop(unit),
    is_due=lambda unit: unit.state in (State.RUNNING, State.UNKNOWN),
    is_done=lambda unit: unit.state in (State.STOPPED, State.FAILED),
    predict=lambda unit: replace(unit, state=State.STOPPED, hourly_cost=None),
)
START = Change(
    "start",
    lambda driver, unit: driver.start(unit),
    is_due=lambda unit: unit.state is State.STOPPED,
    is_done=lambda unit: unit.state not in (State.STOPPED, State.STOPPING),
    predict=lambda unit: replace(unit, state=State.PENDING, hourly_cost=None),
)


def redate(expires_at: int) -> Change:
    return Change(
        "make",
        lambda driver, unit: driver.rewrite_mark(unit, replace(unit.mark, expires_at=expires_at)),
        is_due=lambda _: True,
        is_done=lambda unit: unit.mark.expires_at == expires_at,
        predict=lambda unit: replace(unit, mark=replace(unit.mark, expires_at=expires_at)),
        detail=f" expire at {iso_time(expires_at)}",
    )


def apply(waiter: Waiter, change: Change, units: Sequence[Unit]) -> None:
    run, cloud = waiter.run, waiter.driver.name
    units = [unit for unit in units if not change.is_done(unit)]
    if not units:
        return
    waiter.confirm()
    if run.request.state == "stopped" or (run.request.state == "absent" and run.reason):
        takedowns.note(run)
    # Waiting for what somebody else has already asked for is no change of ours.
    on_their_way = {REMOVE: State.TERMINATING, STOP: State.STOPPING}.get(change)
    if to_change := [unit for unit in units if unit.state is not on_their_way]:
        run.act(f"{change.verb} {name_nodes(to_change)} on {cloud}{change.detail}")
    if run.check_mode:
        ids = {unit.cloud_id for unit in units}
        predicted = (change.predict(unit) if unit.cloud_id in ids else unit for unit in run.last_seen[cloud])
        run.last_seen[cloud] = [unit for unit in predicted if unit]
    else:
        _PendingChange(waiter, change).apply_and_wait(units)


class _PendingChange:
    def __init__(self, waiter: Waiter, change: Change) -> None:
        self._waiter = waiter
        self._change = change
        self._accepted: dict[str, Operation | None] = {}
        self._errors: dict[str, FleetError] = {}
        self._rejections: Counter[str] = Counter()

    def apply_and_wait(self, units: list[Unit]) -> None:
        clock = self._waiter.run.clock
        began, ids = clock.now(), {unit.cloud_id for unit in units}
        # Before the first listing, so that a cloud which cannot list still gets the deletes.
        self._send(units)
        for listing in self._waiter.listings():
            units = [unit for unit in listing if unit.cloud_id in ids and not self._change.is_done(unit)]
            if not units:
                return
            if all(map(self._is_hopeless, units)):
                raise combined([self._errors[unit.cloud_id] for unit in units])
            self._waiter.guard.expire()
            self._send(units)
            if clock.now() - began >= QUIET_SECONDS:
                self._waiter.status(f"waiting for {self._waiter.driver.name} to {self._goal(units)}")
        fault = next((self._errors[unit.cloud_id] for unit in units if unit.cloud_id in self._errors), None)
        raise self._waiter.timeout(self._goal(units), fault)

    def _goal(self, units: list[Unit]) -> str:
        return f"{self._change.verb} {name_nodes(units)}{self._change.detail}"

    def _is_hopeless(self, unit: Unit) -> bool:
        return self._rejections[unit.cloud_id] >= REJECTIONS_BEFORE_GIVING_UP

    def _send(self, units: list[Unit]) -> None:
        driver = self._waiter.driver
        hopeful = [unit for unit in units if not self._is_hopeless(unit)]
        for unit, result in zip(
            hopeful, map_keeping_errors(self._advance, hopeful, driver.capabilities.concurrency), strict=True
        ):
            if isinstance(result, FleetError):
                self._accepted.pop(unit.cloud_id, None)
                self._errors[unit.cloud_id] = result
                self._rejections[unit.cloud_id] += result.kind is not Kind.UNAVAILABLE
                self._waiter.status(result.problem)

    def _advance(self, unit: Unit) -> None:
        if unit.cloud_id in self._accepted:
            operation = self._accepted[unit.cloud_id]
            if operation and operation():
                self._accepted[unit.cloud_id] = None
        elif self._change.is_due(unit):
            send = partial(self._change.send, self._waiter.driver, unit)
            self._accepted[unit.cloud_id] = self._waiter.guard.send(unit.cloud_id, send)
