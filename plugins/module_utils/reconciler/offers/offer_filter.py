"""Which of one cloud's offers fit a request, or the reason why none does. Pure."""

from __future__ import annotations

from collections.abc import Iterable

from ...base.errors import FleetError, Kind
from ...driver import Capabilities, Driver
from ...model.cluster import Offer
from ...model.gpus import Gpu
from ...spec.request import Request

MAX_NAMES_SHOWN = 12
MAX_REASONS_SHOWN = 3
STOPPABLE = "stoppable, which autostop and node_idle_action=stop need"


class ContradictionError(FleetError):
    """The request's options exclude each other, so no cloud could honour it."""


def unsupported_option(driver: Driver, request: Request) -> FleetError | None:
    if unmet := _unmet_options(driver.capabilities, request):
        problem = f"it cannot honour {', '.join(unmet)}"
        reasons = [driver.capabilities.why_not[option] for option in unmet if option in driver.capabilities.why_not]
        problem += f" ({'; '.join(reasons)})" if reasons else ""
        return FleetError(Kind.UNSUPPORTED, problem, "Change that, or use another cloud.", cloud=driver.name)
    return None


def _unmet_options(can: Capabilities, request: Request) -> list[str]:
    has_too_many_keys = can.max_ssh_keys and len(request.ssh_public_keys) > can.max_ssh_keys
    needs = {
        "spot": request.spot and not can.spot,
        STOPPABLE: request.stoppable and not can.stop,
        "image": request.image and not can.images,
        "disk_size": request.disk_size and not can.disk_size,
        f"disk_tier {request.disk_tier}": request.exact_disk_tier and request.disk_tier not in can.disk_tiers,
        "network_tier best": request.network_tier == "best" and not can.fast_network,
        "volumes": request.volumes and not can.volumes,
        "labels": request.labels and not can.labels,
        "owner": request.owner and not can.labels,
        f"more than {can.max_ssh_keys} of ssh_public_keys": has_too_many_keys,
        f"a name of over {can.max_name_length} characters": len(request.name) > can.max_name_length,
    }
    return [option for option, is_unmet in needs.items() if is_unmet]


def nearby(cloud: str, request: Request, offers: list[Offer]) -> list[Offer]:
    """The offers in the places asked for. Spot nodes come only on request."""
    places = [place for place in request.places if place.is_on(cloud)]
    found = [offer for offer in offers if not places or any(place.contains(offer.place) for place in places)]
    if not found:
        asked = _some(map(str, places)) if places else cloud
        regions = _some(map(_region, offers))
        raise FleetError(Kind.CAPACITY, f"nothing is on offer in {asked}; it has {regions}", cloud=cloud)
    return [offer for offer in found if request.spot or not offer.hardware.spot]


def matching_offers(driver: Driver, request: Request, offers: list[Offer]) -> list[Offer]:
    """Narrows the offers option by option, and raises with the option that left none."""

    def ruled_out(kind: Kind, reason: str) -> FleetError:
        return FleetError(kind, reason, cloud=driver.name)

    matching = [offer for offer in offers if not request.hardware_mismatch(offer.hardware)]
    if request.name and not (request.accelerators or request.instance_type):
        # A launch that names no hardware must not get GPUs, or a processor that its programs may not run on.
        if all(offer.hardware.gpu for offer in offers):
            raise ruled_out(Kind.INVALID, "it rents GPU nodes only, so say which with accelerators, such as H100:8")
        matching = [offer for offer in matching if not (offer.hardware.gpu or offer.hardware.is_arm)]
    if not matching:
        error = _no_such_hardware(driver.name, request, offers)
        is_lacking = not any(one.is_model_of(gpu) for one in request.accelerators for gpu in _gpus(offers))
        if request.accelerators and is_lacking and (hidden := driver.why_not_listed(request, offers)):
            raise FleetError(hidden.kind, f"{error.problem}; {hidden.problem}", hidden.next_step, cloud=driver.name)
        raise error
    sized = [offer for offer in matching if offer.unit_size in (None, request.node_count(offer))]
    if not sized:
        sizes = ", ".join(map(str, sorted({offer.unit_size or 0 for offer in matching})))
        reason = f"a cluster is one rental there, and the matching ones have {sizes} node(s), not {request.count or 1}"
        raise ruled_out(Kind.UNSUPPORTED, reason)
    able = [offer for offer in sized if not unsupported_reason(driver, request, offer)]
    if not able:
        reasons = dict.fromkeys(
            str(unsupported_reason(driver, request, offer)) for offer in sorted(sized, key=by_price)
        )
        raise ruled_out(Kind.UNSUPPORTED, "; ".join(list(reasons)[:MAX_REASONS_SHOWN]))
    stocked = [offer for offer in able if _is_worth_trying(request, offer)]
    if not stocked:
        most = max((offer.available or 0) + offer.reserved for offer in able)
        raise ruled_out(Kind.CAPACITY, f"it has at most {most} such node(s) in stock in one place")
    affordable = [offer for offer in stocked if not over_budget(request, offer)]
    if not affordable:
        raise ruled_out(Kind.CAPACITY, str(over_budget(request, min(stocked, key=by_price))))
    return affordable


