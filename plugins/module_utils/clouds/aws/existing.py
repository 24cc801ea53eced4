"""A cluster that exists, set against a request: what new nodes copy, and what differs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...base.values import Amount
from ...http import replies
from ...model import volumes
from ...model.cluster import Unit
from ...model.volumes import DISK_TIERS
from ...spec import settings
from ...spec.request import Request
from . import tags
from .wire import text_at


def _boot_disk(unit: Unit) -> tuple[float | None, str | None]:
    size, __, tier = unit.details.get("tags", {}).get(tags.DISK, "").partition(" ")
    return replies.number(size), tier if tier in DISK_TIERS else None


def _has_image(request: Request, unit: Unit) -> bool:
    return request.image in (None, unit.image, unit.details.get("tags", {}).get(tags.IMAGE))


def inherit(request: Request, model: Unit) -> Request:
    row, found, (size, tier) = model.details.get("row", {}), model.details.get("tags", {}), _boot_disk(model)
    is_same_image = _has_image(request, model)
    return replace(
        request,
        # By its id: the default images change most weeks.
        image=model.image if is_same_image else request.image,
        disk_size=Amount(size, or_more=True)
        if size and (not request.disk_size or request.disk_size.matches(size))
        else request.disk_size,
        disk_tier=request.disk_tier or tier,
        network_tier=request.network_tier or ("best" if model.network_tier == "best" else None),
        volumes=request.volumes or tuple(mount.volume for mount in model.mounts),
        labels={**model.labels, **request.labels},
        inherited={
            "aws_subnet": text_at(row, "subnetId"),
            "aws_capacity_reservation": found.get(tags.RESERVATION),
            "placement_group": text_at(row, "placement", "groupName"),
            "profile": text_at(row, "iamInstanceProfile", "arn"),
            "image": found.get(tags.IMAGE) if is_same_image else None,
            "user": model.hosts[0].ssh_user if is_same_image else None,
        },
    )


def mismatch(request: Request, unit: Unit, params: Mapping[str, Any]) -> str | None:
    if "row" not in unit.details:
        return None
    row, found, (size, tier) = unit.details["row"], unit.details["tags"], _boot_disk(unit)
    subnets, reserved = (
        list(map(str.lower, settings.listed(params, name))) for name in ("aws_subnet", "aws_capacity_reservation")
    )
    profile, its_profile = (
        settings.setting(params, "aws_instance_profile"),
        text_at(row, "iamInstanceProfile", "arn") or "",
    )
    is_grouped = bool(text_at(row, "placement", "groupName"))
    differences = {
        f"it runs the image {unit.image}, not {request.image}": not _has_image(request, unit),
        f"it was not launched with network_tier {request.network_tier}": request.network_tier
        not in (None, unit.network_tier),
        f"its boot disks have {size or 0:g} GiB, not {request.disk_size}": size
        and request.disk_size
        and not _has_size(request.disk_size, size),
        f"its disk_tier is {tier}, not {request.disk_tier}": tier
        and request.exact_disk_tier not in (None, tier.replace("best", "ultra")),
        f"it is in {text_at(row, 'subnetId')}, which aws_subnet does not name": subnets
        and row.get("subnetId") not in subnets,
        "it was launched outside aws_capacity_reservation": reserved and found.get(tags.RESERVATION) not in reserved,
        f"it was not launched with the instance profile {profile}": profile
        and profile not in (its_profile, its_profile.rpartition("/")[2]),
        f"it was launched {'in' if is_grouped else 'without'} a placement group": settings.switch(
            params, "aws_placement_group", default=is_grouped
        )
        != is_grouped,
    }
    first = next((text for text, applies in differences.items() if applies), None)
    return first or volumes.mismatch(request.volumes, unit.mounts) or tags.unsupported_reason(request)


def _has_size(wanted: Amount, gib: float) -> bool:
    return wanted.matches(gib) or 0 < gib - wanted.value < 1
