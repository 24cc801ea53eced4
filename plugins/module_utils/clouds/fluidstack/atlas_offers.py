"""What one region of Atlas has to rent. The API has no prices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...base import values
from ...base.errors import FleetError
from ...base.parallel import call_all
from ...http import replies
from ...model.cluster import Hardware, Offer, Place
from ...model.gpus import parse_gpu
from .atlas_regions import Region
from .atlas_session import CLOUD


def read_offers(region: Region, *, with_spot: bool) -> list[Offer]:
    if (region.project and region.project.is_deleting) or not region.can("instances:create"):
        return []
    types, capacity = call_all(
        lambda: region.get("list instance types", "/instance-types", _read_types),
        lambda: region.get_if_offered("read the capacity", "/capacity", _read_capacity),
    )
    place = Place(CLOUD, region.name)
    offers = [
        Offer(place, hardware, None, available=None if capacity is None else capacity.get(hardware.instance_type, 0))
        for hardware in types
    ]
    # Nothing says that the capacity counts preemptible instances too.
    spot = [Offer(place, replace(hardware, spot=True), None) for hardware in types]
    return offers + spot if with_spot else offers


def gibibytes(quantity: object) -> float | None:
    """Of a size such as 960Gi."""
    try:
        return values.size("size", quantity).value
    except FleetError:
        return None


def _hardware(row: Mapping[str, Any]) -> Hardware:
    # The vendor's own client spells the GPU fields the second way.
    model = replies.as_text(row.get("gpuModel") or row.get("gpu_model"))
    count = replies.number(row.get("gpuCount") or row.get("gpu_count")) or 0
    return Hardware(
        str(replies.as_text(replies.identifier(row["name"]))),
        parse_gpu(model) if model and count else None,
        count if model else 0,
        cpus=replies.number(row.get("cpu")),
        memory=gibibytes(row.get("memory")),
    )


def _read_types(body: object) -> list[Hardware]:
    return list(map(_hardware, replies.rows(body)))


def _read_capacity(body: object) -> dict[str, int]:
    return {replies.identifier(row["name"]): max(0, int(row["capacity"])) for row in replies.rows(body)}
