"""Shapes as hardware, the size of a flexible one, and availability domains as places."""

from __future__ import annotations

import math
import re

from ...base.errors import printable
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Hardware, Place
from ...model.gpus import parse_gpu
from ...spec.request import Request
from .api_errors import CLOUD

_ARM = re.compile(r"\.Standard\.A[0-9]|\.GPU\.GB[0-9]")
# Elsewhere, on the Arm families A2 and A4 too, an OCPU is two vCPUs.
_ONE_VCPU_TO_AN_OCPU = re.compile(r"\.Standard\.A1\.|\.GPU\.GB[0-9]")
# They can no longer be ordered, so their hosts are few. Tenancies keep a limit for them, and they are the cheapest.
_OLD_SERIES = re.compile(r"\.Standard(1|2|\.B1|\.E2|\.E3)\.")


def place_of(region: str, domain: object) -> Place:
    """A domain is named like Uocm:PHX-AD-1, with a prefix that differs between tenancies."""
    if not isinstance(domain, str):
        return Place(CLOUD, region)
    zone = printable(domain.rpartition(":")[2])
    return Place(CLOUD, region, zone, zone_aliases=(domain, *re.findall("AD-[0-9]+$", zone.upper())))


def vcpus_per_ocpu(shape: str) -> int:
    return 1 if _ONE_VCPU_TO_AN_OCPU.search(shape) else 2


def hardware(shape: str, size: Row, *, spot: bool = False) -> Hardware:
    """`size` is a row of the list of shapes, or an instance's shapeConfig."""
    ocpus, gpus = replies.number(size.get("ocpus")), replies.number(size.get("gpus")) or 0
    return Hardware(
        printable(shape),
        parse_gpu(shape) if gpus else None,
        gpus,
        cpus=ocpus and ocpus * vcpus_per_ocpu(shape),
        memory=replies.number(size.get("memoryInGBs")),
        spot=spot,
        is_arm=bool(_ARM.search(shape)) or "Ampere" in str(size.get("processorDescription")),
    )


def is_old(shape: str) -> bool:
    return bool(_OLD_SERIES.search(shape))


def limit_names(shape: Row) -> list[str]:
    """The service limits that it counts against."""
    names = shape.get("quotaNames")
    return sorted(map(printable, names)) if isinstance(names, list) else []


def is_flexible(shape: Row) -> bool:
    return bool(shape.get("isFlexible")) or str(shape["shape"]).endswith(".Flex")


def flexible_size(shape: Row, request: Request) -> dict[str, float]:
    """The smallest shapeConfig that gives what is asked, or else the nearest that the shape allows."""

    def limit(section: str, name: str, otherwise: float) -> float:
        return replies.number(replies.as_dict(shape.get(section)).get(name)) or otherwise

    cpus, memory = request.cpus, request.memory
    most_per_ocpu = limit("memoryOptions", "maxPerOcpuInGBs", 64)
    ocpus = math.ceil(cpus.value / vcpus_per_ocpu(shape["shape"])) if cpus else 1
    if memory and not memory.per_cpu and (not cpus or cpus.or_more):
        ocpus = max(ocpus, math.ceil(memory.value / most_per_ocpu))
    ocpus = int(min(max(ocpus, limit("ocpuOptions", "min", 1)), limit("ocpuOptions", "max", math.inf)))

    memory = memory and memory.with_cpus(ocpus * vcpus_per_ocpu(shape["shape"]))
    wanted = math.ceil(memory.value) if memory else ocpus * limit("memoryOptions", "defaultPerOcpuInGBs", 8)
    least = max(limit("memoryOptions", "minInGBs", 1), ocpus * limit("memoryOptions", "minPerOcpuInGBs", 1))
    most = min(limit("memoryOptions", "maxInGBs", math.inf), ocpus * most_per_ocpu)
    return {"ocpus": ocpus, "memoryInGBs": min(max(wanted, least), most)}
