"""An Atlas instance: the body that creates one, and what its row says. Tags and notes are stored data."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...base.errors import printable
from ...driver import Order
from ...http import replies
from ...model import marks, volumes
from ...model.cluster import Hardware, Host, Place, State, Unit
from ...model.gpus import parse_gpu
from ...spec.request import Request
from .atlas_session import CLOUD

MAX_NAME = 63
IMAGE_SCHEME = "image://"
# The API reports neither.
SSH_USER, SSH_PORT = "ubuntu", 22
STATES = {
    "creating": State.PENDING,
    "starting": State.PENDING,
    "running": State.RUNNING,
    "stopping": State.STOPPING,
    "stopped": State.STOPPED,
    "out-of-stock": State.FAILED,
    "error": State.FAILED,
    "deleting": State.TERMINATING,
}
_TAG_KEY = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?")
# Atlas states no rule for values and names. This one is safe under any likely rule.
_DNS_LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
# A row names only its type, which may leave the catalogue, so the hardware is tagged at launch.
_GPU, _GPUS, _CPUS, _MEMORY = (marks.LABEL_PREFIX + name for name in ("gpu", "gpus", "cpus", "memory-mib"))
_VOLUMES = f"{marks.LABEL_PREFIX}volumes"


def tag_problem(request: Request) -> str | None:
    if request.name.endswith("-"):
        return "the cluster's name goes in a tag, and so cannot end in a hyphen"
    for key, value in request.labels.items():
        if not _TAG_KEY.fullmatch(key):
            return f"labels: the key '{printable(key)}' must be up to 63 letters, digits and inner '-', '_' or '.'"
        if not _DNS_LABEL.fullmatch(value):
            return f"labels: the value of {key} must be 1 to 63 lower-case letters, digits and inner hyphens"
    return None


def new_instance(order: Order, mounts: Sequence[volumes.Mount]) -> dict[str, Any]:
    request, hardware, mark = order.request, order.offer.hardware, order.mark(order.ranks[0])
    body = {
        "name": mark.packed(with_rank=True),
        "type": hardware.instance_type,
        "preemptible": hardware.spot,
        "ephemeral": False,
        "userData": _user_data(request, mounts),
        "filesystems": [mount.filesystem[1] for mount in mounts if mount.filesystem],
        "tags": {**request.labels, **mark.labels(), **_descriptive_tags(hardware, request.owner)},
    }
    if request.image:
        body["image"] = request.image if "://" in request.image else IMAGE_SCHEME + request.image
    return body


def _descriptive_tags(hardware: Hardware, owner: str | None) -> dict[str, str]:
    tags = {
        marks.OWNER_LABEL: owner,
        _GPU: hardware.gpu and str(hardware.gpu).lower(),
        _GPUS: int(hardware.gpu_count),
        _CPUS: int(hardware.cpus or 0),
        _MEMORY: round((hardware.memory or 0) * 1024),
    }
    return {key: str(value) for key, value in tags.items() if value and _DNS_LABEL.fullmatch(str(value))}


def _user_data(request: Request, mounts: Sequence[volumes.Mount]) -> str:
    """What no tag can hold goes in comments, each one line of JSON: the API hands the document back."""
    lines = ["#cloud-config"]
    if request.owner:
        lines.append(f"# {marks.OWNER_LABEL}: {json.dumps(request.owner)}")
    if mounts:
        lines.append(f"# {_VOLUMES}: {volumes.encode(mounts)}")
    lines += ["ssh_authorized_keys:", *(f"  - {key}" for key in request.ssh_public_keys), ""]
    return base64.b64encode("\n".join(lines).encode()).decode()


def read_unit(region: str, row: Mapping[str, Any]) -> Unit | None:
    cloud_id, tags = replies.identifier(row["id"]), replies.as_dict(row.get("tags"))
    mark = marks.from_labels(tags)
    if mark is None:
        return None
    status, address, image = replies.as_text(row.get("state")), row.get("ip"), replies.as_text(row.get("image"))
    notes = _notes(row.get("userData"))
    return Unit(
        cloud_id,
        mark,
        Place(CLOUD, region),
        STATES.get(status or "", State.UNKNOWN),
        cloud_state=status,
        hosts=(Host(address, SSH_PORT, SSH_USER, private_ip=address),),
        hardware=_hardware(row, tags),
        reason="out of stock" if status == "out-of-stock" else None,
        owner=replies.as_text(tags.get(marks.OWNER_LABEL)) or _owner(notes),
        image=image and image.removeprefix(IMAGE_SCHEME),
        mounts=volumes.decode(notes.get(_VOLUMES)),
        labels=marks.user_labels(tags),
        details={"has_address": bool(address), "filesystems": attached_filesystems(row)},
    )


def attached_filesystems(row: Mapping[str, Any]) -> frozenset[str]:
    attached = row.get("filesystems")
    return frozenset(map(str, attached if isinstance(attached, list) else ()))


def _hardware(row: Mapping[str, Any], tags: Mapping[str, Any]) -> Hardware | None:
    instance_type, gpu = replies.as_text(row.get("type")), replies.as_text(tags.get(_GPU))
    if not instance_type:
        return None
    return Hardware(
        instance_type,
        parse_gpu(gpu) if gpu else None,
        replies.number(tags.get(_GPUS)) or 0,
        cpus=replies.number(tags.get(_CPUS)),
        memory=(replies.number(tags.get(_MEMORY)) or 0) / 1024 or None,
        spot=row.get("preemptible") is True,
    )


def _notes(user_data: object) -> dict[str, str]:
    try:
        document = base64.b64decode(user_data).decode() if isinstance(user_data, str) else ""
    except ValueError:
        return {}
    return dict(re.findall(rf"(?m)^# ({marks.LABEL_PREFIX}[a-z]+): (.*)$", document))


def _owner(notes: Mapping[str, str]) -> str | None:
    try:
        return replies.as_text(json.loads(notes.get(marks.OWNER_LABEL, "null")))
    except ValueError:
        return None
