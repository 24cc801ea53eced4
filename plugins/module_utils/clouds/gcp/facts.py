"""What a node's metadata keeps of its launch, so that a listing needs no catalogue. This is stored data."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ...base.values import Amount
from ...driver import Order
from ...http import replies
from ...http.replies import Row
from ...model import volumes
from ...model.cluster import Unit
from ...model.marks import LABEL_PREFIX
from ...model.volumes import Mount
from ...spec.request import Request
from .basis import Basis

FACTS_KEY, VOLUMES_KEY = f"{LABEL_PREFIX}facts", f"{LABEL_PREFIX}volumes"
DEFAULT_USER = "ubuntu"
_DEEP_LEARNING = re.compile(r"projects/(deeplearning-platform-release|ml-images)/")


def metadata(order: Order, os_login_user: str | None, mounts: Sequence[Mount]) -> dict[str, str]:
    request, basis, hardware = order.request, Basis.of(order.offer), order.offer.hardware
    user = os_login_user or request.ssh_user or DEFAULT_USER
    facts = {
        "user": user,
        "price": order.offer.hourly_cost,
        "cpus": hardware.cpus,
        "memory": hardware.memory,
        "arm": hardware.is_arm,
        "gpu": basis.shape.gpu_type,
        "gpus": basis.shape.gpu_count,
        "owner": request.owner,
        "image": request.image,
        "disk_size": None if basis.shape.tpu_type else basis.boot_disk_gib(request),
        "disk_tier": request.disk_tier,
        "network_tier": request.network_tier,
        "options": asdict(replace(basis.choices, network=basis.subnet.network, subnet=basis.subnet.path)),
    }
    items = {
        FACTS_KEY: json.dumps({name: value for name, value in facts.items() if value}, separators=(",", ":")),
        VOLUMES_KEY: volumes.encode(mounts) if mounts else "",
        # Pinned either way: a later change of the project's setting would lock us out.
        "enable-oslogin": "TRUE" if os_login_user else "FALSE",
        "block-project-ssh-keys": "TRUE",
        # Older Deep Learning VM images install the driver at the first boot, and only when told to.
        "install-nvidia-driver": "True" if basis.shape.gpu_type and _DEEP_LEARNING.search(request.image or "") else "",
        "ssh-keys": "" if os_login_user else "\n".join(f"{user}:{key} gpufleet" for key in request.ssh_public_keys),
    }
    return {key: value for key, value in items.items() if value}


def read(items: Row) -> Row:
    """Spoiled text gives no facts: the node must stay visible and removable."""
    try:
        return replies.as_dict(json.loads(items.get(FACTS_KEY, "")))
    except (ValueError, TypeError, RecursionError):
        return {}


def options(unit: Unit) -> Mapping[str, Any]:
    return replies.as_dict(unit.details.get("facts", {}).get("options"))


def inherit(request: Request, model: Unit) -> Request:
    facts = model.details["facts"]
    size = replies.number(facts.get("disk_size"))
    return replace(
        request,
        image=request.image or model.image,
        disk_size=Amount(size, or_more=True) if size else request.disk_size,
        disk_tier=request.disk_tier or replies.as_text(facts.get("disk_tier")),
        network_tier=request.network_tier or replies.as_text(facts.get("network_tier")),
        volumes=request.volumes or tuple(mount.volume for mount in model.mounts),
        labels={**model.labels, **request.labels},
        ssh_user=model.hosts[0].ssh_user,
        inherited={"subnet": model.details["subnet"], **options(model)},
    )


def mismatch(request: Request, unit: Unit) -> str | None:
    facts, labels, size = unit.details["facts"], unit.labels, request.disk_size
    launched_with = {
        "image": unit.image,
        "disk_tier": facts.get("disk_tier"),
        "network_tier": facts.get("network_tier", "standard"),
    }
    if request.owner and not (unit.owner or request.take_over):
        return f"it was launched with owner left out, not {request.owner}"
    for option, actual in launched_with.items():
        if getattr(request, option) not in (None, actual):
            return (
                f"it was launched with {option} {replies.as_text(actual) or 'left out'}, not {getattr(request, option)}"
            )
    gib = replies.number(facts.get("disk_size")) or 0
    if size and not (size.matches(gib) or 0 <= gib - size.value < 1):
        return f"it was launched with disk_size {gib:g}, not {size}"
    if lacking := [f"{key}={value}" for key, value in request.labels.items() if labels.get(key) != value]:
        return f"it lacks the labels {', '.join(lacking)}"
    if request.volumes and set(request.volumes) != {mount.volume for mount in unit.mounts}:
        return f"it was launched with other volumes ({', '.join(one.volume.name for one in unit.mounts) or 'none'})"
    return None
