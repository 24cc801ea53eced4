"""The offers of all clouds that fit a request, in the order in which to try them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...base.errors import FleetError, Kind
from ...base.parallel import map_keeping_errors
from ...base.values import Amount
from ...driver import Driver
from ...model.cluster import Hardware, Offer, Unit
from ...model.gpus import Accelerator, is_known
from ...spec.request import Request
from . import near_misses, offer_filter

# For a launch that names no hardware: enough for Ray's head, and no shared cores.
SMALL_CPUS, SMALL_MEMORY = Amount(2, or_more=True), Amount(8, or_more=True)


@dataclass(frozen=True)
class Candidate:
    driver: Driver
    offer: Offer
    request: Request  # The alternative that the offer fits.

    @property
    def count(self) -> int:
        return self.request.node_count(self.offer)

    @property
    def is_passed_over(self) -> bool:
        """A launch that asks for vCPUs or memory alone takes neither GPUs nor Arm."""
        asked, hardware = self.request, self.offer.hardware
        is_by_size = (asked.cpus or asked.memory) and not (asked.accelerators or asked.instance_type)
        return bool(is_by_size and (hardware.gpu or hardware.is_arm))

    @property
    def preference(self) -> tuple[object, ...]:
        """Reserved nodes are paid for already. Then the whole cluster's price decides."""
        is_unpriced, price, *where = offer_filter.by_price(self.offer)
        is_short = not offer_filter.has_stock(self.offer, self.count)
        return is_short, -min(1, self.offer.reserved / self.count), is_unpriced, round(price * self.count, 4), *where


@dataclass(frozen=True)
class Choice:
    candidates: list[Candidate]
    ruled_out: list[FleetError]  # One for each cloud without a candidate.
    near_misses: list[str]  # Only when there is no candidate.
    is_unheard_of: bool = False  # Neither we nor any catalogue knows the GPUs that are asked for.


def choose(drivers: Sequence[Driver], request: Request) -> Choice:
    choices = [_choose_for(drivers, _with_default_size(variant)) for variant in request.variants]
    candidates = [candidate for choice in choices for candidate in choice.candidates]
    if not request.ordered:
        candidates.sort(key=lambda candidate: candidate.preference)
    ruled_out = [
        _one_reason([error for choice in choices for error in choice.ruled_out if error.cloud == driver.name])
        for driver in drivers
        if not any(candidate.driver is driver for candidate in candidates)
    ]
    suggestions = [] if candidates else [one for choice in choices for one in choice.near_misses]
    return Choice(candidates, ruled_out, list(dict.fromkeys(suggestions)), all(one.is_unheard_of for one in choices))


def _with_default_size(request: Request) -> Request:
    if not request.name or request.accelerators or request.instance_type or request.cpus or request.memory:
        return request
    return replace(request, cpus=SMALL_CPUS, memory=SMALL_MEMORY)


def _choose_for(drivers: Sequence[Driver], request: Request) -> Choice:
    seen: list[Offer] = []

    def asked_of(driver: Driver) -> Request:
        return replace(request, owner=request.owner or request.default_owner) if driver.capabilities.labels else request

    def read(driver: Driver) -> list[Offer]:
        if driver.excuse:
            raise driver.excuse
        if driver.is_only_remembered:
            raise FleetError(Kind.INVALID, "it is opt-in, and this run does not name it", cloud=driver.name)
        if request.places and not any(place.is_on(driver.name) for place in request.places):
            raise FleetError(Kind.INVALID, "it is not in infra", cloud=driver.name)
        if error := offer_filter.unsupported_option(driver, request):
            raise error
        try:
            offers = offer_filter.nearby(driver.name, request, driver.offers(request))
        except FleetError as error:
            error.cloud = driver.name
            raise
        seen.extend(offers)
        return offer_filter.matching_offers(driver, asked_of(driver), offers)

    results = list(zip(drivers, map_keeping_errors(read, drivers, len(drivers)), strict=True))
    errors = [result for __, result in results if isinstance(result, FleetError)]
    candidates = [
        Candidate(driver, offer, asked_of(driver)) for driver, one in results if isinstance(one, list) for offer in one
    ]
    if candidates:
        return Choice(sorted(candidates, key=lambda candidate: candidate.preference), errors, [])
    for error in errors:
        if isinstance(error, offer_filter.ContradictionError):
            raise error
    listed = {offer.hardware.gpu for offer in seen if offer.hardware.gpu}
    are_known = [is_known(one.gpu) or any(map(one.is_model_of, listed)) for one in request.accelerators]
    return Choice([], errors, near_misses.suggest(request.accelerators, seen), bool(are_known) and not any(are_known))


