"""What can be rented: each type in each zone, with what a launch there would stand on. AWS tells no stock."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from ...base.errors import FleetError, Kind, printable
from ...base.parallel import call_all, map_keeping_errors
from ...http.replies import Row
from ...model.cluster import Offer, Place
from ...model.gpu_names import NEED_PROPRIETARY_DRIVER
from ...spec import settings
from ...spec.request import Request
from . import catalogue, disks, images, prices, reservations, security_group, subnets, tags
from .api_errors import CLOUD
from .catalogue import InstanceType
from .client import READS_AT_ONCE, Client
from .reservations import Reservation

T = TypeVar("T")

PRICES_AT_ONCE = 10


@dataclass(frozen=True)
class Region:
    name: str
    types: list[tuple[InstanceType, str]]
    subnets: dict[str, subnets.Subnet]
    reservations: list[Reservation]
    image: images.BootImage | None
    disks: list[Row]


@dataclass(frozen=True)
class Basis:
    """What a launch of one offer needs."""

    kind: InstanceType
    subnet: subnets.Subnet | None
    reservation: Reservation | None  # A named one.
    image: images.BootImage | None  # A named one.
    obstacle: str | None


def basis_of(offer: Offer) -> Basis:
    basis: Basis = offer.details["basis"]
    return basis


def named(option: str, params: Mapping[str, Any], request: Request) -> list[str]:
    """New nodes of a cluster go where the others are."""
    inherited = request.inherited.get(option)
    return [inherited] if inherited else [word.lower() for word in settings.listed(params, option)]


class Market:
    def __init__(
        self, client: Client, request: Request, warnings: list[str], cluster_of: Callable[[str], str | None]
    ) -> None:
        self._client, self._request, self._warnings, self._cluster_of = client, request, warnings, cluster_of
        self._subnets = named("aws_subnet", client.params, request)
        self._reserved = named("aws_capacity_reservation", client.params, request)
        self._image = None if request.image in images.ALIASES else request.image

    def offers(self) -> list[Offer]:
        if reason := tags.unsupported_reason(self._request) or security_group.unsupported_reason(self._request):
            raise FleetError(Kind.UNSUPPORTED, reason, "Change that, or use another cloud.", cloud=CLOUD)
        self._regions = self._read_regions()
        if self._image and not any(region.image for region in self._regions):
            next_step = f"Give an image's id, the name of one of your own, or one of {', '.join(images.ALIASES)}."
            raise FleetError(Kind.INVALID, f"there is no image {printable(self._image)}", next_step, cloud=CLOUD)
        self._disks = [row for region in self._regions for row in region.disks]
        return self._priced([offer for region in self._regions for offer in self._offers_in(region)])

    def _read_regions(self) -> list[Region]:
        places = [replace(place, zone=None) for place in self._request.places if place.is_on(CLOUD)]
        names = self._client.regions()
        names = [name for name in names if any(place.contains(Place(CLOUD, name)) for place in places)] or names
        results = map_keeping_errors(self._read_region, names, READS_AT_ONCE)
        errors = [one for one in results if isinstance(one, FleetError)]
        # A disk with the user's data may lie in the region that cannot be read.
        if errors and (len(errors) == len(results) or disks.on_network(self._request.volumes)):
            raise errors[0]
        self._warnings += [f"aws: a region's offers are left out: {error.problem}." for error in errors]
        return [one for one in results if isinstance(one, Region)]

    def _read_region(self, name: str) -> Region:
        client, request, held = self._client, self._request, partial(reservations.read, self._client, name)
        found = call_all(
            lambda: catalogue.in_zones(client, name, request.instance_type),
            lambda: subnets.by_zone(client, name, self._subnets),
            lambda: held() if self._reserved else self._without_fail("reservations", held) or [],
            lambda: images.named(client, name, self._image) if self._image else None,
            lambda: disks.look_up(client, name, request.volumes),
        )
        return Region(name, *found)

    def _without_fail(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except FleetError as error:
            if not any(warning.startswith(f"aws: {what}") for warning in self._warnings):
                self._warnings.append(f"aws: {what} are unknown: {error.problem}.")
            return None

    def _offers_in(self, region: Region) -> list[Offer]:
        offers = []
        for kind, zone in region.types:
            name, subnet = kind.hardware.instance_type, region.subnets.get(zone)
            held = [
                one for one in region.reservations if (one.instance_type, one.zone, one.state) == (name, zone, "active")
            ]
            chosen = max((one for one in held if one.id in self._reserved), key=lambda one: one.free, default=None)
            basis = Basis(kind, subnet, chosen, region.image, None)
            is_wanted = not replace(self._request, spot=None).hardware_mismatch(kind.hardware)
            offer = Offer(
                Place(CLOUD, region.name, zone, (subnet.zone_id,) if subnet and subnet.zone_id else ()),
                kind.hardware,
                None,
                details={"basis": replace(basis, obstacle=self._obstacle(basis, zone) if is_wanted else None)},
                pool=name,
                old_python=region.image.old_python if region.image else None,
            )
            if self._request.spot and "spot" in kind.markets:
                offers.append(replace(offer, hardware=replace(kind.hardware, spot=True)))
            elif chosen:
                offers.append(replace(offer, available=0, reserved=chosen.free))
            elif "on-demand" in kind.markets:
                offers.append(
                    replace(offer, reserved=sum(one.free for one in held if one.is_open and not one.is_block))
                )
        return offers

    def _obstacle(self, basis: Basis, zone: str) -> str | None:
        request, kind, hardware = self._request, basis.kind, basis.kind.hardware
        if self._reserved and request.spot:
            return "spot nodes cannot use aws_capacity_reservation"
        if self._reserved and not basis.reservation:
            return reservations.why_none_fits(
                self._reserved, [one for region in self._regions for one in region.reservations]
            )
        if not basis.subnet:
            return (
                "no subnet in aws_subnet is in a zone that has such nodes"
                if self._subnets
                else "there is no default subnet where such nodes are, so name one in aws_subnet"
            )
        if request.network_tier == "best" and not kind.efa_cards:
            return f"network_tier best needs EFA, which {hardware.instance_type} lacks"
        if self._image and not (basis.image and basis.image.is_arm == hardware.is_arm):
            return f"the image {printable(self._image)} is for another region or processor"
        has_usual_driver = kind.has_nvidia_gpus and hardware.gpu_count >= 1
        if (
            hardware.gpu
            and not request.image
            and (not has_usual_driver or hardware.gpu.model in NEED_PROPRIETARY_DRIVER)
        ):
            return f"the default image has no driver for {hardware.instance_type}, so name an image that has"
        if request.disk_size and request.disk_size.value > disks.MAX_GIB:
            return f"disk_size: a disk has at most {disks.MAX_GIB} GiB"
        return disks.unsupported_reason(request, kind, zone, self._disks, self._cluster_of)

    def _priced(self, offers: Sequence[Offer]) -> list[Offer]:
        """Each type takes a request, so only those that could be chosen get their price."""
        request = self._request
        is_plain = request.name and not (request.accelerators or request.instance_type)
        wanted = [
            one for one in offers if not request.hardware_mismatch(one.hardware) and not (is_plain and one.hardware.gpu)
        ]
        types = sorted({one.hardware.instance_type for one in wanted})

        def of_region(region: str) -> dict[tuple[str, str], float]:
            return self._without_fail("spot prices", partial(prices.spot, self._client, region, types)) or {}

        def of_type(name: str) -> dict[tuple[str, str], float]:
            found = self._without_fail("prices", partial(prices.on_demand, self._client, name)) or {}
            return {(name, region): price for region, price in found.items()}

        if request.spot:
            tables = map_keeping_errors(of_region, sorted({str(one.place.region) for one in wanted}), READS_AT_ONCE)
        else:
            tables = map_keeping_errors(of_type, types, PRICES_AT_ONCE)
        known = {key: price for table in tables if isinstance(table, dict) for key, price in table.items()}
        return [
            replace(
                one,
                hourly_cost=known.get(
                    (one.hardware.instance_type, str(one.place.zone if one.hardware.spot else one.place.region))
                ),
            )
            for one in offers
        ]
