"""States `stopped` and `absent`."""

from __future__ import annotations

from collections.abc import Sequence

from ..clock import iso_time
from ..driver import Driver
from ..errors import combined, invalid
from ..model import State, cluster_expiry, live
from . import changes
from .plan import plan_removal, plan_stop, refuse_duplicates
from .run import Run, name_nodes
from .survey import account_of, survey


def ensure_stopped(run: Run, drivers: Sequence[Driver]) -> None:
    name = run.request.name
    found = survey(drivers, run.observe)
    run.before = run.still_billing
    homes = [driver for driver, units in found.answers.items() if live(units)]
    if not homes:
        found.complete()
        raise invalid(f"could not stop {name}: there is no such cluster in {_accounts(drivers)}", "Check the name.")
    if len(homes) > 1:
        refuse_duplicates(live(run.before))
    found.warn_of_unread_clouds(run)
    driver = homes[0]
    units = live(found.answers[driver])
    changes.apply(run.waiter(driver), changes.STOP, plan_stop(run.request, units, driver.capabilities))

    if failed := [unit for unit in run.last_seen[driver.name] if unit.state is State.FAILED]:
        run.warn(f"{name_nodes(failed)} failed and cannot be stopped. Failed nodes may bill until they are removed.")
    if driver.capabilities.bills_when_stopped:
        run.warn(f"{driver.name} goes on billing for stopped nodes, at a lower rate.")
    if expires_at := cluster_expiry(units):
        run.warn(f"{name} expires at {iso_time(expires_at)}. Expiry deletes stopped nodes too, with their disks.")


def ensure_absent(run: Run, drivers: Sequence[Driver]) -> None:
    """Clears every cloud that it can, and only then fails for those that it could not."""
    found = survey(drivers, run.observe)
    run.before = run.still_billing
    cleared = survey(list(found.answers), lambda driver: _clear(run, driver))
    if errors := found.errors + cleared.errors:
        raise combined(errors)
    if not run.before and not run.actions:
        run.warn(f"Nothing to remove: there is no cluster {run.request.name} in {_accounts(drivers)}.")


def _clear(run: Run, driver: Driver) -> None:
    request, waiter = run.request, run.waiter(driver)
    was_cluster = bool(run.last_seen[driver.name])
    # The listing that confirms one round can show nodes that the one before did not.
    while units := plan_removal(request, run.last_seen[driver.name], run.clock.now()):
        try:
            changes.apply(waiter, changes.REMOVE, units)
        finally:
            left = {unit.cloud_id for unit in run.last_seen[driver.name]}
            run.removed += [unit for unit in live(units) if unit.cloud_id not in left]
    spares_resources = request.workers_only or (request.only_expired and not was_cluster)
    if not run.last_seen[driver.name] and not spares_resources:
        changes.delete_resources(waiter, lambda resource: request.only_launch in (None, resource.mark.launch_id))


def _accounts(drivers: Sequence[Driver]) -> str:
    accounts = survey(drivers, account_of).answers
    return " or ".join(
        f"{driver.name} (account {account})" if account else driver.name for driver, account in accounts.items()
    )
