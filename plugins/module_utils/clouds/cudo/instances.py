"""VMs on the wire: the body that makes one, and the unit that one stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...base.clock import iso_time
from ...driver import Order
from ...http import replies
from ...http.replies import Row
from ...model import marks, skypilot, volumes
from ...model.cluster import Hardware, Host, Place, State, Unit
from ...model.gpus import parse_gpu
from ...spec.request import Request
from . import ids
from .client import CLOUD, dollars

NO_COMMITMENT = "COMMITMENT_TERM_NONE"
VOLUMES_KEY, NETWORK_KEY = f"{marks.LABEL_PREFIX}volumes", f"{marks.LABEL_PREFIX}network"
# A VM that failed with no address this soon after its launch never ran. An older one may have lost its address.
FIRST_BOOT_SECONDS = 3600
_STARTING = ("PENDING", "STARTING", "CLONING", "RECREATING")
_BUSY = ("HOTPLUGGING", "MIGRATING", "RESIZING", "RESIZING_DISK")
_SNAPSHOTS = ("CREATING_SNAPSHOT", "DELETING_SNAPSHOT", "REVERTING_SNAPSHOT")
_STATES = {
    **dict.fromkeys((*_STARTING, *_BUSY, *_SNAPSHOTS), State.PENDING),
    "ACTIVE": State.RUNNING,
    "STOPPING": State.STOPPING,
    "SUSPENDING": State.STOPPING,
    "STOPPED": State.STOPPED,
    "SUSPENDED": State.STOPPED,
    "FAILED": State.FAILED,
    "DELETING": State.TERMINATING,
}


def wanted_metadata(request: Request) -> dict[str, str]:
    return {**request.labels, **({marks.OWNER_LABEL: request.owner} if request.owner else {})}


def create_body(
    order: Order, vm_id: str, network_id: str | None, disk_ids: Sequence[str], mounts: Sequence[volumes.Mount]
) -> Row:
    request, offer, hardware = order.request, order.offer, order.offer.hardware
    groups = {"securityGroupIds": [ids.group(request.name, offer.place)]}
    metadata = wanted_metadata(request) | order.mark(order.ranks[0]).labels() | {marks.SIZE_LABEL: str(request.count)}
    body: dict[str, Any] = {
        "vmId": vm_id,
        "dataCenterId": offer.place.region,
        "machineType": hardware.instance_type,
        "gpus": hardware.gpu_count,
        "vcpus": hardware.cpus,
        "memoryGib": hardware.memory,
        "bootDiskImageId": offer.details["image"].id,
        "bootDiskSizeGib": offer.details["disk_size"],
        # The default would let everybody in the project log in.
        "sshKeySource": "SSH_KEY_SOURCE_NONE",
        "customSshKeys": list(map(str, request.ssh_public_keys)),
        "commitmentTerm": NO_COMMITMENT,
        "metadata": metadata,
        **({"nics": [{"networkId": network_id, "assignPublicIp": True, **groups}]} if network_id else groups),
    }
    if network_id:
        metadata[NETWORK_KEY] = network_id
    if mounts:
        metadata[VOLUMES_KEY], body["storageDiskIds"] = volumes.encode(mounts), disk_ids
    if order.expires_at:
        body["expireTime"] = iso_time(order.expires_at)
    return body


def our_unit(vm: Row, now: float) -> Unit | None:
    mark = marks.from_labels(_metadata(vm))
    return _unit(vm, mark, now) if mark else None


def skypilot_unit(vm: Row, now: float) -> Unit | None:
    mark = None if _metadata(vm) else skypilot.mark_from_name(vm["id"], replies.as_timestamp(vm.get("createTime")))
    return _unit(vm, mark, now) if mark else None


def _metadata(vm: Row) -> dict[str, str]:
    return {key: value for key, value in replies.as_dict(vm.get("metadata")).items() if isinstance(value, str)}


def _unit(vm: Row, mark: marks.Mark, now: float) -> Unit | None:
    status = replies.as_text(vm.get("state"))
    if status == "DELETED":
        return None
    state, metadata, host = _STATES.get(status or "", State.UNKNOWN), _metadata(vm), _host(vm)
    # Cudo's own date is the one that deletes the VM, whoever set it. For none, it may show the start of time.
    deleted_at = int(replies.as_timestamp(vm.get("expireTime")) or 0)
    self_destructs = deleted_at > marks.EPOCH
    is_young = now < marks.launched_at(mark.launch_id) + FIRST_BOOT_SECONDS
    holders = [vm, *replies.as_dicts(vm.get("nics"))]
    return Unit(
        vm["id"],
        replace(mark, expires_at=deleted_at) if self_destructs else mark,
        Place(CLOUD, replies.as_text(vm.get("datacenterId"))),
        state,
        cloud_state=status,
        hosts=(host,),
        hardware=_hardware(vm),
        hourly_cost=dollars(replies.as_dict(vm.get("price")).get("totalPriceHr")),
        owner=replies.as_text(metadata.get(marks.OWNER_LABEL)),
        labels=marks.user_labels(metadata),
        image=_first([vm], "privateImageId", "publicImageId", "imageId"),
        is_disposable=state is State.FAILED and is_young and not host.public_ip,
        mounts=volumes.decode(metadata.get(VOLUMES_KEY)),
        self_destructs=self_destructs,
        cluster_size=marks.read_size(metadata.get(marks.SIZE_LABEL)),
        details={
            "metadata": metadata,
            "network": replies.as_text(metadata.get(NETWORK_KEY)),
            "groups": [group for one in holders for group in _list(one.get("securityGroupIds"))],
            "disk_size": replies.number(vm.get("bootDiskSizeGib")),
            "is_committed": vm.get("commitmentTerm") not in (None, "", NO_COMMITMENT),
        },
    )


def _host(vm: Row) -> Host:
    holders = [vm, *replies.as_dicts(vm.get("nics"))]
    public, private = _first(holders, "publicIpAddress", "externalIpAddress"), _first(holders, "internalIpAddress")
    return Host(public or private, 22, "root", public, None if private == public else private)


def _hardware(vm: Row) -> Hardware | None:
    machine_type, model = replies.as_text(vm.get("machineType")), replies.as_text(vm.get("gpuModel"))
    gpus, vcpus, memory = (replies.number(vm.get(field)) for field in ("gpuQuantity", "vcpus", "memory"))
    gpu = parse_gpu(model) if model and gpus else None
    return Hardware(machine_type, gpu, gpus or 0, vcpus, memory) if machine_type else None


def _first(rows: Sequence[Row], *fields: str) -> str | None:
    return next(filter(None, (replies.as_text(row.get(field)) for row in rows for field in fields)), None)


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