def _one_reason(errors: list[FleetError]) -> FleetError:
    problem = "; ".join(dict.fromkeys(error.problem for error in errors))
    # One alternative that only lacks stock is reason enough to try again.
    chief = next((error for error in errors if error.kind is Kind.CAPACITY), errors[0])
    return FleetError(chief.kind, problem, chief.next_step, cloud=chief.cloud)


def more_like(
    driver: Driver, request: Request, model: Unit, count: int, new_nodes: int, *, is_replacing: bool
) -> Candidate:
    """The offer for more of the same, in the same place: an existing cluster never moves.

    Where nodes are removed first, a refused launch is not free, so even a doubtful report of no stock is believed.
    """
    request = _like(driver, request, model, count)

    def refused(kind: Kind, reason: str, next_step: str = "") -> FleetError:
        return FleetError(kind, f"could not add nodes: {reason}", next_step, cloud=driver.name)

    alike = [
        offer
        for offer in _offers_like(driver, request, model)
        if offer.unit_size in (None, count)
        and (offer_filter.has_stock(offer, new_nodes) or not (offer.is_stock_certain or is_replacing))
    ]
    if not alike:
        reason = f"{model.place} has too few {request.instance_type} on offer, and a cluster is never split"
        raise refused(Kind.CAPACITY, reason, "Try later, or remove the cluster and start anew.")
    offer = alike[0]
    if unsupported_reason := offer_filter.unsupported_reason(driver, request, offer):
        raise refused(Kind.UNSUPPORTED, unsupported_reason)
    if excess := offer_filter.over_budget(request, offer):
        raise refused(Kind.INVALID, excess, "Raise it.")
    return Candidate(driver, offer, request)


def price_like(driver: Driver, request: Request, model: Unit) -> float | None:
    """Of one such node while it runs, which a stopped one does not tell."""
    offers = _offers_like(driver, _like(driver, request, model, len(model.hosts)), model) if model.hardware else []
    return offers[0].hourly_cost if offers else None


def _like(driver: Driver, request: Request, model: Unit, count: int) -> Request:
    hardware = model.hardware
    if hardware is None:
        raise AssertionError("the model has no hardware")
    return replace(
        driver.inherit(request, model),
        count=count,
        places=(model.place,),
        instance_type=hardware.instance_type,
        accelerators=(Accelerator(hardware.gpu, hardware.gpu_count),) if hardware.gpu else (),
        cpus=Amount(hardware.cpus, or_more=False) if hardware.cpus else None,
        memory=Amount(hardware.memory, or_more=False) if hardware.memory else None,
        spot=hardware.spot,
        owner=request.owner or (model.owner if driver.capabilities.labels else None),
    )


def _offers_like(driver: Driver, request: Request, model: Unit) -> list[Offer]:
    """The closest first: a flexible type comes in many sizes, and a catalogue may round what a node reports."""
    there = (offer for offer in driver.offers(request) if offer.place == model.place)
    alike = [offer for offer in there if model.hardware and _is_same_type(offer.hardware, model.hardware)]
    return sorted(alike, key=lambda one: (bool(request.hardware_mismatch(one.hardware)), offer_filter.by_price(one)))


def _is_same_type(one: Hardware, other: Hardware) -> bool:
    def identity(hardware: Hardware) -> tuple[object, ...]:
        return hardware.instance_type, hardware.gpu and hardware.gpu.model, hardware.gpu_count, hardware.spot

    return identity(one) == identity(other)
