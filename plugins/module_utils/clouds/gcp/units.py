"""Reading VMs and TPU nodes as units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...http import replies
from ...http.replies import Row
from ...model import marks, volumes
from ...model.cluster import Host, State, Unit
from ...model.marks import Mark
from . import facts
from .machines import GPU_SHARES, Shape, tpu_shape
from .names import last, path_of, place_of

VM_FIELDS = (
    "status,statusMessage,labels,labelFingerprint,machineType,guestAccelerators,scheduling,creationTimestamp,"
    "metadata/items,disks(boot,type,source),networkInterfaces(network,subnetwork,networkIP,accessConfigs(type,natIP))"
)
NO_FLEX_START_STOP = "flex-start VMs cannot be stopped"
_SSH_PORT = 22
_VM_STATES = {
    **dict.fromkeys(("PENDING", "PROVISIONING", "STAGING", "REPAIRING"), State.PENDING),
    "RUNNING": State.RUNNING,
    # A VM that is being deleted shows as stopping too.
    **dict.fromkeys(("PENDING_STOP", "STOPPING", "SUSPENDING", "DEPROVISIONING"), State.STOPPING),
    **dict.fromkeys(("TERMINATED", "STOPPED", "SUSPENDED"), State.STOPPED),
}
_TPU_STATES = {
    **dict.fromkeys(("CREATING", "STARTING", "RESTARTING", "REIMAGING", "REPAIRING", "UNHIDING"), State.PENDING),
    "READY": State.RUNNING,
    "STOPPING": State.STOPPING,
    "STOPPED": State.STOPPED,
    "DELETING": State.TERMINATING,
    **dict.fromkeys(("PREEMPTED", "TERMINATED"), State.FAILED),
}


def _host(public: object, private: object, user: object, *, is_public: bool) -> Host:
    """A node that is to have a public address cannot be reached until it has."""
    known = Host(public_ip=replies.as_text(public), private_ip=replies.as_text(private))
    address = known.public_ip or (None if is_public else known.private_ip)
    return Host(address, _SSH_PORT, replies.as_text(user), known.public_ip, known.private_ip)


def _first(value: object) -> Row:
    return next(iter(replies.as_dicts(value)), {})


def _unit(cloud_id: str, mark: Mark, shape: Shape, row: Row, metadata: Row, details: Mapping[str, Any]) -> Unit:
    """What VMs and TPUs share."""
    known, labels = facts.read(metadata), replies.as_dict(row.get("labels"))
    return Unit(
        cloud_id,
        mark,
        place_of(shape.zone),
        State.UNKNOWN,
        owner=_owner(known.get("owner"), labels.get(marks.OWNER_LABEL)),
        labels=marks.user_labels(labels, "goog-"),
        cluster_size=marks.read_size(labels.get(marks.SIZE_LABEL)),
        image=replies.as_text(known.get("image")),
        network_tier="best" if known.get("network_tier") == "best" else "standard",
        mounts=volumes.decode(metadata.get(facts.VOLUMES_KEY)),
        details={"facts": known, "labels": labels, **details},
    )


def _owner(launched_by: object, label: object) -> str | None:
    """The facts have the name as it was written. The label differs from them once the cluster has been taken over."""
    is_unchanged = launched_by and label in (None, marks.owner_as_label(str(launched_by)))
    return replies.as_text(launched_by if is_unchanged else label)


def _cost(known: Row, state: State, hosts: int) -> float | None:
    price = replies.number(known.get("price"))
    return None if price is None or state in (State.STOPPED, State.FAILED) else price * hosts


def of_vm(row: Row, mark: Mark, user: str | None = None) -> Unit:
    items = replies.as_dicts(replies.as_dict(row.get("metadata")).get("items"))
    metadata = {str(item.get("key")): item.get("value") for item in items}
    known, scheduling = facts.read(metadata), replies.as_dict(row.get("scheduling"))
    nic, card, disks = (
        _first(row.get("networkInterfaces")),
        _first(row.get("guestAccelerators")),
        replies.as_dicts(row.get("disks")),
    )
    machine_type = replies.as_text(last(row.get("machineType", ""))) or "unknown"
    shape = Shape(
        machine_type,
        row["scope"],
        replies.number(known.get("cpus")),
        replies.number(known.get("memory")),
        replies.as_text(last(card.get("acceleratorType", "")) or known.get("gpu")),
        GPU_SHARES.get(machine_type) or int(replies.number(card.get("acceleratorCount") or known.get("gpus")) or 0),
        has_arm_cpus=bool(known.get("arm")),
    )
    details = {
        "path": row["path"],
        "network": path_of(nic.get("network", "")) or None,
        "subnet": path_of(nic.get("subnetwork", "")) or None,
        "scheduling": scheduling,
        "label_fingerprint": row.get("labelFingerprint"),
        "boot_disk": next((path_of(disk.get("source")) for disk in disks if disk.get("boot")), None),
        "has_local_ssds": any(disk.get("type") == "SCRATCH" for disk in disks),
        "group": last(metadata["created-by"]) if "/instanceGroupManagers/" in str(metadata.get("created-by")) else None,
    }
    status = replies.as_text(row.get("status"))
    state, is_flex_start = (
        _VM_STATES.get(status or "", State.UNKNOWN),
        scheduling.get("provisioningModel") == "FLEX_START",
    )
    unit = _unit(f"{shape.zone}/{row['name']}", mark, shape, row, metadata, details)
    has_limit = "terminationTime" in scheduling or (
        is_flex_start and facts.options(unit).get("enforce_ttl") and mark.expires_at
    )
    is_enforced = bool(has_limit) and scheduling.get("instanceTerminationAction") == "DELETE"
    login, access = known.get("user") or user or facts.DEFAULT_USER, nic.get("accessConfigs")
    return replace(
        unit,
        state=state,
        cloud_state=status,
        hosts=(_host(_first(access).get("natIP"), nic.get("networkIP"), login, is_public=bool(access)),),
        hardware=shape.hardware(
            spot=scheduling.get("provisioningModel") == "SPOT" or bool(scheduling.get("preemptible"))
        ),
        hourly_cost=_cost(known, state, 1),
        bills_for_disks_alone=state is State.STOPPED,
        reason=replies.as_text(row.get("statusMessage")),
        # Stopping a VM clears its termination timestamp.
        self_destructs=is_enforced and state is not State.STOPPED,
        why_no_stop=NO_FLEX_START_STOP if is_flex_start else None,
        why_no_redate=_why_no_redate(status, is_flex_start=is_flex_start) if is_enforced else None,
    )


def _why_no_redate(status: str | None, *, is_flex_start: bool) -> str | None:
    if is_flex_start:
        return "flex-start fixed how long its VMs run"
    if status in ("TERMINATED", "STOPPED"):
        return None
    return "GCP enforces it, and moves it only on stopped VMs. Stop them first, or launch with gcp_enforce_ttl false"


def why_tpu_cannot_stop(hosts: int, is_spot: bool, is_queued: object) -> str | None:
    unstoppable = {"a TPU slice": hosts > 1, "a spot TPU": is_spot, "a queued TPU": is_queued}
    return next((f"{what} cannot be stopped" for what, applies in unstoppable.items() if applies), None)


def of_tpu(row: Row, mark: Mark, user: str | None = None) -> Unit:
    metadata, zone = replies.as_dict(row.get("metadata")), row["name"].split("/")[3]
    shape, known = tpu_shape(replies.as_text(row.get("acceleratorType")) or "unknown", zone), facts.read(metadata)
    login, status = known.get("user") or user or facts.DEFAULT_USER, replies.as_text(row.get("state"))
    is_public = bool(replies.as_dict(row.get("networkConfig")).get("enableExternalIps"))
    hosts = [
        _host(
            replies.as_dict(one.get("accessConfig")).get("externalIp"), one.get("ipAddress"), login, is_public=is_public
        )
        for one in replies.as_dicts(row.get("networkEndpoints"))
    ]
    # A slice shows its hosts only while it has them, and holds their ranks all the time.
    hosts += [Host()] * ((shape.tpu_type.hosts if shape.tpu_type else 1) - len(hosts))
    state, tier = _TPU_STATES.get(status or "", State.UNKNOWN), replies.as_dict(row.get("schedulingConfig"))
    is_spot, options = bool(tier.get("spot") or tier.get("preemptible")), replies.as_dict(known.get("options"))
    details = {"path": row["name"], "is_tpu": True, "queued_resource": row.get("queuedResource")}
    details |= {"network": options.get("network"), "subnet": options.get("subnet")}
    return replace(
        _unit(f"{zone}/tpu/{last(row['name'])}", mark, shape, row, metadata, details),
        state=state,
        cloud_state=status,
        hosts=tuple(hosts),
        hardware=shape.hardware(spot=is_spot),
        hourly_cost=_cost(known, state, len(hosts)),
        bills_for_disks_alone=state is State.STOPPED,
        reason=replies.as_text(row.get("healthDescription")),
        is_whole_cluster=len(hosts) > 1,
        is_disposable=state is State.FAILED,
        why_no_stop=why_tpu_cannot_stop(len(hosts), is_spot, row.get("queuedResource")),
        why_no_redate="the TPU is still being created" if status == "CREATING" else None,
    )
