"""Tags: the mark, the user's labels, and what no listing shows. This is stored data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...base.errors import printable
from ...http import replies
from ...http.replies import Row
from ...model import marks, volumes
from ...model.cluster import Hardware
from ...model.gpus import parse_gpu
from ...model.volumes import Mount, Volume
from ...spec.request import MAX_COUNT, Request

CLUSTER = f"{marks.LABEL_PREFIX}cluster"
RANK = f"{marks.LABEL_PREFIX}rank"
RANKS = f"{marks.LABEL_PREFIX}ranks"
USER = f"{marks.LABEL_PREFIX}user"
PRICE = f"{marks.LABEL_PREFIX}price"
HARDWARE = f"{marks.LABEL_PREFIX}hardware"
ADDRESS = f"{marks.LABEL_PREFIX}address"
IMAGE = f"{marks.LABEL_PREFIX}image"
DISK = f"{marks.LABEL_PREFIX}disk"
EFA = f"{marks.LABEL_PREFIX}efa"
RESERVATION = f"{marks.LABEL_PREFIX}reservation"
VOLUME = f"{marks.LABEL_PREFIX}volume-"
KEEP = f"{marks.LABEL_PREFIX}keep"
# How a node gets its public address.
AUTOMATIC, ELASTIC, PRIVATE = "automatic", "elastic", "private"
MAX_OWN_TAGS = 32  # Of an instance's 50.
MAX_KEY_LENGTH, MAX_VALUE_LENGTH = 128, 256


def of(row: Row) -> dict[str, str]:
    return {str(tag.get("key")): str(tag.get("value") or "") for tag in replies.as_dicts(row.get("tagSet"))}


def as_fields(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def on_creation(tags: Mapping[str, str], *kinds: str) -> dict[str, Any]:
    return {"TagSpecification": [{"ResourceType": kind, "Tag": as_fields(tags)} for kind in kinds]}


def of_cluster(cluster: str | None) -> dict[str, str]:
    """The filter for what bears the tag of one cluster, or of any."""
    return {f"tag:{CLUSTER}": cluster} if cluster else {"tag-key": CLUSTER}


def mark_of(row: Row) -> marks.Mark | None:
    """Of anything but an instance. Boot disks and interfaces bear an instance's tags, and so have none."""
    return marks.from_labels(of(row))


def batch_mark(mark: marks.Mark, ranks: tuple[int, ...]) -> dict[str, str]:
    """All instances of a call get the same tags, so these list the ranks, and the launch index picks one."""
    return {key: one for key, one in mark.labels().items() if key != RANK} | {RANKS: ",".join(map(str, ranks))}


def instance_mark(row: Row) -> marks.Mark | None:
    tags, index = of(row), int(replies.number(row.get("amiLaunchIndex")) or 0)
    if RANKS not in tags:
        return None
    ranks = list(map(int, re.findall("[0-9]{1,3}", tags[RANKS])))
    # A node that is off the list stays visible, behind the others.
    rank = ranks[index] if index < len(ranks) else max(ranks, default=-1) + 1 + index - len(ranks)
    return marks.from_labels(tags | {RANK: str(min(rank, MAX_COUNT - 1))})


def encode_hardware(hardware: Hardware) -> str:
    sizes = " ".join(f"{one or 0:g}" for one in (hardware.gpu_count, hardware.cpus, hardware.memory))
    return f"{hardware.instance_type} {hardware.gpu or '-'} {sizes}"


def decode_hardware(tags: Mapping[str, str], instance_type: str) -> Hardware | None:
    """None if the tag is spoiled, or if somebody has changed the type since."""
    noted_type, *rest = printable(tags.get(HARDWARE, "")).split(" ")
    if noted_type != instance_type or len(rest) != 4:
        return None
    count, cpus, memory = map(replies.number, rest[1:])
    return Hardware(instance_type, parse_gpu(rest[0]) if count else None, count or 0, cpus or None, memory or None)


def asked_for(request: Request) -> dict[str, str]:
    return {**request.labels, **({marks.OWNER_LABEL: request.owner} if request.owner else {})}


def labels_in(tags: Mapping[str, str], cluster: str) -> dict[str, str]:
    others = marks.user_labels(tags, "aws:")
    return {key: value for key, value in others.items() if (key, value) != ("Name", cluster)}


def for_volumes(request: Request) -> dict[str, str]:
    return {f"{VOLUME}{number}": volumes.encode([Mount(one)]) for number, one in enumerate(request.volumes)}


def volumes_in(tags: Mapping[str, str]) -> dict[int, Volume]:
    """By their number, which gives each its device."""
    numbered = (
        (number, volumes.decode(tags.get(f"{VOLUME}{number}")))
        for number in range(volumes.MAX_VOLUMES)
        if f"{VOLUME}{number}" in tags
    )
    return {number: mounts[0].volume for number, mounts in numbered if mounts}


def unsupported_reason(request: Request) -> str | None:
    own = asked_for(request) | for_volumes(request)
    if len(own) > MAX_OWN_TAGS:
        return f"labels, owner and volumes make {len(own)} tags, and our marks leave room for {MAX_OWN_TAGS}"
    for key, value in own.items():
        if not 0 < len(key) <= MAX_KEY_LENGTH or key.lower().startswith("aws:"):
            return f"labels: the key '{printable(key)}' is empty, too long, or starts with aws:"
        if len(value) > MAX_VALUE_LENGTH:
            return f"'{printable(value)}' must fit a tag, which has {MAX_VALUE_LENGTH} characters"
    return None
