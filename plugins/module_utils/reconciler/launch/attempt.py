"""One try at having every rank run in one place: all of it, or none of what this run made."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence

from ...base.clock import iso_time
from ...base.errors import AbortError, FleetError, Kind, Scope
from ...driver import Driver, Order
from ...model.cluster import Resource, State, Unit, hourly_cost, live
from .. import changes, resources, view
from ..all_clouds import read_all_clouds
from ..deletion.guard import KeepError
from ..deletion.reasons import Abandoned, LaunchFailed
from ..run import Waiter, name_nodes
from . import races
from .ledger import Ledger

# How long the create of a node that has vanished gets to say why.
CAUSE_GRACE_SECONDS = 60


class Replan(Exception):  # noqa: N818 - a change of course, not an error
    """Another run, or the cloud, has changed the cluster under this one."""


def expired(name: str, expires_at: int) -> AbortError:
    problem = f"cluster {name}: it expired at {iso_time(expires_at)}, while this run waited for its nodes"
    return AbortError(Kind.INVALID, problem, "Extend what is left of it, or start a new cluster.")


class Attempt:
    def __init__(
        self,
        waiter: Waiter,
        count: int,
        order: Order | None,
        adopted: Sequence[Unit] = (),
        others: Sequence[Driver] = (),
    ) -> None:
        """`adopted` are the existing units that the cluster relies on; a rival could launch on `others`."""
        self._waiter = waiter
        self._run, self._driver = waiter.run, waiter.driver
        self._count = count
        self._order = order
        self._request = order.request if order else self._run.request
        self._adopted = {unit.cloud_id for unit in adopted}
        self._others = others
        self._ledger = Ledger(self._run, self._driver, order)
        self._withdrawn: set[str] = set()
        self._rivals_seen_at: float | None = None
        self._vanished_at: float | None = None
        self._is_booting = False
        self.spares_reusables = False  # Its rollback leaves them to the next attempt, or to `remove_reusables`.
        self.has_left_reusables = False
        self.has_left_nothing = False  # Its rollback has found no node of the cluster, and removed all that it made.

    def carry_out(self) -> None:
        try:
            if self._order is None or self._create(self._order):
                self._await_nodes()
                self._finish_setup()
        except Exception as cause:
            self._roll_back(cause)
            raise
        self._run.created += self._kept_units()

    def _finish_setup(self) -> None:
        """Some rules need the nodes' addresses. An outage now is no reason to give up nodes that run."""
        self._waiter.read(lambda: resources.reconcile(self._waiter, self._request), "set the nodes' rules")

    def _kept_units(self) -> list[Unit]:
        return [unit for unit in self._ledger.own.values() if unit.cloud_id not in self._withdrawn]

    def _create(self, order: Order) -> bool:
        offer = order.offer
        order = resources.prepare(self._waiter, order)
        self._run.vet(self._driver, order)
        price = "an unknown price" if offer.hourly_cost is None else f"${offer.hourly_cost * len(order.ranks):.2f}/h"
        if self._run.act(f"create {len(order.ranks)} x {offer.hardware.instance_type} in {offer.place} at {price}"):
            if not self._run.attempts:
                command = view.down_command(order.request.name, order.launch_id if self._adopted else None)
                self._run.progress(f"if this run is interrupted, its nodes stay and bill. To delete them: {command}")
            if ordering := self._driver.capabilities.seconds_between_creates * (len(order.ranks) - 1):
                self._run.progress(f"{self._driver.name} limits the rate of launches, so ordering takes {ordering}s")
                self._waiter.allow(ordering)
            self._ledger.place(order)
            return True
        self._run.last_seen[self._driver.name] += [
            order.pending_unit("", rank) for rank in order.ranks[:: offer.unit_size or 1]
        ]
        return False

    def _await_nodes(self) -> None:
        waiting_for, self._is_booting = "list the new nodes", True
        for poll, listing in enumerate(self._waiter.listings()):
            self._ledger.account_for(listing)
            units = [unit for unit in live(listing) if unit.cloud_id not in self._withdrawn]
            ready = {rank for unit in units if unit.is_ready for rank in unit.ranks if rank < self._count}
            is_complete = len(ready) == self._count and not self._ledger.awaited_ranks
            self._is_booting = not is_complete
            if not is_complete:
                self._ledger.poll_operations()
            self._check_health(units)
            look_around = poll == 0 or is_complete or self._rivals_seen_at is not None
            if not self._settle_races(units + (self._units_elsewhere() if look_around else [])):
                waiting_for = "see another launch of this cluster withdraw"
            elif is_complete:
                return
            elif late := [unit for unit in units if not unit.is_ready]:
                states = ", ".join(sorted({str(unit.cloud_state) for unit in late}))
                waiting_for = f"see {name_nodes(late)} running with an address (status: {states})"
            self._waiter.status(f"{len(ready)} of {self._count} nodes running on {self._driver.name}")
        raise self._waiter.timeout(waiting_for)

    def _check_health(self, units: list[Unit]) -> None:
        ledger, listed = self._ledger, {unit.cloud_id for unit in units}
        if self._adopted and self._order and (self._order.expires_at or math.inf) <= self._run.clock.now():
            raise expired(self._request.name, self._order.expires_at or 0)
        if self._adopted - listed:
            raise Replan("a node of the cluster has vanished")
        for unit in units:
            if unit.state is State.FAILED and unit.cloud_id in ledger.own:
                raise self._no_capacity(f"{name_nodes([unit])} failed to start ({unit.reason or unit.cloud_state})")
            if unit.state in (State.FAILED, State.STOPPED):
                raise Replan(f"{name_nodes([unit])} is {unit.state.value}")

        held = {rank for unit in units for rank in unit.ranks}
        ledger.resend([unit for unit in ledger.overdue() if not unit.cloud_id and unit.mark.rank not in held])
        missing = set(range(self._count)) - held - ledger.awaited_ranks
        if ended := [unit for unit in self._kept_units() if unit.mark.rank in missing]:
            self._account_for_loss(ended)
            return
        if missing:
            raise Replan("the launch that this run gave way to lacks some nodes")
        # The price can move between the offer and the create.
        cost, has_duplicates = hourly_cost(units), len(held) < sum(len(unit.ranks) for unit in units)
        if cost and ledger.own and not has_duplicates and self._request.exceeds_ceiling(cost):
            raise self._no_capacity(f"the nodes came at ${cost:.2f}/h, over max_hourly_cost")

    def _account_for_loss(self, ended: list[Unit]) -> None:
        """Raises, once the cloud has had time to give a cause. Nodes that somebody deleted are not rented again."""
        now, name = self._run.clock.now(), self._request.name
        self._vanished_at = self._vanished_at or now
        if any(map(self._ledger.is_underway, ended)) and now < self._vanished_at + CAUSE_GRACE_SECONDS:
            return
        if (expires_at := ended[0].mark.expires_at) and expires_at <= now:
            raise expired(name, expires_at)
        if any(unit.cloud_id in self._ledger.ever_listed and self._driver.was_deleted(unit) for unit in ended):
            problem = f"somebody deleted {name_nodes(ended)} while starting, so the launch of {name} was given up"
            raise AbortError(Kind.CONFLICT, problem, "If that was not meant, run again.", cloud=self._driver.name)
        raise self._no_capacity(f"{name_nodes(ended)} disappeared while starting")

    def _no_capacity(self, problem: str) -> FleetError:
        return FleetError(Kind.CAPACITY, problem, "Try later, or another region or GPU.", cloud=self._driver.name)

    def _units_elsewhere(self) -> list[Unit]:
        found = read_all_clouds(self._others, self._run.observe)
        found.warn_of_unread_clouds(self._run)
        return [unit for units in found.answers.values() for unit in live(units)]

    def _settle_races(self, units: list[Unit]) -> bool:
        """Give way where we must. True once nobody else claims what the cluster stands on."""
        standing = races.standing(units, self._ledger.own.keys(), self._driver.name)
        if standing.must_leave:
            raise Replan("an earlier launch of this cluster stands elsewhere")
        if not (standing.lost or standing.challenged or standing.has_other_rivals):
            self._rivals_seen_at = None
            return True
        now = self._run.clock.now()
        self._rivals_seen_at = self._rivals_seen_at or now
        # A later run that does not withdraw has finished or died. Its nodes are not ours to delete; ours are.
        out_of_patience = now - self._rivals_seen_at >= races.WITHDRAWAL_GRACE_SECONDS
        if out_of_patience and standing.has_other_rivals:
            raise Replan("another launch of this cluster has not withdrawn")
        if giving_way := standing.lost or (standing.challenged if out_of_patience else []):
            self._run.progress("another launch holds the same ranks; giving way")
            changes.apply(self._waiter, changes.REMOVE, giving_way)
            self._withdrawn |= {unit.cloud_id for unit in giving_way}
            self._rivals_seen_at = None
        return False

    def _roll_back(self, cause: Exception) -> None:
        if self._order is None or self._run.check_mode:
            return
        self._run.progress(f"{cause.problem if isinstance(cause, FleetError) else cause}; rolling back")
        try:
            self._remove_own(self._run.waiter(self._driver, self._reason_for(cause)))
        except KeepError as change:
            self._run.created += [unit for unit in live(self._run.still_billing) if unit.cloud_id in self._ledger.own]
            raise Replan(str(change)) from None
        except FleetError as error:
            problem = f"{cause} The rollback could not be confirmed, so nothing else was tried: {error.problem}"
            next_step = f"See still_billing; state absent with only_launch {self._run.launch_id} removes those nodes."
            raise AbortError(error.kind, problem, next_step, scope=Scope.CLOUD) from None

    def _reason_for(self, cause: Exception) -> LaunchFailed:
        """A run that gives way to an earlier launch does so whatever its own nodes look like."""
        has_failed = isinstance(cause, FleetError)

        def is_rival(unit: Unit) -> bool:
            return has_failed and unit.cloud_id not in self._adopted and unit.mark.launch_id != self._run.launch_id

        is_late = isinstance(cause, FleetError) and cause.kind is Kind.TIMEOUT and self._is_booting
        return LaunchFailed(self._run.launch_id, is_rival, self._count, is_late)

    def _remove_own(self, waiter: Waiter) -> None:
        ledger, name = self._ledger, self._run.request.name
        # A group would bring nodes back. If it cannot be deleted now, the nodes still must go.
        with contextlib.suppress(FleetError):
            resources.delete(waiter, self._own(self._driver.groups(name)))
        # Seen in a listing first, a node is known to be gone as soon as a listing lacks it.
        with contextlib.suppress(FleetError):
            ledger.account_for(self._run.observe(self._driver))
        changes.apply(waiter, changes.REMOVE, self._kept_units())
        for listing in waiter.listings():
            ledger.account_for(listing)
            with contextlib.suppress(FleetError):
                ledger.poll_operations()
            ledger.overdue()
            left = [unit for unit in listing if unit.cloud_id in ledger.own]
            if not (left or ledger.awaited_ranks or ledger.has_operations):
                self._remove_own_resources(waiter, listing)
                return
            changes.apply(waiter, changes.REMOVE, left)
            waiter.status("making sure that no node arrives late")
        raise waiter.timeout("learn what became of a create")

    def _remove_own_resources(self, waiter: Waiter, staying: list[Unit]) -> None:
        """Nodes of another launch may have come to rely on a network that this one made, or on their rank's disk."""
        name, held = self._run.request.name, {rank for unit in staying for rank in unit.ranks}
        unused = [
            resource
            for resource in self._own(self._driver.resources(name))
            if not staying or (resource.belongs_to_rank and resource.mark.rank not in held)
        ]
        due = [resource for resource in unused if not (self.spares_reusables and resource.is_reusable)]
        self.has_left_reusables = len(due) < len(unused)
        resources.delete(waiter, [*self._own(self._driver.groups(name)), *due])
        self.has_left_nothing = not (staying or self.has_left_reusables or self._run.has_unanswered_create)

    def remove_reusables(self) -> None:
        """They cost nothing, so a failure here must not hide how the launch ended."""
        self.spares_reusables = False
        try:
            self._remove_own_resources(self._run.waiter(self._driver, Abandoned()), self._run.observe(self._driver))
        except KeepError:
            return
        except FleetError as error:
            self._run.warn(f"Firewall rules are left, which cost nothing and which down or reap removes: {error}")

    def _own(self, listed: Sequence[Resource]) -> list[Resource]:
        return [resource for resource in listed if resource.mark.launch_id == self._run.launch_id]
