"""Offers, composed from a machine type's unit prices, limits and stock."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...base.errors import printable
from ...base.parallel import call_all
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Hardware, Offer, Place
from ...model.gpu_names import USUAL_MEMORY_GB
from ...model.gpus import Gpu, parse_gpu
from ...spec.request import Request
from .client import CLOUD, Client, dollars, identified, listed
from .images import BootImage, Images
from .sizing import Sizer

USUAL_GPU_COUNTS = (1, 2, 4, 8)
USUAL_DISK_GIB = 100
_UNIT_PRICES = {
    "Gpu": "gpuPriceHr",
    "Vcpu": "vcpuPriceHr",
    "MemoryGib": "memoryGibPriceHr",
    "StorageGib": "minStorageGibPriceHr",
}


def read(client: Client, images: Images, request: Request) -> list[Offer]:
    def read_types(body: Any) -> list[Row]:
        return [row for row in listed(body, "machineTypes") if row["machineType"] and row["dataCenterId"]]

    def read_centres(body: Any) -> dict[str, Row]:
        return identified(listed(body, "dataCenters"))

    types, centres, __ = call_all(
        lambda: client.http.get("read offers", "/v1/vms/machine-types", read_types, {"projectId": client.project}),
        lambda: client.http.get("list data centres", "/v1/vms/data-centers", read_centres),
        lambda: images.public,
    )
    return [offer for row in types for offer in _compose(row, centres.get(row["dataCenterId"]), images, request)]


def _compose(row: Row, centre: Row | None, images: Images, request: Request) -> Iterator[Offer]:
    model = replies.as_text(row.get("gpuModel"))
    gpu, place = parse_gpu(model) if model else None, Place(CLOUD, replies.as_text(row["dataCenterId"]))
    maker = "" if not gpu else "amd" if str(row.get("gpuModelId")).startswith("amd") else "nvidia"
    image = images.choose(request.image, maker)
    disk = _disk_size(request, image)
    details = {"image": image, "disk_size": disk, "network_price": dollars((centre or {}).get("networkPriceHr"))}
    for gpus in _gpu_counts(row, gpu, request) if gpu else [0]:
        sizer = Sizer(row, gpus, (gpu.memory_gb or USUAL_MEMORY_GB.get(gpu.model, 0)) if gpu else 0)
        wanted = sizer.choose(request.cpus, request.memory, in_stock=True)
        # A size that cannot be had still lets the reconciler say whether the limits or the stock stand in the way.
        size = (
            wanted
            or sizer.choose(request.cpus, request.memory, in_stock=False)
            or sizer.choose(None, None, in_stock=False)
        )
        if size:
            parts = {"Gpu": gpus, "Vcpu": size.vcpus, "MemoryGib": size.memory, "StorageGib": disk}
            parts = {name: quantity for name, quantity in parts.items() if quantity}
            hardware = Hardware(printable(row["machineType"]), gpu, gpus, size.vcpus, size.memory)
            available = _available(row, centre, parts) if wanted else 0
            offer = Offer(place, hardware, _price(row, parts), details=details, available=available)
            yield replace(offer, self_destructs=True, pool=hardware.instance_type)


def _gpu_counts(row: Row, gpu: Gpu, request: Request) -> list[int]:
    most = replies.number(row.get("maxGpuFree")) or 0
    asked = {int(one.count) for one in request.accelerators if one.is_model_of(gpu) and one.count == int(one.count)}
    return sorted(asked | {count for count in USUAL_GPU_COUNTS if count <= most})


def _disk_size(request: Request, image: BootImage | None) -> int:
    least = image.size if image else 0
    if request.disk_size is None:
        return max(request.preferred_disk_size or USUAL_DISK_GIB, least)
    return max(math.ceil(request.disk_size.value), least if request.disk_size.or_more else 0)


def _price(row: Row, parts: dict[str, int]) -> float | None:
    quantities = {_UNIT_PRICES[name]: quantity for name, quantity in parts.items()} | {"ipv4PriceHr": 1}
    costs = [price * quantity for name, quantity in quantities.items() if (price := dollars(row.get(name))) is not None]
    return round(sum(costs), 6) if len(costs) == len(quantities) else None


def _available(row: Row, centre: Row | None, parts: dict[str, int]) -> int:
    """`max` is what one host has free, and `total` what all have. The gateway may leave a 0 out."""

    def free(scope: str, name: str) -> int:
        return int(replies.number(row.get(f"{scope}{name}Free")) or 0)

    nodes = [free("total", name) // size if size <= free("max", name) else 0 for name, size in parts.items()]
    # Without a public address a VM is accepted, and then fails.
    addresses = [int(replies.number(centre.get("ipv4Free")) or 0)] if centre else []
    return min(nodes + addresses)


def image_problem(request: Request, offer: Offer, images: Images) -> str | None:
    image: BootImage | None = offer.details["image"]
    if image is None:
        problem = f"no image {printable(request.image)}" if request.image else "no Ubuntu image for that hardware"
        return f"it has {problem}; set image to a private one, or to one of {printable(', '.join(images.public))}"
    if image.is_windows:
        return f"the image {image.id} is not Linux"
    if image.data_centre not in (None, offer.place.region):
        return f"the image {image.id} is in {image.data_centre}"
    if offer.details["disk_size"] < image.size:
        return f"the image {image.id} needs a disk_size of {image.size} GiB"
    return None
