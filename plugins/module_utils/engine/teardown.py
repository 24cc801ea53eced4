"""State `absent`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..driver import Driver
from ..errors import FleetError, combined
from ..model import Resource, Unit, live
from . import changes, resources
from .plan import plan_removal
from .run import Run
from .survey import accounts_searched, survey


def ensure_absent(run: Run, drivers: Sequence[Driver]) -> None:
    """Clears every cloud that it can, and only then fails for those that it could not."""
    found = survey(drivers, run.observe)
    run.before = run.still_billing
    cleared = survey(list(found.answers), lambda driver: _Teardown(run, driver).carry_out())
    if errors := found.errors + cleared.errors:
        raise combined(errors)
    if not run.before and not run.actions:
        run.warn(f"Nothing to remove: there is no cluster {run.request.name} in {accounts_searched(drivers)}.")


class _Teardown:
    """On one cloud: the groups, which would bring nodes back, then the nodes, then what those stood on."""

    def __init__(self, run: Run, driver: Driver) -> None:
        self._run, self._request, self._driver = run, run.request, driver
        self._waiter = run.waiter(driver)
        self._chosen: dict[str, Unit] = {}

    def carry_out(self) -> None:
        if not self._choose() and self._request.only_expired:
            return
        steps: tuple[Callable[[], None], ...] = (self._delete_groups, self._delete_nodes, self._delete_resources)
        errors = []
        for step in steps:
            try:
                step()
            except FleetError as error:
                errors.append(error)
        left = {unit.cloud_id for unit in self._listed}
        self._run.removed += [unit for unit in self._chosen.values() if unit.cloud_id not in left]
        if errors:
            raise combined(errors)

    @property
    def _listed(self) -> list[Unit]:
        return self._run.last_seen[self._driver.name]

    def _choose(self) -> list[Unit]:
        units = plan_removal(self._request, self._listed, self._run.clock.now())
        self._chosen |= {unit.cloud_id: unit for unit in live(units)}
        return units

    def _is_chosen(self, resource: Resource) -> bool:
        is_spared = resource.outlives_cluster or (self._request.workers_only and resource.mark.rank == 0)
        return not is_spared and self._request.only_launch in (None, resource.mark.launch_id)

    def _delete_groups(self) -> None:
        groups = list(filter(self._is_chosen, self._driver.groups(self._request.name)))
        resources.delete(self._waiter, groups)
        if groups and not self._run.check_mode:
            self._run.observe(self._driver)

    def _delete_nodes(self) -> None:
        # The listing that confirms one round can show nodes that the one before did not.
        while units := self._choose():
            changes.apply(self._waiter, changes.REMOVE, units)

    def _delete_resources(self) -> None:
        if not self._listed and not self._request.workers_only:
            resources.delete(self._waiter, list(filter(self._is_chosen, self._driver.resources(self._request.name))))
