"""`max_owner_hourly_cost`: what all of one owner's clusters may cost together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..base.errors import FleetError, combined, invalid, listed, printable
from ..driver import Driver, Order
from ..model import marks
from ..model.cluster import Unit, live
from . import sightings
from .all_clouds import read_all_clouds
from .listing import by_cluster
from .offers import offer_selection
from .plan import Plan
from .run import Run

OPTION = "max_owner_hourly_cost"
UNUSED_CLOUD = "If you do not use that cloud, list those that you do in clouds and budget_clouds."


@dataclass(frozen=True)
class Share:
    """One cluster's part of the bill."""

    cluster: str
    cloud: str
    cost: float | None
    is_anybodys: bool

    def __str__(self) -> str:
        note = ", where no owner is stored" if self.is_anybodys else ""
        return f"{self.cluster} on {self.cloud} ({_dollars(self.cost)}{note})"


def within_budget(run: Run, choice: offer_selection.Choice) -> offer_selection.Choice:
    """For a new cluster: without the offers that would exceed it."""
    limit, owner = run.request.max_owner_hourly_cost, run.request.owner or run.request.default_owner
    if limit is None or not choice.candidates:
        return choice
    others = _other_clusters(run, owner)
    costs = [_times(one.offer.hourly_cost, one.count) for one in choice.candidates]
    fitting = [one for one, cost in zip(choice.candidates, costs, strict=True) if _fits(limit, cost, others)]
    if not fitting:
        raise _refusal(run, owner, min((cost for cost in costs if cost is not None), default=None), others)
    return replace(choice, candidates=fitting)


def check_growth(run: Run, driver: Driver, plan: Plan, order: Order | None) -> None:
    """For a cluster that exists. A run that starts no node costs nothing more, and so is never refused."""
    request = run.request
    if request.max_owner_hourly_cost is None or not (order or plan.start):
        return
    units = live(run.last_seen[driver.name])
    stored = next((unit.owner for unit in units if unit.owner), None)
    owner = request.owner or (stored if driver.capabilities.labels else request.default_owner)
    costs = [_hourly_cost(unit) for unit in plan.keep if unit not in plan.start]
    if plan.start:
        price = offer_selection.price_like(driver, request, plan.start[0])
        costs.append(_times(price, sum(len(unit.hosts) for unit in plan.start)))
    if order:
        costs.append(_times(order.offer.hourly_cost, len(order.ranks)))
    others = _other_clusters(run, owner)
    if not _fits(request.max_owner_hourly_cost, _total(costs), others):
        raise _refusal(run, owner, _total(costs), others)


def _other_clusters(run: Run, owner: str | None) -> list[Share]:
    def is_counted(driver: Driver, units: list[Unit]) -> bool:
        stored = [unit.owner for unit in units if unit.owner]
        is_owned = any(marks.is_owner(one, owner) for one in stored) if owner else not stored
        return is_owned or not driver.capabilities.labels

    drivers = run.budget_drivers()
    for driver in drivers:
        driver.is_excusable = None
    found = read_all_clouds(drivers, lambda driver: live(sightings.look(driver, None)))
    if found.errors:
        cause = combined(found.errors)
        raise FleetError(cause.kind, f"{OPTION} cannot be checked, so nothing was rented: {cause}", UNUSED_CLOUD)
    return [
        Share(name, driver.name, _total(map(_hourly_cost, units)), not driver.capabilities.labels)
        for driver, listed in found.answers.items()
        for name, units in sorted(by_cluster(listed).items())
        if name != run.request.name and is_counted(driver, units)
    ]


def _hourly_cost(unit: Unit) -> float | None:
    return 0 if unit.bills_for_disks_alone else unit.hourly_cost


def _times(price: float | None, nodes: int) -> float | None:
    return None if price is None else price * nodes


def _total(costs: Iterable[float | None]) -> float | None:
    listed = list(costs)
    return None if None in listed else round(sum(filter(None, listed)), 4)


def _fits(limit: float, cost: float | None, others: Sequence[Share]) -> bool:
    total = _total([cost, *(one.cost for one in others)])
    return total is not None and total <= limit


def _dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:.2f}/h"


def _refusal(run: Run, owner: str | None, cost: float | None, others: Sequence[Share]) -> FleetError:
    total, limit = _total([cost, *(one.cost for one in others)]), _dollars(run.request.max_owner_hourly_cost)
    whose = f"the clusters of {printable(owner)}" if owner else "the clusters without an owner"
    verdict = "have no known total, and so may be" if total is None else f"would cost {_dollars(total)},"
    shares = [f"{run.request.name} as asked for ({_dollars(cost)})", *map(str, others)]
    next_step = "Nothing was changed. Delete a cluster, ask for less, or raise the limit."
    if total is None:
        next_step = "Nothing was changed. The limit works only with clusters whose prices are known."
    return invalid(listed(f"{whose} {verdict} over {OPTION} {limit}:", shares), next_step)
