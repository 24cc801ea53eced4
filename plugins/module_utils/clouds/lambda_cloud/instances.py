"""Instances and their types, turned into the reconciler's model. A listing's Jupyter tokens go no further than here."""

from __future__ import annotations

from collections.abc import Callable

from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Hardware, Host, Place, State, Unit
from ...model.gpus import parse_gpu
from ...model.volumes import BIND, Mount
from . import tags
from .client import CLOUD

USER = "ubuntu"
USUAL_MOUNTS = "/lambda/nfs"
STATES = {
    "booting": State.PENDING,
    "active": State.RUNNING,
    "terminating": State.TERMINATING,
    "preempted": State.FAILED,
}


def place_of(row: Row) -> Place:
    return Place(CLOUD, replies.as_text(replies.as_dict(row.get("region")).get("name")))


def hardware_of(kind: Row) -> Hardware | None:
    name, specs = replies.as_text(kind.get("name")), replies.as_dict(kind.get("specs"))
    if not name:
        return None
    count = replies.number(specs.get("gpus")) or 0
    # A type's name gains and loses suffixes, so its description says which GPU it has.
    gpu = parse_gpu((replies.as_text(kind.get("gpu_description")) or "").replace(" GB", "GB")) if count else None
    is_arm = kind.get("architecture") == "arm64" or bool(gpu and gpu.model.startswith(("GH", "GB")))
    cpus, memory = replies.number(specs.get("vcpus")), replies.number(specs.get("memory_gib"))
    return Hardware(name, gpu, count, cpus, memory, is_arm=is_arm)


def price_of(kind: Row) -> float | None:
    cents = replies.number(kind.get("price_cents_per_hour"))
    return cents / 100 if cents else None


def unit_of(mark_of: Callable[[Row], marks.Mark | None], row: Row) -> Unit | None:
    cloud_id, status, mark = replies.identifier(row["id"]), replies.as_text(row.get("status")), mark_of(row)
    if mark is None or status == "terminated":
        return None
    found, kind = tags.of(row), replies.as_dict(row.get("instance_type"))
    # An unhealthy instance may recover, unless it has never been well.
    never_ran = status == "unhealthy" and "first_healthy" in row and not row["first_healthy"]
    state = State.FAILED if never_ran else STATES.get(status or "", State.UNKNOWN)
    termination = replies.as_dict(replies.as_dict(row.get("actions")).get("terminate"))
    return Unit(
        cloud_id,
        mark,
        place_of(row),
        state,
        cloud_state=status,
        hosts=(Host(row.get("ip"), 22, USER, row.get("ip"), row.get("private_ip")),),
        hardware=hardware_of(kind),
        hourly_cost=price_of(kind),
        owner=replies.as_text(found.get(marks.OWNER_LABEL)),
        labels=marks.user_labels(found, tags.OF_LAMBDA),
        image=replies.as_text(found.get(tags.IMAGE)),
        is_disposable=state is State.FAILED,
        mounts=tuple(Mount(one, filesystem=(BIND, f"{USUAL_MOUNTS}/{one.name}")) for one in tags.volumes_in(found)),
        cluster_size=marks.read_size(found.get(marks.SIZE_LABEL)),
        details={
            "tags": found,
            "rulesets": [str(one.get("id")) for one in replies.as_dicts(row.get("firewall_rulesets"))],
            "image_id": replies.as_text(replies.as_dict(row.get("image")).get("id")),
            "may_refuse_to_go": state is State.PENDING or termination.get("available") is False,
        },
    )
