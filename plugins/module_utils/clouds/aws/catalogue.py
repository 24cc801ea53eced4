"""Instance types, and the zones that have them. Both are kept for a day."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...base.cache import Cached
from ...base.parallel import call_all
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Hardware
from ...model.gpu_names import USUAL_MEMORY_GB
from ...model.gpus import Gpu, parse_gpu
from .client import Client
from .wire import at, text_at

# The GPU families, and three of the hundreds without a GPU. Any other type is rented by its name.
FAMILIES = ("p*", "g*", "c6i.*", "m6i.*", "r6i.*")
_NAMELESS = {"p5e": "H200", "p5en": "H200"}  # Their GPU has at times been called just NVIDIA.
_KEPT_FIELDS = ("instanceType", "supportedUsageClasses", "processorInfo", "vCpuInfo", "memoryInfo", "gpuInfo")


@dataclass(frozen=True)
class InstanceType:
    hardware: Hardware
    markets: tuple[str, ...]  # Of on-demand, spot and capacity-block.
    efa_cards: int
    network_cards: int
    instance_store_gb: float
    has_nvidia_gpus: bool


def types(client: Client, region: str, names: Sequence[str]) -> dict[str, InstanceType]:
    return _by_name(client.describe(region, "InstanceTypes", {"instance-type": names}))


def in_zones(client: Client, region: str, named_type: str | None) -> list[tuple[InstanceType, str]]:
    names = {"instance-type": [*FAMILIES, *filter(None, [named_type and named_type.lower()])]}
    # The names of zones differ between accounts.
    cached = Cached(client.clock, "aws-types", client.fingerprint, region, names)

    def read(saved: Row) -> list[tuple[InstanceType, str]]:
        known = _by_name(saved["types"])
        return [(known[name], zone) for name, zone in saved["zones"] if name in known and zone]

    if (found := cached.load(read)) is not None:
        return found
    rows, offerings = call_all(
        lambda: client.describe(region, "InstanceTypes", names),
        lambda: client.describe(region, "InstanceTypeOfferings", names, LocationType="availability-zone"),
    )
    kept = (*_KEPT_FIELDS, "networkInfo", "instanceStorageInfo")
    fresh = {
        "types": [{name: row.get(name) for name in kept} for row in rows],
        "zones": [(row["instanceType"], text_at(row, "location")) for row in offerings],
    }
    cached.save(fresh)
    return read(fresh)


def _by_name(rows: Sequence[Row]) -> dict[str, InstanceType]:
    return {row["instanceType"]: _instance_type(row) for row in rows}


def _instance_type(row: Row) -> InstanceType:
    def number(*path: str) -> float:
        return replies.number(at(row, *path)) or 0

    name, card = str(text_at(row, "instanceType")), next(iter(replies.as_dicts(at(row, "gpuInfo", "gpus"))), {})
    # A share of a GPU has the count 0.
    count = replies.number(card.get("count")) or replies.number(card.get("gpuPartitionSize")) or 0
    hardware = Hardware(
        name,
        _gpu(name.partition(".")[0], card) if count else None,
        count,
        number("vCpuInfo", "defaultVCpus") or None,
        number("memoryInfo", "sizeInMiB") / 1024 or None,
        is_arm="arm64" in (at(row, "processorInfo", "supportedArchitectures") or ()),
    )
    return InstanceType(
        hardware,
        tuple(row.get("supportedUsageClasses") or ()),
        int(number("networkInfo", "efaInfo", "maximumEfaInterfaces")),
        int(number("networkInfo", "maximumNetworkCards")),
        number("instanceStorageInfo", "totalSizeInGB"),
        card.get("manufacturer") == "NVIDIA",
    )


def _gpu(family: str, card: Row) -> Gpu:
    model = parse_gpu(text_at(card, "name") or "").model or _NAMELESS.get(family, family.upper())
    # AWS gives what is left for programs: 22,888 MiB of an L4's 24 GB.
    reported = math.ceil((replies.number(at(card, "memoryInfo", "sizeInMiB")) or 0) / 1024)
    return Gpu(model, USUAL_MEMORY_GB.get(model) or reported or None, "SXM" if family.startswith("p") else None)
