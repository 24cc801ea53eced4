"""The boot volume's size and speed."""

from __future__ import annotations

import math

from ...model.cluster import Hardware
from ...spec.request import Request
from .notes import Notes

SMALLEST, USUAL, LARGEST = 50, 100, 32768
# In performance units for each GB, all of which are billed.
VPUS = {"low": 10, "medium": 30, "high": 100, "ultra": 120}


def size(request: Request, image_size: int) -> int:
    asked = request.disk_size
    if asked is None:
        return max(request.preferred_disk_size or USUAL, SMALLEST, image_size)
    return max(math.ceil(asked.value), SMALLEST, image_size) if asked.or_more else math.ceil(asked.value)


def useful_vpus(hardware: Hardware) -> int:
    cpus = hardware.cpus or math.inf
    return VPUS["low"] if cpus <= 2 else VPUS["medium"] if cpus < 8 else VPUS["ultra"]


def vpus(tier: str | None, hardware: Hardware) -> int:
    return useful_vpus(hardware) if tier == "best" else VPUS[tier or "low"]


def unsupported_reason(request: Request, image_size: int) -> str | None:
    least = max(SMALLEST, image_size)
    return None if least <= size(request, image_size) <= LARGEST else f"disk_size must be from {least} to {LARGEST} GB"


def mismatch(request: Request, notes: Notes, hardware: Hardware | None) -> str | None:
    asked = request.disk_size
    if asked and notes.disk_size and not (asked.matches(notes.disk_size) or math.ceil(asked.value) == notes.disk_size):
        return f"its boot volumes have {notes.disk_size:g} GB, not disk_size {asked}"
    if request.disk_tier and notes.disk_vpus and hardware and vpus(request.disk_tier, hardware) != notes.disk_vpus:
        return f"its boot volumes have {notes.disk_vpus:g} VPUs, not disk_tier {request.disk_tier}"
    return None
