"""Which offers fit a request, cheapest first, and why the other clouds do not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..driver import Driver
from ..errors import FleetError, Kind
from ..model import Offer, Unit
from ..request import Request
from .survey import survey

MAX_ALTERNATIVES_SHOWN = 12


@dataclass(frozen=True)
class Choice:
    candidates: list[tuple[Driver, Offer]]
    ruled_out: list[FleetError]  # One for each cloud without a candidate.


def unsupported_option(driver: Driver, request: Request) -> FleetError | None:
    can = driver.capabilities
    needs = {
        "spot": request.spot and not can.spot,
        "image": request.image and not can.images,
        "disk_size": request.disk_size and not can.disk_size,
        f"disk_tier {request.disk_tier}": request.disk_tier and request.disk_tier not in can.disk_tiers,
        "network_tier best": request.network_tier == "best" and not can.fast_network,
        "volumes": request.volumes and not can.volumes,
        "labels": request.labels and not can.labels,
        "owner": request.owner and not can.labels,
        f"more than {can.max_ssh_keys} of ssh_public_keys": len(request.ssh_public_keys)
        > (can.max_ssh_keys or 1 << 20),
        f"a name of over {can.max_name_length} characters": len(request.name) > can.max_name_length,
    }
    if unmet := [option for option, is_unmet in needs.items() if is_unmet]:
        problem = f"it cannot honour {', '.join(unmet)}"
        return FleetError(Kind.UNSUPPORTED, problem, "Change that, or use another cloud.", cloud=driver.name)
    return None


def choose(drivers: Sequence[Driver], request: Request, count: int | None) -> Choice:
    """With no `count`, offers of any size fit."""
    found = survey(drivers, lambda driver: _fitting(driver, request, count))
    candidates = [(driver, offer) for driver, offers in found.answers.items() for offer in offers]
    return Choice(sorted(candidates, key=lambda candidate: _by_price(candidate[1])), found.errors)


def offer_like(driver: Driver, request: Request, model: Unit, count: int) -> Offer:
    """The offer for more of the same, in the same place: an existing cluster never moves."""
    instance_type = model.hardware.instance_type if model.hardware else None
    for offer in sorted(driver.offers(request), key=_by_price):
        is_alike = offer.place == model.place and offer.hardware.instance_type == instance_type
        if (
            is_alike
            and offer.unit_size in (None, count)
            and model.hardware
            and offer.hardware.spot == model.hardware.spot
        ):
            if reason := driver.objection(request, offer):
                raise FleetError(Kind.UNSUPPORTED, f"could not add nodes: {reason}", cloud=driver.name)
            if reason := _too_dear(request, offer, count):
                raise FleetError(Kind.INVALID, f"could not add nodes: {reason}", "Raise it.", cloud=driver.name)
            return offer
    problem = f"could not add nodes: {model.place} has no {instance_type} on offer, and a cluster is never split"
    raise FleetError(Kind.CAPACITY, problem, "Try later, or remove the cluster and start anew.", cloud=driver.name)


def _by_price(offer: Offer) -> tuple[bool, float, str, str]:
    return offer.hourly_cost is None, offer.hourly_cost or 0, str(offer.place), offer.hardware.instance_type


def _fitting(driver: Driver, request: Request, count: int | None) -> list[Offer]:
    """Narrows the cloud's offers wish by wish, and raises with the wish that left none."""

    def ruled_out(kind: Kind, reason: str) -> FleetError:
        return FleetError(kind, reason, cloud=driver.name)

    places = [place for place in request.places if place.cloud == driver.name]
    if request.places and not places:
        raise ruled_out(Kind.INVALID, "it is not in infra")
    if error := unsupported_option(driver, request):
        raise error
    everything = driver.offers(request)
    nearby = [offer for offer in everything if not places or any(place.contains(offer.place) for place in places)]
    if not nearby:
        regions = _some({str(offer.place) for offer in everything})
        raise ruled_out(Kind.CAPACITY, f"nothing is on offer in {_some(set(map(str, places)))}; it has {regions}")
    offers = [offer for offer in nearby if not request.hardware_mismatch(offer.hardware)]
    if not offers:
        raise ruled_out(*_hardware_reason(request, nearby))
    # A launch that names no hardware must not get GPUs by accident.
    if request.name and not (request.accelerators or request.instance_type):
        offers = [offer for offer in offers if not offer.hardware.gpu]
        if not offers:
            raise ruled_out(Kind.INVALID, "it rents GPU nodes only, so say which with accelerators, such as H100:8")
    sized = [offer for offer in offers if count is None or offer.unit_size in (None, count)]
    if not sized:
        sizes = ", ".join(map(str, sorted({offer.unit_size or 0 for offer in offers})))
        raise ruled_out(
            Kind.UNSUPPORTED, f"a cluster is one rental there, and the matching ones have {sizes} node(s), not {count}"
        )
    able = [offer for offer in sized if not driver.objection(request, offer)]
    if not able:
        raise ruled_out(Kind.UNSUPPORTED, str(driver.objection(request, sized[0])))
    affordable = [offer for offer in able if not _too_dear(request, offer, count)]
    if not affordable:
        raise ruled_out(Kind.CAPACITY, str(_too_dear(request, min(able, key=_by_price), count)))
    return affordable


def _hardware_reason(request: Request, offers: list[Offer]) -> tuple[Kind, str]:
    unmet = {request.hardware_mismatch(offer.hardware) or "" for offer in offers}
    for option in ("cpus", "memory"):
        if any(wish.startswith(option) for wish in unmet):
            if all(getattr(offer.hardware, option) is None for offer in offers):
                return Kind.UNSUPPORTED, f"it does not show a node's {option} before renting it"
            return Kind.CAPACITY, f"no matching offer has {option} {getattr(request, option)}"
    if request.instance_type:
        types = {offer.hardware.instance_type for offer in offers}
        if request.instance_type.lower() not in map(str.lower, types):
            return Kind.CAPACITY, f"{request.instance_type} is not on offer; it has {_some(types)}"
        return Kind.INVALID, f"{request.instance_type} contradicts {max(unmet, key=lambda wish: wish[0] != 'i')}"
    gpus = [(offer.hardware.gpu, offer.hardware.gpu_count) for offer in offers if offer.hardware.gpu]
    close = {f"{gpu}:{count:g}" for gpu, count in gpus if any(one.is_model_of(gpu) for one in request.accelerators)}
    return Kind.CAPACITY, f"no offer has {max(unmet)}; it has {_some(close or {str(gpu) for gpu, _ in gpus})}"


def _too_dear(request: Request, offer: Offer, count: int | None) -> str | None:
    if request.max_hourly_cost is None:
        return None
    if offer.hourly_cost is None:
        return "its price is unknown and max_hourly_cost is set"
    total = offer.hourly_cost * (count or offer.unit_size or 1)
    if request.exceeds_ceiling(total):
        return f"the cluster would cost ${total:.2f}/h, over max_hourly_cost ${request.max_hourly_cost:.2f}"
    return None


def _some(names: set[str]) -> str:
    shown = ", ".join(sorted(names)[:MAX_ALTERNATIVES_SHOWN]) or "nothing"
    return shown + (", ..." if len(names) > MAX_ALTERNATIVES_SHOWN else "")
