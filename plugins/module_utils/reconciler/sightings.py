"""Passing over a cloud whose credentials are on this machine for other work, and cannot be used.

A login that has run out looks just the same. So the controller notes where it has seen clusters, and a cloud that may
hold one is never passed over.
"""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..base.errors import FleetError
from ..base.files import state_folder
from ..driver import Driver, Unreachable
from ..model.cluster import Unit
from . import launch_notes


def _folder(cloud: str) -> Path:
    return state_folder() / "seen" / cloud


def _seen(cloud: str, cluster: str | None) -> set[str]:
    return {path.name for path in _folder(cloud).glob(cluster or "*")}


def look(driver: Driver, cluster: str | None) -> list[Unit]:
    """The units of one cluster or of all."""
    try:
        units = driver.units(cluster)
    except FleetError as error:
        if _seen(driver.name, cluster):
            driver.is_excusable = None
        if driver.is_only_remembered and not isinstance(driver, Unreachable):
            raise launch_notes.explained(driver, error) from None
        raise
    there = {unit.mark.cluster for unit in units}
    if there:
        driver.is_excusable = None
    with contextlib.suppress(OSError):
        known = _seen(driver.name, cluster)
        for name in there - known:
            _folder(driver.name).mkdir(parents=True, exist_ok=True)
            (_folder(driver.name) / name).touch()
        for name in known - there:
            (_folder(driver.name) / name).unlink()
    return units


def may_excuse(driver: Driver, error: FleetError) -> bool:
    """For a run that concerns every cluster."""
    return bool(driver.is_excusable and driver.is_excusable(error)) and not _seen(driver.name, None)


def excuse(driver: Driver, error: FleetError) -> bool:
    """Whether the run goes on without this cloud."""
    if driver.excuse is None and driver.is_excusable and driver.is_excusable(error):
        driver.excuse = error
        driver.warnings.append(
            f"{driver.name} is left out, and any cluster on it with it, since the credentials that were found do not "
            f"serve: {error.problem}. {error.next_step} To silence this, list the clouds that you use in clouds."
        )
    return driver.excuse is not None
