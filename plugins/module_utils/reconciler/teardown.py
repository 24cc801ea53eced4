"""State `absent`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..base.errors import FleetError, combined
from ..driver import Driver
from ..model import marks
from ..model.cluster import Resource, Unit, cluster_expiry, live
from . import changes, launch_notes, resources, size, takedowns, view
from .all_clouds import accounts_searched, read_all_clouds
from .deletion.guard import KeepError
from .deletion.reasons import Abandoned, Expired, NoLateNodes
from .plan import plan_removal, refuse_other_owner
from .run import Run, Waiter

# A data disk is in use for a moment after its node has gone, and for good if another cluster has it.
VOLUME_PATIENCE_SECONDS = 300


def ensure_absent(run: Run, drivers: Sequence[Driver]) -> None:
    """Clears every cloud that it can, and only then fails for those that it could not."""
    found = read_all_clouds(drivers, run.observe)
    run.before = run.still_billing
    for units in found.answers.values():
        refuse_other_owner(run.request, [one for one in units if run.request.only_launch in (None, one.mark.launch_id)])
    if not run.reason:
        takedowns.note(run)
    cleared = read_all_clouds(list(found.answers), lambda driver: _Teardown(run, driver).carry_out())
    if run.volumes_left:
        run.warn(view.volumes_left(run.request.name, list(map(view.leftover, run.volumes_left))))
    if errors := found.errors + cleared.errors:
        raise combined(errors)
    if not run.before and not run.actions:
        run.warn(f"Nothing to remove: there is no cluster {run.request.name} in {accounts_searched(drivers)}.")


class _Teardown:
    """On one cloud: the groups, which would bring nodes back, then the nodes, then what those stood on."""

    def __init__(self, run: Run, driver: Driver) -> None:
        self._run, self._request, self._driver = run, run.request, driver
        self._reason = Expired(run.clock) if run.request.only_expired else run.reason
        self._waiter = run.waiter(driver, self._reason)
        self._chosen: dict[str, Unit] = {}
        self._expired_at = cluster_expiry(self._listed) if run.request.only_expired else None

    def carry_out(self) -> None:
        if self._request.only_expired and not self._has_expired():
            return
        self._choose()
        steps: tuple[Callable[[], None], ...] = (self._delete_groups, self._delete_nodes, self._delete_resources)
        errors = []
        for step in steps:
            try:
                step()
            except FleetError as error:
                errors.append(error)
            except KeepError as why:
                self._run.kept = str(why) if step != self._delete_resources else None
                break
        left = {unit.cloud_id for unit in (live(self._listed) if self._run.kept else self._listed)}
        self._run.removed += [unit for unit in self._chosen.values() if unit.cloud_id not in left]
        if errors:
            raise combined(errors)

    @property
    def _listed(self) -> list[Unit]:
        return self._run.last_seen[self._driver.name]

    def _has_expired(self) -> bool:
        if self._expired_at:
            self._run.check_clock(self._driver)
        return bool(self._expired_at and self._expired_at <= self._run.clock.now())

    def _choose(self) -> list[Unit]:
        units = plan_removal(self._request, self._listed)
        self._chosen |= {unit.cloud_id: unit for unit in live(units)}
        return units

    def _is_chosen(self, resource: Resource) -> bool:
        is_spared = resource.outlives_cluster or (self._request.workers_only and resource.mark.rank == 0)
        # What was made after the expiry belongs to a new cluster of this name.
        is_newer = self._expired_at and marks.launched_at(resource.mark.launch_id) >= self._expired_at
        is_of_an_old_node = any(unit.mark.launch_id == resource.mark.launch_id for unit in self._chosen.values())
        return not is_spared and (is_of_an_old_node or not is_newer) and self._is_of_the_launch(resource)

    def _is_of_the_launch(self, resource: Resource) -> bool:
        return self._request.only_launch in (None, resource.mark.launch_id)

    def _delete_groups(self) -> None:
        groups = list(filter(self._is_chosen, self._driver.groups(self._request.name)))
        resources.delete(self._waiter, groups)
        if groups and not self._run.check_mode:
            self._run.observe(self._driver)

    def _delete_nodes(self) -> None:
        # The listing that confirms one round can show nodes that the one before did not.
        while units := self._choose():
            changes.apply(self._waiter, changes.REMOVE, units)
        self._forget_deleted_ranks()

    def _forget_deleted_ranks(self) -> None:
        """Deleting the highest ranks on purpose shrinks the cluster: they are not missed afterwards."""
        staying = live(self._listed)
        count = max((unit.ranks.stop for unit in staying), default=0)
        if self._request.workers_only or any(unit.mark.rank >= count for unit in self._chosen.values()):
            size.store(self._run, self._driver, staying, count)

    def _delete_resources(self) -> None:
        if self._listed or self._request.workers_only:
            return
        found = self._driver.resources(self._request.name)
        volumes = [one for one in found if one.is_volume and one.outlives_cluster]
        self._run.volumes_left += volumes
        chosen = list(filter(self._is_chosen, found))
        self._delete_unused(chosen)
        if self._request.delete_volumes:
            unwanted = [one for one in volumes if self._is_of_the_launch(one) and one.mark.format <= marks.FORMAT]
            resources.delete(Waiter(self._run, self._driver, VOLUME_PATIENCE_SECONDS), unwanted)
            for volume in unwanted:
                self._run.volumes_left.remove(volume)
            chosen += unwanted
        if not self._run.check_mode:
            there = [self._request.name] * (len(chosen) < len(found))
            if (self._chosen or chosen) and not (there or self._listed):
                launch_notes.drop(self._driver, self._request.name)
            launch_notes.settle(self._driver, self._request.name, there, self._run.clock.now())

    def _delete_unused(self, chosen: list[Resource]) -> None:
        if self._reason:
            resources.delete(self._run.waiter(self._driver, Abandoned()), chosen)
        elif self._driver.capabilities.lists_late and not self._chosen:
            try:
                resources.delete(self._run.waiter(self._driver, NoLateNodes(self._run.launch_id)), chosen)
            except KeepError:
                self._delete_nodes()
                resources.delete(self._waiter, [] if self._listed else chosen)
        else:
            resources.delete(self._waiter, chosen)
