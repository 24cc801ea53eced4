"""What Lambda has in stock, with the images and file systems that a request names."""

from __future__ import annotations

from collections.abc import Sequence

from ...base.errors import FleetError, Kind, printable
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Hardware, Offer, Place
from ...spec.request import Request
from . import tags
from .client import CLOUD, Client
from .instances import hardware_of, place_of, price_of


def read(client: Client, request: Request) -> list[Offer]:
    stocked = client.get("read offers", "/instance-types", _read_types)
    images = client.rows("list images", "/images", dict) if request.image or request.inherited.get("image_id") else []
    systems = client.rows("list file systems", "/file-systems", dict) if request.volumes else []
    if request.image and not any(request.image in (one.get("id"), one.get("family")) for one in images):
        families = ", ".join(sorted({printable(one.get("family")) for one in images}))
        problem = f"there is no image {printable(request.image)}"
        raise FleetError(Kind.INVALID, problem, f"Give an image's id, or one of {families}.", cloud=CLOUD)
    return [
        Offer(
            place,
            hardware,
            price,
            details={
                "image": _image(request, images, place, hardware),
                "file_systems": {one.get("name") for one in systems if place_of(one) == place},
            },
            pool=hardware.instance_type,
        )
        for hardware, price, regions in stocked
        for place in regions
        if place.region
    ]


def _read_types(types: Row) -> list[tuple[Hardware, float | None, list[Place]]]:
    found = []
    for entry in types.values():
        regions = [place_of({"region": one}) for one in replies.rows(entry["regions_with_capacity_available"])]
        if hardware := hardware_of(entry["instance_type"]):
            found.append((hardware, price_of(entry["instance_type"]), regions))
    return found


def _image(request: Request, images: Sequence[Row], place: Place, hardware: Hardware) -> dict[str, str] | None:
    """As a launch names it. New nodes of a cluster boot the very image that the others did, while it is listed."""
    architecture = "arm64" if hardware.is_arm else "x86_64"
    here = [one for one in images if place_of(one) == place and one.get("architecture") == architecture]
    for field, value in (("id", request.inherited.get("image_id")), ("id", request.image), ("family", request.image)):
        if value and any(one.get(field) == value for one in here):
            return {field: value}
    return None


def unsupported_reason(request: Request, offer: Offer) -> str | None:
    if request.image and not offer.details["image"]:
        return f"the image {printable(request.image)} is not there for that region and processor"
    for volume in request.volumes:
        if volume.size or volume.tier or volume.auto_delete or volume.type != "network":
            return "volumes: it mounts existing file systems, which take no size, tier, type or auto_delete"
        if volume.name not in offer.details["file_systems"]:
            return f"volumes: no file system {volume.name} is in a region that has such nodes in stock"
    return tags.unsupported_reason(request)
