"""A cluster that exists, set against a request: what new nodes copy, what differs, and what can be corrected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...base.values import Amount
from ...model.cluster import Unit
from ...spec.request import Request
from . import boot_disk, tags
from .client import listed_option
from .notes import Notes


def notes_on(unit: Unit) -> Notes:
    notes: Notes = unit.details.get("notes", Notes())
    return notes


def inherit(request: Request, model: Unit) -> Request:
    notes = notes_on(model)
    tier = next((tier for tier, vpus in boot_disk.VPUS.items() if vpus == notes.disk_vpus), None)
    has_same_size = notes.disk_size and not (request.disk_size and not request.disk_size.matches(notes.disk_size))
    return replace(
        request,
        # By its OCID: the name may stand for a newer build by now.
        image=model.image if _has_image(request, model) else request.image,
        disk_size=Amount(notes.disk_size, or_more=True) if notes.disk_size and has_same_size else request.disk_size,
        disk_tier=request.disk_tier or tier,
        network_tier=request.network_tier or ("best" if notes.compute_cluster else None),
        labels=tags.merged(model.labels, request.labels),
        inherited={"notes": notes, "image": model.image, "reservation": model.details["reservation"]},
    )


def mismatch(request: Request, unit: Unit, params: Mapping[str, Any]) -> str | None:
    notes = notes_on(unit)
    if not _has_image(request, unit):
        return f"it runs the image {notes.image_name or unit.image}, not {request.image}"
    if request.network_tier and (request.network_tier == "best") != bool(notes.compute_cluster):
        return f"it was not launched with network_tier {request.network_tier}"
    if notes.subnet and (subnets := listed_option(params, "oci_subnet")) and notes.subnet not in subnets:
        return f"it is in the subnet {notes.subnet}, which oci_subnet does not name"
    if listed_option(params, "oci_capacity_reservation") and not unit.details["reservation"]:
        return "it was launched outside oci_capacity_reservation"
    if lacks_tags(request, unit):
        if unit.why_no_redate:
            return f"labels and owner cannot change: {unit.why_no_redate}"
        if problem := tags.unsupported_reason(tags.asked_for(request)) or tags.unsupported_reason(
            _retagged(request, unit)
        ):
            return problem
    return boot_disk.mismatch(request, notes, unit.hardware)


def lacks_tags(request: Request, unit: Unit) -> bool:
    return "tags" in unit.details and _retagged(request, unit) != unit.details["tags"]


def _retagged(request: Request, unit: Unit) -> dict[str, str]:
    return tags.merged(unit.details["tags"], tags.asked_for(request))


def _has_image(request: Request, unit: Unit) -> bool:
    notes = notes_on(unit)
    return request.image in (None, unit.image, notes.image, notes.image_name)
