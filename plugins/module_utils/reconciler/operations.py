"""The reconciler's entry point for a cluster's lifecycle. It returns what a module returns."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.errors import AbortError, FleetError, Kind, NoCapacityError, OutageError, printable
from ..base.values import Json
from ..driver import Driver
from ..model.cluster import Unit, cluster_expiry, hourly_cost, live
from . import view
from .all_clouds import account_of, check_accounts
from .existing import ensure_extended, ensure_stopped
from .present import ensure_present
from .run import Run
from .teardown import ensure_absent

_STATES = {"present": ensure_present, "stopped": ensure_stopped, "extended": ensure_extended, "absent": ensure_absent}


def _explained(error: Exception) -> FleetError:
    if isinstance(error, FleetError):
        return error
    problem = f"gpufleet.cloud hit an internal error ({type(error).__name__}: {printable(error)})"
    return FleetError(Kind.UNAVAILABLE, problem, "See still_billing, and please report this with a debug_log.")


def failure(error: Exception) -> Json:
    explained = _explained(error)
    return {"failed": True, "msg": str(explained), "error_kind": explained.kind.value}


def reach_state(run: Run, drivers: Sequence[Driver]) -> FleetError | None:
    try:
        check_accounts(drivers, run.request.expect_account)
        _STATES[run.request.state](run, drivers)
    except Exception as error:  # noqa: BLE001
        return _explained(error)
    return None


def converge(run: Run, drivers: Sequence[Driver]) -> Json:
    """Never raises: whatever goes wrong, the user must learn what still bills."""
    request, result = run.request, {}
    if error := reach_state(run, drivers):
        result = {**failure(error), "still_billing": view.billing(run.still_billing)}
        result |= {"near_misses": run.near_misses, "ruled_out": view.ruled_out(run.ruled_out)}
        result["retryable"] = _may_pass(error, run)

    home = next((driver for driver in drivers if live(run.last_seen.get(driver.name, []))), None)
    units = live(run.last_seen[home.name]) if home else []
    if run.before is not None and (home or not result):
        account = account_of(home) if home else None
        result["cluster"] = view.cluster(request.name, units, home, account, request.ssh_user)
        result["cost_until_expiry"] = _cost_until_expiry(units, run.clock.now())
    if run.kept and units and request.only_expired:
        run.warn(view.still_rented(request.name, hourly_cost(units), run.kept))
    for driver in drivers:
        for warning in driver.warnings:
            run.warn(warning)
    return {
        **result,
        "changed": bool(run.actions),
        "launch_id": run.launch_id,
        "actions": run.actions,
        "created": _ids(run.created),
        "resumed": _ids(run.resumed),
        "removed": _ids(run.removed),
        "kept": run.kept,
        "volumes_left": list(map(view.leftover, run.volumes_left)),
        "attempts": [view.attempt(*attempt) for attempt in run.attempts],
        "diff": {"before": view.diff_text(live(run.before or [])), "after": view.diff_text(live(run.still_billing))},
    }


def _may_pass(error: FleetError, run: Run) -> bool:
    if isinstance(error, AbortError) or run.has_unanswered_create:
        return False
    # Nodes that are added to a cluster, or resumed, have one place to try, and so no failover.
    return isinstance(error, (NoCapacityError, OutageError)) or (error.kind is Kind.CAPACITY and bool(run.before))


def _ids(units: Sequence[Unit]) -> list[str]:
    return [node_id for unit in sorted(units, key=lambda unit: unit.mark.rank) for node_id in unit.node_ids]


def _cost_until_expiry(units: list[Unit], now: float) -> float | None:
    cost, expires_at = hourly_cost(units), cluster_expiry(units)
    return round(cost * max(0, expires_at - now) / 3600, 2) if cost is not None and expires_at else None
