"""Reading what exists and what is on offer. Each function returns what a module or the inventory shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ..base import values
from ..base.errors import FleetError
from ..base.parallel import map_or_raise
from ..base.values import Json
from ..driver import Driver
from ..model import marks, skypilot
from ..model.cluster import Resource, State, Unit
from ..spec.request import Request
from ..spec.selection import Selection
from . import launch_notes, sightings, view
from .all_clouds import account_of, read_all_clouds
from .offers import offer_selection


def by_cluster(units: Iterable[Unit]) -> dict[str, list[Unit]]:
    clusters: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        clusters[unit.mark.cluster].append(unit)
    return dict(clusters)


def list_clusters(
    drivers: Sequence[Driver],
    name: str | None,
    *,
    with_accounts: bool = True,
    include_skypilot: bool = False,
    details: Callable[[Driver, list[Unit]], Json] | None = None,
) -> list[Json]:
    """`details` adds to each of our own clusters, and may send requests."""

    def read(driver: Driver) -> list[Json]:
        ours = by_cluster(sightings.look(driver, name))
        theirs = by_cluster(skypilot.ranked(driver.skypilot_units())) if include_skypilot else {}
        account = account_of(driver) if (ours or theirs) and with_accounts else None
        found = [view.cluster(cluster, units, driver, account) for cluster, units in ours.items()]
        if details:
            found = [
                one | more
                for one, more in zip(found, map_or_raise(partial(details, driver), ours.values()), strict=True)
            ]
        return found + [
            view.cluster(cluster, units, driver, account) | {"managed_by": "skypilot", "mark_format": None}
            for cluster, units in theirs.items()
            if name in (None, cluster)
        ]

    clusters = [cluster for found in read_all_clouds(drivers, read).complete().values() for cluster in found]
    return sorted(clusters, key=lambda cluster: (cluster["name"], cluster["cloud"]))


def describe(
    drivers: Sequence[Driver],
    name: str | None,
    now: float,
    *,
    include_skypilot: bool = False,
    include_ports: bool = False,
    selection: Selection | None = None,
) -> Json:
    def read_resources(driver: Driver) -> list[Resource]:
        return [*driver.groups(name), *driver.resources(name)]

    def details(driver: Driver, units: list[Unit]) -> Json:
        return {"spent": _spent(units, now)} | ({"ports": _ports(driver, units)} if include_ports else {})

    clusters = list_clusters(drivers, name, include_skypilot=include_skypilot, details=details)
    by_driver = read_all_clouds(drivers, read_resources).complete()
    resources = [one for found in by_driver.values() for one in found]
    alive = {(cluster["cloud"], cluster["name"]) for cluster in clusters if cluster["managed_by"] == "gpufleet"}
    for driver, found in by_driver.items():
        there = {cluster for cloud, cluster in alive if cloud == driver.name} | {one.mark.cluster for one in found}
        launch_notes.settle(driver, name, there, now)
    leftovers = [one for one in resources if one.is_waiting or (one.place.cloud, one.mark.cluster) not in alive]
    unknown = {"spent": None} | ({"ports": None} if include_ports else {})
    chosen = [unknown | cluster for cluster in clusters if not selection or selection.includes(cluster)]
    return {"changed": False, "clusters": chosen, "leftovers": list(map(view.leftover, leftovers))}


def _spent(units: list[Unit], now: float) -> float | None:
    """No listing tells how long a stopped node has run."""
    if any(unit.hourly_cost is None or unit.state in (State.STOPPED, State.STOPPING) for unit in units):
        return None
    seconds = (max(0, now - marks.launched_at(unit.mark.launch_id)) for unit in units)
    return round(sum((unit.hourly_cost or 0) * age for unit, age in zip(units, seconds, strict=True)) / 3600, 2)


def _ports(driver: Driver, units: list[Unit]) -> list[str] | None:
    """For display, so rules that cannot be read must not hide the cluster."""
    model = next((unit for unit in units if unit.details and unit.place.region), units[0])
    try:
        found = driver.open_ports(model) if model.place.region else None
    except FleetError as error:
        driver.warnings.append(f"The open ports of {model.mark.cluster} are unknown: {error}")
        return None
    return None if found is None else list(map(str, values.ports(list(map(str, found)))))


def list_offers(drivers: Sequence[Driver], request: Request, limit: int = 0) -> Json:
    choice = offer_selection.choose(drivers, request)
    offers = []
    # What a launch would pass over comes last, so that the first offer is the one that it takes.
    for candidate in sorted(choice.candidates, key=lambda one: one.is_passed_over)[: limit or None]:
        price = candidate.offer.hourly_cost
        total = None if price is None else round(price * candidate.count, 4)
        offers.append(view.offer(candidate.offer) | {"count": candidate.count, "cluster_hourly_cost": total})
    return {
        "changed": False,
        "offers": offers,
        "total": len(choice.candidates),
        "near_misses": choice.near_misses,
        "ruled_out": view.ruled_out(choice.ruled_out),
    }