def unsupported_reason(driver: Driver, request: Request, offer: Offer) -> str | None:
    if request.stoppable and (reason := driver.why_no_stop(offer)):
        return f"it cannot honour {STOPPABLE}: {reason}"
    if request.check_python and offer.old_python:
        return f"the image has Python {offer.old_python}, and the roles need 3.9 or later, so name a newer image"
    return driver.unsupported_reason(request, offer)


def _is_worth_trying(request: Request, offer: Offer) -> bool:
    """A refused launch is free, so only a listing takes a doubtful report at its word."""
    return has_stock(offer, request.node_count(offer)) or (bool(request.name) and not offer.is_stock_certain)


def has_stock(offer: Offer, nodes: int) -> bool:
    return offer.available is None or offer.available + offer.reserved >= nodes


def over_budget(request: Request, offer: Offer) -> str | None:
    if request.max_hourly_cost is None:
        return None
    if offer.hourly_cost is None:
        return "its price is unknown and max_hourly_cost is set"
    total = offer.hourly_cost * request.node_count(offer)
    if request.exceeds_ceiling(total):
        return f"the cluster would cost ${total:.2f}/h, over max_hourly_cost ${request.max_hourly_cost:.2f}"
    return None


def by_price(offer: Offer) -> tuple[bool, float, str, str]:
    price = offer.place_rank if offer.hourly_cost is None else offer.hourly_cost
    return offer.hourly_cost is None, price, str(offer.place), offer.hardware.instance_type


def _no_such_hardware(cloud: str, request: Request, offers: list[Offer]) -> FleetError:
    def ruled_out(kind: Kind, reason: str) -> FleetError:
        return FleetError(kind, reason, cloud=cloud)

    if request.spot:
        offers = [offer for offer in offers if offer.hardware.spot] or offers
    unmet = {request.hardware_mismatch(offer.hardware) or "" for offer in offers}
    if request.instance_type:
        types = {offer.hardware.instance_type for offer in offers}
        if request.instance_type.lower() not in map(str.lower, types):
            return ruled_out(Kind.CAPACITY, f"{request.instance_type} is not on offer; it has {_some(types)}")
    if any(requirement.startswith("spot") for requirement in unmet):
        return ruled_out(Kind.CAPACITY, "the matching nodes are not on offer as spot")
    for option in ("memory", "cpus"):
        if any(requirement.startswith(option) for requirement in unmet):
            if all(getattr(offer.hardware, option) is None for offer in offers):
                return ruled_out(Kind.UNSUPPORTED, f"it does not show a node's {option} before renting it")
            return ruled_out(Kind.CAPACITY, f"no matching offer has {option} {getattr(request, option)}")
    if not request.accelerators:
        return ruled_out(Kind.CAPACITY, "no x86 node without GPUs is on offer in that size")
    asked = f"accelerators {' or '.join(map(str, request.accelerators))}"
    if request.instance_type:
        problem = f"instance_type {request.instance_type} contradicts {asked}"
        return ContradictionError(Kind.INVALID, problem, "Leave one of them out.", cloud=cloud)
    gpus = [(offer.hardware.gpu, offer.hardware.gpu_count) for offer in offers if offer.hardware.gpu]
    close = {f"{gpu}:{count:g}" for gpu, count in gpus if any(one.is_model_of(gpu) for one in request.accelerators)}
    wanted = "spot offer" if request.spot else "offer"
    return ruled_out(Kind.CAPACITY, f"no {wanted} has {asked}; it has {_some(close or {str(gpu) for gpu, __ in gpus})}")


def _gpus(offers: list[Offer]) -> set[Gpu]:
    return {offer.hardware.gpu for offer in offers if offer.hardware.gpu}


def _region(offer: Offer) -> str:
    return "/".join(filter(None, (offer.place.cloud, offer.place.region)))


def _some(names: Iterable[str]) -> str:
    distinct = sorted(set(names))
    return (", ".join(distinct[:MAX_NAMES_SHOWN]) or "nothing") + (", ..." if distinct[MAX_NAMES_SHOWN:] else "")
