"""Reading what exists and what is on offer. Each function returns what a module or the inventory shows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..base.values import Json
from ..driver import Driver
from ..model import skypilot
from ..model.cluster import Resource, Unit
from ..spec.request import Request
from . import sightings, view
from .all_clouds import account_of, read_all_clouds
from .offers import offer_selection


def by_cluster(units: Iterable[Unit]) -> dict[str, list[Unit]]:
    clusters: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        clusters[unit.mark.cluster].append(unit)
    return dict(clusters)


def list_clusters(
    drivers: Sequence[Driver], name: str | None, *, with_accounts: bool = True, include_skypilot: bool = False
) -> list[Json]:
    def read(driver: Driver) -> list[Json]:
        ours = by_cluster(sightings.look(driver, name))
        theirs = by_cluster(skypilot.ranked(driver.skypilot_units())) if include_skypilot else {}
        account = account_of(driver) if (ours or theirs) and with_accounts else None
        return [view.cluster(cluster, units, driver, account) for cluster, units in ours.items()] + [
            view.cluster(cluster, units, driver, account) | {"managed_by": "skypilot", "mark_format": None}
            for cluster, units in theirs.items()
            if name in (None, cluster)
        ]

    clusters = [cluster for found in read_all_clouds(drivers, read).complete().values() for cluster in found]
    return sorted(clusters, key=lambda cluster: (cluster["name"], cluster["cloud"]))


def describe(drivers: Sequence[Driver], name: str | None, *, include_skypilot: bool = False) -> Json:
    def read_resources(driver: Driver) -> list[Resource]:
        return [*driver.groups(name), *driver.resources(name)]

    clusters = list_clusters(drivers, name, include_skypilot=include_skypilot)
    resources = [one for found in read_all_clouds(drivers, read_resources).complete().values() for one in found]
    alive = {(cluster["cloud"], cluster["name"]) for cluster in clusters if cluster["managed_by"] == "gpufleet"}
    leftovers = [one for one in resources if one.is_waiting or (one.place.cloud, one.mark.cluster) not in alive]
    return {"changed": False, "clusters": clusters, "leftovers": list(map(view.leftover, leftovers))}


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
