"""What the tenancy can rent, with all that a launch needs looked up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, combined
from ...base.parallel import call_all, map_keeping_errors, map_or_raise
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Hardware, Offer, Place
from ...spec import settings
from ...spec.request import Request
from . import boot_disk, boot_images, rules, shapes, stock, tags
from .api_errors import CLOUD
from .boot_images import BootImage
from .client import Client, at, listed_option
from .prices import PriceList, read_prices


@dataclass(frozen=True)
class Terms:
    """An offer's details."""

    domain: str
    shape: Row
    size: Row | None  # Of a flexible shape.
    image: BootImage | None = None
    subnet: Row | None = None  # None stands for the shared one, which may have yet to be made.
    reservation: str | None = None
    obstacle: str | None = None


def terms_of(offer: Offer) -> Terms:
    terms: Terms = offer.details["terms"]
    return terms


def unsupported_reason(request: Request, offer: Offer) -> str | None:
    terms = terms_of(offer)
    if request.network_tier == "best" and not replies.number(terms.shape.get("rdmaPorts")):
        return "network_tier best needs a bare-metal shape with RDMA ports, which the matching offers lack"
    return (
        terms.obstacle
        or boot_disk.unsupported_reason(request, terms.image.size if terms.image else 0)
        or tags.unsupported_reason(tags.asked_for(request))
        or rules.unsupported_reason(rules.wanted_rules(request))
    )


