"""From what is there and what is wanted to what must change. Pure: no request, no clock."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..base.clock import iso_time
from ..base.errors import FleetError, Kind, printable
from ..base.values import port_numbers
from ..driver import Capabilities, Driver, Ports
from ..model import marks
from ..model.cluster import State, Unit, cluster_expiry, cluster_size, live
from ..spec.request import Request
from .offers.offer_filter import STOPPABLE
from .run import name_nodes


class ContestedError(FleetError):
    """Two launches claim one cluster or rank. If the later run is still alive, it will withdraw."""

    def __init__(self, what: str, units: Sequence[Unit]) -> None:
        self.latest_launch = max(unit.mark.launch_id for unit in units)
        claims = ", ".join(sorted({f"launch {unit.mark.launch_id} in {unit.place}" for unit in units}))
        super().__init__(
            Kind.CONFLICT,
            f"{what}: {claims}. Nothing was deleted",
            "Remove one with state absent and only_launch, or name the surplus node's id in replace.",
        )


@dataclass(frozen=True)
class Plan:
    """For `present` on a cluster that exists."""

    count: int
    expires_at: int | None
    keep: list[Unit]
    remove: list[Unit]
    start: list[Unit]
    redate: list[Unit]
    create: tuple[int, ...]
    warnings: list[str]


def new_expiry(request: Request, now: float) -> int | None:
    return request.expires_at or (marks.storable_expiry(now + request.ttl) if request.ttl else None)


def plan_present(request: Request, listed: list[Unit], driver: Driver, now: float) -> Plan:
    units = live(listed)
    _refuse_newer_marks(units)
    refuse_other_owner(request, units)
    replaced = _replaced(request, units)
    holders = [unit for unit in units if unit not in replaced and not unit.is_disposable]
    refuse_duplicates(holders)
    count = _count(request, units)
    keep = [unit for unit in holders if unit.mark.rank < count]
    _refuse_other_nodes(request, units, keep, driver)
    expires_at, redate = _expiry(request, units, keep, driver.capabilities, now)
    held = {rank for unit in keep for rank in unit.ranks}
    create = tuple(rank for rank in range(count) if rank not in held)

    known_ids = {node_id for unit in units for node_id in unit.node_ids}
    warnings = [f"replace: no node has the id {one} any more" for one in request.replace if one not in known_ids]
    if 0 in create and keep and not any(unit.mark.rank == 0 for unit in replaced):
        warnings.append(f"{request.name} has lost its head. A new one is created, without the old one's disk.")
    return Plan(
        count,
        expires_at,
        keep,
        remove=[unit for unit in units if unit not in keep],
        start=[unit for unit in keep if unit.state in (State.STOPPED, State.STOPPING)],
        redate=redate,
        create=create,
        warnings=warnings,
    )


def plan_stop(request: Request, listed: list[Unit], can: Capabilities) -> list[Unit]:
    """The units that must end up stopped."""
    units = live(listed)
    _refuse_newer_marks(units)
    if not can.stop:
        raise _error(
            units, Kind.UNSUPPORTED, "its nodes cannot be stopped", "State absent removes them, disks included."
        )
    chosen = [unit for unit in _spare_head(request, units) if unit.state is not State.FAILED]
    if reason := next((unit.why_no_stop for unit in chosen if unit.why_no_stop), None):
        raise _error(units, Kind.UNSUPPORTED, reason, "State absent removes the nodes, boot disks included.")
    return chosen


def plan_extension(request: Request, listed: list[Unit], can: Capabilities, now: float) -> tuple[int, list[Unit]]:
    """The new expiry, and the units that lack it. A `ttl` never brings the date forward."""
    units = live(listed)
    _refuse_newer_marks(units)
    wanted = request.expires_at or max(new_expiry(request, now) or 0, cluster_expiry(units) or 0)
    return wanted, _redated(units, units, wanted, can)


def plan_removal(request: Request, units: list[Unit]) -> list[Unit]:
    """The units that must end up gone."""
    chosen = [unit for unit in units if request.only_launch in (None, unit.mark.launch_id)]
    _refuse_newer_marks(chosen)
    return _spare_head(request, chosen)


def refuse_other_owner(request: Request, units: list[Unit]) -> None:
    if not request.owner or request.take_over:
        return
    owners = (unit.owner for unit in live(units) if unit.owner)
    if other := next((one for one in owners if not marks.is_owner(one, request.owner)), None):
        problem = f"its owner is {other}, not {printable(request.owner)}"
        raise _error(units, Kind.CONFLICT, problem, "Choose another name, or set take_over to act on it all the same.")


def refuse_duplicates(units: list[Unit]) -> None:
    if not units:
        return
    name = units[0].mark.cluster
    if len({unit.place.cloud for unit in units}) > 1 or len({unit.place for unit in units if unit.place.region}) > 1:
        raise ContestedError(f"{name} exists in more than one place", units)
    claims = Counter(rank for unit in units for rank in unit.ranks)
    if rivals := [unit for unit in units if any(claims[rank] > 1 for rank in unit.ranks)]:
        ids = ", ".join(node_id for unit in rivals for node_id in unit.node_ids)
        raise ContestedError(f"several nodes of {name} claim one rank ({ids})", rivals)


def _error(units: Sequence[Unit], kind: Kind, problem: str, next_step: str) -> FleetError:
    return FleetError(kind, f"cluster {units[0].mark.cluster}: {problem}", next_step, cloud=units[0].place.cloud)


def _refuse_newer_marks(units: list[Unit]) -> None:
    if any(unit.mark.format > marks.FORMAT for unit in units):
        raise _error(units, Kind.UNSUPPORTED, "a newer gpufleet.cloud made it", "Upgrade the collection.")


def _spare_head(request: Request, units: list[Unit]) -> list[Unit]:
    if not request.workers_only:
        return units
    if any(unit.mark.rank == 0 and len(unit.ranks) > 1 for unit in live(units)):
        raise _error(units, Kind.UNSUPPORTED, "its head and workers are rented as one", "Leave out workers_only.")
    return [unit for unit in units if unit.mark.rank > 0]


def _replaced(request: Request, units: list[Unit]) -> list[Unit]:
    named = set(request.replace)
    for unit in units:
        ids = ", ".join(unit.node_ids)
        # A name would match the replacement too, and rebuild it on every run.
        if named & {unit.cloud_id, *unit.node_names}:
            raise _error(units, Kind.INVALID, "replace takes node ids, not names or cloud ids", f"Use {ids}.")
        if named & set(unit.node_ids) and not named >= set(unit.node_ids):
            raise _error(units, Kind.UNSUPPORTED, "its nodes are rented as one", f"Replace all or none of {ids}.")
    return [unit for unit in units if named >= set(unit.node_ids)]


def _count(request: Request, units: list[Unit]) -> int:
    current = max(unit.ranks.stop for unit in units)
    count = request.count or cluster_size(units)
    if count != current and any(unit.is_whole_cluster or count in unit.ranks[1:] for unit in units):
        problem = f"it is one rental of {current} node(s), which cannot be resized to {count}"
        raise _error(units, Kind.UNSUPPORTED, problem, "Remove it and start a new one.")
    if count < current and not request.allow_shrink:
        problem = f"count {count} would remove {name_nodes([unit for unit in units if unit.mark.rank >= count])}"
        raise _error(units, Kind.INVALID, problem, "Set allow_shrink to do that, or leave count out.")
    return count


def _refuse_other_nodes(request: Request, units: list[Unit], keep: list[Unit], driver: Driver) -> None:
    """Nodes that are not what was asked for are an error, never a rebuild."""
    start_anew = "Leave that option out, or remove the cluster and start a new one."
    for unit in units:
        if unit.hardware and (requirement := request.hardware_mismatch(unit.hardware)):
            raise _error(
                units, Kind.CONFLICT, f"it has {unit.hardware.instance_type} nodes, not {requirement}", start_anew
            )
    fixed_ports = set(port_numbers(request.ports) if driver.capabilities.ports is Ports.LAUNCH_ONLY else ())
    for unit in keep:
        if request.stoppable and unit.why_no_stop:
            raise _error(units, Kind.UNSUPPORTED, f"it cannot honour {STOPPABLE}: {unit.why_no_stop}", start_anew)
        if difference := driver.mismatch(request, unit):
            raise _error(units, Kind.CONFLICT, difference, start_anew)
        if fixed_ports and fixed_ports - set(port_numbers(unit.open_ports)):
            opened = ", ".join(map(str, unit.open_ports)) or "none"
            raise _error(units, Kind.UNSUPPORTED, f"its ports were fixed at launch ({opened})", start_anew)
    if failed := [unit for unit in keep if unit.state is State.FAILED]:
        ids = ", ".join(node_id for unit in failed for node_id in unit.node_ids)
        problem = f"{name_nodes(failed)} failed and may hold data"
        raise _error(units, Kind.UNAVAILABLE, problem, f"To rebuild, with a blank disk, set replace to {ids}.")


def _expiry(
    request: Request, units: list[Unit], keep: list[Unit], can: Capabilities, now: float
) -> tuple[int | None, list[Unit]]:
    current = cluster_expiry(units)
    wanted = request.expires_at or current or new_expiry(request, now)
    if wanted and wanted <= now:
        raise _error(units, Kind.INVALID, f"it expired at {iso_time(wanted)}", "Move expires_at, or remove it.")
    return wanted, _redated(units, keep, wanted, can) if wanted and (request.expires_at or not current) else []


def _redated(units: list[Unit], keep: list[Unit], wanted: int, can: Capabilities) -> list[Unit]:
    current = cluster_expiry(units)
    behind = [unit for unit in keep if unit.mark.expires_at != wanted]
    if behind and not can.rewritable_marks:
        if wanted == current:
            return []
        problem = f"its expiry was fixed at launch ({iso_time(current) if current else 'none'})"
        raise _error(units, Kind.UNSUPPORTED, problem, "Leave out ttl and expires_at, or start a new cluster.")
    if reason := next((unit.why_no_redate for unit in behind if unit.why_no_redate), None):
        raise _error(units, Kind.UNSUPPORTED, f"its expiry cannot move: {reason}", "Nothing was changed.")
    return behind
