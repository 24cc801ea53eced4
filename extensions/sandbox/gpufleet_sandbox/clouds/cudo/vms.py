"""A VM on the wire: the bodies that make and change one, and how it is shown."""

from __future__ import annotations

from datetime import datetime

from ..base import Record, timestamp
from .catalogue import MachineType, Parts
from .project import DATA_CENTRE, Project
from .wire import FLAG, ID, INVALID_ARGUMENT, POSITIVE, TEXT, TEXTS, Json, api_error, message

NO_TERM = "COMMITMENT_TERM_NONE"
TERMS = [NO_TERM, "COMMITMENT_TERM_1_MONTH", *(f"COMMITMENT_TERM_{months}_MONTHS" for months in (3, 6, 12, 24, 36, 60))]
METADATA: Json = {"type": "object", "additionalProperties": TEXT}
EXPIRY_FIELDS: dict[str, Json] = {"expireTime": TEXT, "ttl": {"type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?s$"}}
NEW_EXPIRY = message(**EXPIRY_FIELDS)
NEW_METADATA = message(metadata=METADATA, merge=FLAG)
NEW_VM = message(
    *("vmId", "dataCenterId", "machineType", "vcpus", "memoryGib", "gpus", "bootDiskImageId"),
    vmId=ID,
    dataCenterId=DATA_CENTRE,
    machineType=TEXT,
    vcpus=POSITIVE,
    memoryGib=POSITIVE,
    gpus={"type": "integer", "minimum": 0},
    bootDiskImageId=TEXT,
    bootDiskSizeGib=POSITIVE,
    sshKeySource={"enum": [f"SSH_KEY_SOURCE_{name}" for name in ("UNKNOWN", "PROJECT", "USER", "NONE")]},
    customSshKeys=TEXTS,
    metadata=METADATA,
    nics={"type": "array", "items": message(networkId=TEXT, assignPublicIp=FLAG, securityGroupIds=TEXTS)},
    securityGroupIds=TEXTS,
    storageDiskIds=TEXTS,
    commitmentTerm={"enum": TERMS},
    startScript=TEXT,
    password=TEXT,
    validateOnly=FLAG,
    **EXPIRY_FIELDS,
    # The vendor's Python client follows the API of 2025, which had these too.
    bootDisk=message("sizeGib", sizeGib=POSITIVE, id=TEXT, storageClass=TEXT),
    cpuModel=TEXT,
    gpuModel=TEXT,
)
SHORT_STATES = {"PENDING": "pend", "STARTING": "boot", "ACTIVE": "runn", "STOPPED": "poff", "FAILED": "fail"}


def expiry(body: Json, now: float) -> float | None:
    if "ttl" in body and "expireTime" in body:
        raise api_error(INVALID_ARGUMENT, "Only one of expireTime and ttl may be set")
    if "expireTime" not in body:
        return now + float(body["ttl"][:-1]) if "ttl" in body else None
    try:
        moment = datetime.fromisoformat(body["expireTime"].replace("Z", "+00:00"))
    except ValueError:
        moment = None
    if not (moment and moment.tzinfo and moment.timestamp() > now):
        raise api_error(INVALID_ARGUMENT, "expireTime must be a time in the future")
    return moment.timestamp()


def parts(order: Json) -> Parts:
    return Parts(order["gpus"], order["vcpus"], order["memoryGib"], order["bootDiskSizeGib"])


def has_public_address(order: Json) -> bool:
    return not order["nics"] or any(nic.get("assignPublicIp") for nic in order["nics"])


def view(vm: Record, machine_type: MachineType, project: Project) -> Json:
    order, image = vm.order, vm.order["bootDiskImageId"]
    machine = vm.machines[0] if vm.machines and vm.started_at else None
    public = machine.ssh_host if machine and has_public_address(order) else ""
    addresses = {"externalIpAddress": public, "internalIpAddress": machine.address if machine and order["nics"] else ""}
    groups = {"securityGroupIds": list(order["securityGroupIds"])}
    return {
        "id": vm.id,
        "projectId": project.id,
        "datacenterId": order["dataCenterId"],
        "machineType": order["machineType"],
        "state": vm.status,
        "shortState": SHORT_STATES.get(vm.status, "unkn"),
        "vcpus": order["vcpus"],
        "memory": order["memoryGib"],
        "gpuModel": machine_type.gpu_model,
        "gpuModelId": machine_type.gpu_model_id,
        "gpuQuantity": order["gpus"],
        "bootDiskSizeGib": order["bootDiskSizeGib"],
        "storageDisks": [disk for disk in project.disks.values() if disk["vmId"] == vm.id],
        "imageId": image,
        "privateImageId" if image in project.images else "publicImageId": image,
        "publicIpAddress": public,
        **addresses,
        "nics": [{"networkId": nic.get("networkId", ""), **addresses, **groups} for nic in order["nics"] or [{}]],
        **groups,
        "metadata": dict(order["metadata"]),
        "createTime": timestamp(vm.created_at),
        **({"expireTime": timestamp(order["expires_at"])} if order["expires_at"] else {}),
        "commitmentTerm": order["commitmentTerm"],
        "price": machine_type.prices(parts(order), has_public_address=has_public_address(order)),
    }