class Catalogue:
    def __init__(
        self, client: Client, params: Mapping[str, Any], request: Request, warn: Callable[[str], None]
    ) -> None:
        self._client, self._request, self._warn = client, request, warn
        self._may_accept_terms = settings.switch(params, "oci_accept_marketplace_terms")
        self._checks_stock = settings.switch(params, "oci_check_stock", default=True)
        self._subnets = listed_option(params, "oci_subnet")
        self._reservations = listed_option(params, "oci_capacity_reservation")
        if inherited := request.inherited:
            self._subnets = [inherited["notes"].subnet] if inherited["notes"].subnet else self._subnets
            self._reservations = self._reservations or list(filter(None, [inherited["reservation"]]))

    def offers(self) -> list[Offer]:
        client = self._client
        subscribed = client.regions()
        regions = [region for region in subscribed if self._is_asked_for(Place(CLOUD, region))]
        if not regions:
            problem = f"no region that was asked for is subscribed to; the tenancy has {', '.join(subscribed)}"
            raise FleetError(Kind.INVALID, problem, "Subscribe to the region in the console.")
        client.compartment()
        read = partial(client.remember, "prices", lambda: read_prices(client.endpoints, self._warn))
        prices, domains = call_all(read, partial(map_keeping_errors, self._domains, regions))

        def in_region(entry: tuple[str, list[str] | FleetError]) -> list[Offer]:
            region, found = entry
            if isinstance(found, FleetError):
                raise found
            return self._in_region(region, found, prices)

        results = map_keeping_errors(in_region, zip(regions, domains, strict=True))
        errors = [result for result in results if isinstance(result, FleetError)]
        offers = [offer for result in results if not isinstance(result, FleetError) for offer in result]
        if errors and not offers:
            raise combined(errors)
        for error in errors:
            self._warn(f"A region's offers are left out: {error}")
        return offers

    def _is_asked_for(self, place: Place) -> bool:
        asked = [one if place.zone else replace(one, zone=None) for one in self._request.places]
        return not asked or any(one.contains(place) for one in asked)

    def _in_region(self, region: str, domains: list[str], prices: PriceList) -> list[Offer]:
        listed = map_or_raise(lambda domain: self._in_domain(region, domain, prices), domains)
        offers = [offer for some in listed for offer in some]
        wanted = {offer.hardware.instance_type: offer.hardware for offer in offers if self._is_wanted(offer.hardware)}
        if not wanted:
            return offers
        # The default image takes a request for each shape. A mere list needs none, and since every shape without GPUs
        # has one, that is looked up when the shape is tried.
        request = self._request
        machines = [one for one in wanted.values() if request.image or (request.name and one.gpu)]
        images, listed = call_all(
            partial(boot_images.look_up, self._client, region, request.image, machines),
            partial(map_or_raise, partial(self._with_stock, region), listed),
        )
        subnets = [row for one in self._subnets if (row := self._client.find(region, "the subnet", at("subnets", one)))]
        reserved = stock.read_reservations(self._client, region, self._reservations)
        return [self._reserve(self._complete(offer, images, subnets), reserved) for some in listed for offer in some]

    def _domains(self, region: str) -> list[str]:
        client = self._client

        def read() -> list[str]:
            query, path = {"compartmentId": client.principal.tenancy()}, "/availabilityDomains"
            rows = client.rows(region, "availability domains", path, query, key="name", service="identity")
            return [str(row["name"]) for row in rows]

        domains = client.remember(("domains", region), read)
        asked = [domain for domain in domains if self._is_asked_for(shapes.place_of(region, domain))]
        if not asked and any((place.region or "").lower() == region for place in self._request.places):
            zones = ", ".join(str(shapes.place_of(region, domain).zone) for domain in domains)
            raise FleetError(Kind.INVALID, f"{region} has no such zone; it has {zones}", cloud=CLOUD)
        return asked

    def _in_domain(self, region: str, domain: str, prices: PriceList) -> list[Offer]:
        client, offers = self._client, []
        query = {"compartmentId": client.compartment(), "availabilityDomain": domain}
        for shape in client.remember(
            ("shapes", domain), lambda: client.rows(region, "shapes", "/shapes", query, key="shape")
        ):
            name = str(shape["shape"])
            if shapes.is_old(name) and not (self._request.instance_type or self._reservations):
                continue
            pool = " ".join(shapes.limit_names(shape)) or name
            size = shapes.flexible_size(shape, self._request) if shapes.is_flexible(shape) else None
            # These come in a few fixed sizes only, which the list does not tell.
            if size and "DenseIO" in name:
                continue
            sized, details = {**shape, **(size or {})}, {"terms": Terms(domain, shape, size)}
            for spot in (False, True) if self._request.spot and prices.is_preemptible(name) else (False,):
                hardware, cost = shapes.hardware(name, sized, spot=spot), prices.hourly(name, sized, spot=spot)
                offers.append(Offer(shapes.place_of(region, domain), hardware, cost, details=details, pool=pool))
        return offers

    def _with_stock(self, region: str, offers: list[Offer]) -> list[Offer]:
        """They are those of one domain."""
        if not (offers and self._checks_stock) or self._reservations:
            return offers
        sizes = {one.hardware.instance_type: terms_of(one).size for one in offers if self._is_wanted(one.hardware)}
        free = stock.read_stock(self._client, region, terms_of(offers[0]).domain, sizes, self._warn)
        # Reports have been wrong both ways.
        return [replace(one, available=free.get(one.hardware.instance_type), is_stock_certain=False) for one in offers]

    def _is_wanted(self, hardware: Hardware) -> bool:
        """Whether the reconciler could choose it. Nothing is looked up for the rest."""
        request = self._request
        if request.instance_type:
            return request.instance_type.lower() == hardware.instance_type.lower()
        is_unasked = request.name and not request.accelerators and (hardware.gpu or hardware.is_arm)
        return not (is_unasked or request.hardware_mismatch(hardware))

    def _complete(self, offer: Offer, images: Mapping[str, BootImage | str], subnets: list[Row]) -> Offer:
        terms, image = terms_of(offer), images.get(offer.hardware.instance_type)
        subnet = next((row for row in subnets if row.get("availabilityDomain") in (None, terms.domain)), None)
        if isinstance(image, str):
            return _with(offer, obstacle=image)
        if image and image.unaccepted_listing and not self._may_accept_terms:
            problem = f"image {image.name} comes with terms of use: read them, then set oci_accept_marketplace_terms"
            return _with(offer, obstacle=problem)
        if self._subnets and not subnet:
            return _with(offer, obstacle=f"oci_subnet names no subnet that serves {offer.place}")
        return replace(_with(offer, image=image, subnet=subnet), old_python=image.old_python if image else None)

    def _reserve(self, offer: Offer, reserved: list[stock.Reserved]) -> Offer:
        terms = terms_of(offer)
        if not self._reservations or terms.obstacle:
            return offer
        fitting = [one for one in reserved if one.fits(terms.domain, offer.hardware.instance_type, terms.size)]
        if offer.hardware.spot:
            return _with(offer, obstacle="oci_capacity_reservation cannot hold spot nodes")
        if not fitting:
            return _with(offer, obstacle="oci_capacity_reservation names no reservation of that shape, size and place")
        best = max(fitting, key=lambda one: one.free).reservation_id
        free = sum(one.free for one in fitting if one.reservation_id == best)
        return replace(_with(offer, reservation=best), available=0, reserved=max(0, free))


def _with(offer: Offer, **changes: Any) -> Offer:
    return replace(offer, details={"terms": replace(terms_of(offer), **changes)})
