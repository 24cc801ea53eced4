"""The engine's entry points. Each returns what a module returns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..driver import Driver
from ..errors import FleetError, Kind, printable
from ..model import Resource, Unit, live
from ..request import Request
from . import choosing, view
from .present import ensure_present
from .run import Run
from .survey import account_of, check_accounts, survey
from .teardown import ensure_absent, ensure_stopped

_STATES = {"present": ensure_present, "stopped": ensure_stopped, "absent": ensure_absent}


def failure(error: Exception) -> view.Json:
    if not isinstance(error, FleetError):
        problem = f"gpufleet.cloud hit an internal error ({type(error).__name__}: {printable(error)})"
        error = FleetError(Kind.UNAVAILABLE, problem, "See still_billing, and please report this.")
    return {"failed": True, "msg": str(error), "error_kind": error.kind.value}


def converge(run: Run, drivers: Sequence[Driver]) -> view.Json:
    """Never raises: whatever goes wrong, the user must learn what still bills."""
    request, result = run.request, {}
    try:
        check_accounts(drivers, request.expect_account)
        _STATES[request.state](run, drivers)
    except Exception as error:  # noqa: BLE001
        result = {**failure(error), "still_billing": view.billing(run.still_billing)}

    home = next((driver for driver in drivers if live(run.last_seen.get(driver.name, []))), None)
    units = live(run.last_seen[home.name]) if home else []
    if run.before is not None and (home or not result):
        account = account_of(home) if home else None
        result["cluster"] = view.cluster(request.name, units, home, account, request.ssh_user)
    return {
        **result,
        "changed": bool(run.actions),
        "launch_id": run.launch_id,
        "actions": run.actions,
        "created": _ids(run.created),
        "resumed": _ids(run.resumed),
        "removed": _ids(run.removed),
        "attempts": [view.attempt(*attempt) for attempt in run.attempts],
        "diff": {"before": view.diff_text(live(run.before or [])), "after": view.diff_text(live(run.still_billing))},
    }


def _ids(units: Sequence[Unit]) -> list[str]:
    return [node_id for unit in sorted(units, key=lambda unit: unit.mark.rank) for node_id in unit.node_ids]


def list_clusters(drivers: Sequence[Driver], name: str | None, *, with_accounts: bool = True) -> list[view.Json]:
    def read(driver: Driver) -> list[view.Json]:
        by_name: dict[str, list[Unit]] = defaultdict(list)
        for unit in driver.units(name):
            by_name[unit.mark.cluster].append(unit)
        account = account_of(driver) if by_name and with_accounts else None
        return [view.cluster(cluster, units, driver, account) for cluster, units in by_name.items()]

    clusters = [cluster for found in survey(drivers, read).complete().values() for cluster in found]
    return sorted(clusters, key=lambda cluster: (cluster["name"], cluster["cloud"]))


def describe(drivers: Sequence[Driver], name: str | None) -> view.Json:
    resources: list[Resource] = [
        resource
        for found in survey(drivers, lambda driver: driver.resources(name)).complete().values()
        for resource in found
    ]
    clusters = list_clusters(drivers, name)
    alive = {(cluster["cloud"], cluster["name"]) for cluster in clusters}
    leftovers = [view.leftover(one) for one in resources if (one.place.cloud, one.mark.cluster) not in alive]
    return {"changed": False, "clusters": clusters, "leftovers": leftovers}


def list_offers(drivers: Sequence[Driver], request: Request) -> view.Json:
    choice = choosing.choose(drivers, request, request.count)
    return {
        "changed": False,
        "offers": [view.offer(offer) for _, offer in choice.candidates],
        "ruled_out": [{"cloud": error.cloud, "reason": error.problem} for error in choice.ruled_out],
    }
