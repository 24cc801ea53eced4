"""Removing what nobody is coming back for: expired clusters, and what dead launches left behind."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..base.clock import Clock
from ..base.errors import FleetError, Kind
from ..base.parallel import map_keeping_errors
from ..base.values import Json
from ..driver import Driver
from ..model import marks
from ..model.cluster import Resource, Unit, cluster_expiry, hourly_cost, live
from ..spec.request import Request
from . import launch_notes, resources, sightings, view
from .all_clouds import check_account
from .deletion.guard import KeepError
from .deletion.reasons import Abandoned
from .listing import by_cluster
from .operations import converge
from .run import Run

# A launch makes its network moments before its nodes. One that has had no node for this long is dead.
LEFTOVER_AGE_SECONDS = 3600
CLUSTERS_AT_ONCE = 4


@dataclass
class Reaper:
    """Never raises for one cloud or cluster: `errors` tells, once the rest is done."""

    clock: Clock
    check_mode: bool
    show_progress: Callable[[str], None]
    name: str | None = None
    guards: Request = field(default_factory=Request)  # Its expect_account and wait_timeout.

    expired: list[Json] = field(default_factory=list)
    leftovers: list[Json] = field(default_factory=list)
    staying: list[Json] = field(default_factory=list)
    still_billing: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    changed: bool = False

    def reap(self, drivers: Sequence[Driver]) -> Json:
        for cloud in self.guards.expect_account.keys() - {driver.name for driver in drivers}:
            self.errors.append(f"{cloud} was not checked: expect_account names it, but it is not in use.")
        results = map_keeping_errors(self._reap_cloud, drivers, len(drivers))
        for driver, result in zip(drivers, results, strict=True):
            if isinstance(result, FleetError) and not (None in results and sightings.excuse(driver, result)):
                self.errors.append(f"{driver.name} was not checked in full: {result}")
        return {
            "changed": self.changed,
            "expired": sorted(self.expired, key=_by_name),
            "leftovers": self.leftovers,
            "clusters": sorted(self.staying, key=_by_name),
            "still_billing": self.still_billing,
            "errors": sorted(self.errors),
        }

    def _reap_cloud(self, driver: Driver) -> None:
        check_account(driver, self.guards.expect_account)
        clusters, expired = by_cluster(sightings.look(driver, self.name)), []
        skew = self.clock.describe_skew(driver.name)
        for name, units in clusters.items():
            if any(unit.mark.format > marks.FORMAT for unit in units):
                self.warnings.append(f"{name} on {driver.name} was made by a newer gpufleet.cloud, and is left alone.")
            elif not skew and (cluster_expiry(units) or float("inf")) <= self.clock.now():
                expired.append(units)
            elif live(units):
                self.staying.append(view.cluster(name, live(units), driver, None))
        if skew:
            raise FleetError(Kind.INVALID, f"{skew}, so no date was judged and nothing expired", "Set the clock.")
        map_keeping_errors(lambda units: self._remove(driver, units), expired, CLUSTERS_AT_ONCE)

        orphans: dict[str, list[Resource]] = defaultdict(list)
        found = (*driver.groups(self.name), *driver.resources(self.name))
        launch_notes.settle(driver, self.name, {*clusters, *(one.mark.cluster for one in found)}, self.clock.now())
        for resource in found:
            if resource.mark.cluster not in clusters and not resource.outlives_cluster:
                orphans[resource.mark.cluster].append(resource)
        for name, left in orphans.items():
            if all(map(self._is_abandoned, left)):
                self._remove_leftovers(driver, name, left)

    def _run(self, name: str) -> Run:
        request = Request(name=name, state="absent", wait_timeout=self.guards.wait_timeout)
        return Run(request, self.clock, self.check_mode, self.show_progress)

    def _remove(self, driver: Driver, units: list[Unit]) -> None:
        """The teardown reads the date again, so one that was moved meanwhile holds."""
        name = units[0].mark.cluster
        run = self._run(name)
        run.request = replace(run.request, only_expired=True)
        result = converge(run, [driver])
        self.changed |= result["changed"]
        self.warnings += run.warnings if run.before else []
        if result.get("failed"):
            bill = view.still_rented(name, hourly_cost(units), None)
            self.errors.append(f"{name} has expired, but could not be removed: {result['msg']} {bill}")
            self.still_billing.extend(result["still_billing"])
        elif result["cluster"]["nodes"]:
            self.staying.append({**result["cluster"], "account": None})
        elif result["removed"]:
            self.expired.append(view.cluster(name, units, driver, None))

    def _is_abandoned(self, resource: Resource) -> bool:
        mark, now = resource.mark, self.clock.now()
        if mark.format > marks.FORMAT:
            return False
        if resource.is_waiting:
            return mark.expires_at is not None and mark.expires_at <= now
        return max(resource.created_at or 0, marks.launched_at(mark.launch_id)) + LEFTOVER_AGE_SECONDS <= now

    def _remove_leftovers(self, driver: Driver, name: str, left: list[Resource]) -> None:
        run = self._run(name)
        try:
            with contextlib.suppress(KeepError):
                resources.delete(run.waiter(driver, Abandoned()), left)
                self.leftovers.extend(map(view.leftover, left))
        except FleetError as error:
            self.errors.append(f"the leftovers of {name} could not be removed: {error}")
        self.changed |= bool(run.actions)


def _by_name(cluster: Json) -> tuple[str, str]:
    return cluster["name"], cluster["cloud"]
