"""States `stopped` and `extended`, which change a cluster that exists and never make one."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.clock import iso_time
from ..base.errors import invalid
from ..driver import Driver
from ..model.cluster import State, Unit, cluster_expiry, live
from . import changes
from .all_clouds import accounts_searched, read_all_clouds
from .deletion.guard import KeepError
from .plan import new_expiry, plan_extension, plan_stop, refuse_duplicates, refuse_other_owner
from .run import Run, name_nodes


def find_cluster(run: Run, drivers: Sequence[Driver], purpose: str) -> tuple[Driver, list[Unit]]:
    found = read_all_clouds(drivers, run.observe)
    run.before = run.still_billing
    homes = [driver for driver, units in found.answers.items() if live(units)]
    if not homes:
        found.complete()
        problem = f"could not {purpose} {run.request.name}: there is no such cluster in {accounts_searched(drivers)}"
        raise invalid(problem, "Check the name.")
    if len(homes) > 1:
        refuse_duplicates(live(run.before))
    refuse_other_owner(run.request, found.answers[homes[0]])
    found.warn_of_unread_clouds(run)
    return homes[0], live(found.answers[homes[0]])


def ensure_stopped(run: Run, drivers: Sequence[Driver]) -> None:
    driver, units = find_cluster(run, drivers, "stop")
    try:
        changes.apply(run.waiter(driver, run.reason), changes.STOP, plan_stop(run.request, units, driver.capabilities))
    except KeepError as why:
        run.kept = str(why)
        return

    if failed := [unit for unit in run.last_seen[driver.name] if unit.state is State.FAILED]:
        run.warn(f"{name_nodes(failed)} failed and cannot be stopped. Failed nodes may bill until they are removed.")
    run.warn(f"{driver.name} goes on billing for stopped nodes, {driver.capabilities.stopped_billing.value}.")
    if expires_at := cluster_expiry(units):
        date = iso_time(expires_at)
        run.warn(f"{run.request.name} expires at {date}. Expiry deletes stopped nodes too, with their boot disks.")


def ensure_extended(run: Run, drivers: Sequence[Driver]) -> None:
    driver, units = find_cluster(run, drivers, "extend")
    run.check_clock(driver)
    now = run.clock.now()
    expires_at, behind = plan_extension(run.request, units, driver.capabilities, now)
    changes.apply(run.waiter(driver), changes.redate(expires_at), behind)
    if expires_at != new_expiry(run.request, now):
        run.warn(f"{run.request.name} lasts longer than that ttl already. To bring the date forward, give expires_at.")
