"""Keeping the size that nodes store true, so that a cluster which loses its last rank knows it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..base.errors import FleetError
from ..driver import Driver
from ..model.cluster import State, Unit
from . import changes
from .run import Run, Waiter

PATIENCE_SECONDS = 120


def takes_writes(unit: Unit) -> bool:
    return unit.state not in (State.PENDING, State.STOPPING)


def store(run: Run, driver: Driver, units: Sequence[Unit], count: int) -> None:
    """A node that was made without a size gets none. A failure here must undo no launch, and block no teardown."""
    change = changes.Change(
        "mark",
        lambda driver, unit: driver.store_size(unit, count),
        is_due=takes_writes,
        is_done=lambda unit: unit.cluster_size in (None, count),
        predict=lambda unit: replace(unit, cluster_size=count),
        detail=f" with the cluster's size, {count}",
    )
    try:
        changes.apply(Waiter(run, driver, PATIENCE_SECONDS), change, units)
    except FleetError as error:
        run.warn(f"{run.request.name} may still remember its old size: {error.problem}. Run up with count {count}.")
