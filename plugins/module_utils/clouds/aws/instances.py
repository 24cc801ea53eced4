"""Listing instances. EC2's reads lag its writes, so only the state `terminated` shows that one is gone."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...base.errors import FleetError, Kind
from ...http import replies
from ...http.replies import Row
from ...model import marks, skypilot
from ...model.cluster import Hardware, Host, Place, State, Unit
from ...model.volumes import Mount
from . import catalogue, tags
from .api_errors import CLOUD
from .client import Client
from .wire import at, text_at

STATES = {
    "pending": State.PENDING,
    "running": State.RUNNING,
    "stopping": State.STOPPING,
    "stopped": State.STOPPED,
    "shutting-down": State.TERMINATING,
}
# How long an instance that no listing shows still counts. A terminated one stays listed for longer.
LAG_SECONDS = 600
NO_SPOT_STOP = "one-time spot instances cannot be stopped"
INSTANCE_STORE = "/dev/disk/by-id/nvme-Amazon_EC2_NVMe_Instance_Storage_*"
_BY_A_PERSON = "Client.UserInitiatedShutdown"
_END_KINDS = {"Client.VolumeLimitExceeded": Kind.QUOTA, "Client.InternalError": Kind.INVALID}


@dataclass(frozen=True)
class _Ending:
    code: str | None
    message: str | None


def device_of(volume_number: int) -> str:
    return f"/dev/sd{chr(ord('f') + volume_number)}"


def attached_volumes(row: Row) -> dict[str, str]:
    """Their ids, by device."""
    mappings = replies.as_dicts(row.get("blockDeviceMapping"))
    in_place = (one for one in mappings if at(one, "ebs", "status") in ("attached", "in-use"))
    return {str(one.get("deviceName")): str(text_at(one, "ebs", "volumeId")) for one in in_place}


class Instances:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._known: dict[str, tuple[Unit, float]] = {}  # With the time of the last sign of each.
        self._endings: dict[str, _Ending] = {}
        self._gone: set[str] = set()

    def units(self, cluster: str | None) -> list[Unit]:
        def read(region: str) -> list[tuple[str, Row]]:
            return [(region, row) for row in self._client.instances(region, tags.of_cluster(cluster))]

        found, now = self._client.everywhere(read), self._client.clock.now()
        with self._lock:
            for region, row in found:
                self._take_in(region, row, now)
            self._known = {
                cloud_id: (unit, seen_at)
                for cloud_id, (unit, seen_at) in self._known.items()
                if cloud_id not in self._gone and now < seen_at + LAG_SECONDS
            }
            return [unit for unit, __ in self._known.values() if cluster in (None, unit.mark.cluster)]

    def _take_in(self, region: str, row: Row, now: float) -> None:
        cloud_id, status = row["instanceId"], text_at(row, "instanceState", "name")
        if status in ("shutting-down", "terminated"):
            self._endings[cloud_id] = _Ending(
                text_at(row, "stateReason", "code"), text_at(row, "stateReason", "message")
            )
        if status == "terminated":
            self._gone.add(cloud_id)
        elif mark := tags.instance_mark(row):
            self._known[cloud_id] = _unit(region, row, mark), now
        else:
            self._known.pop(cloud_id, None)

    def expect(self, units: Sequence[Unit]) -> None:
        with self._lock:
            self._known = {unit.cloud_id: (unit, self._client.clock.now()) for unit in units} | self._known

    def cluster_of(self, cloud_id: str) -> str | None:
        known = self._known.get(cloud_id)
        return known[0].mark.cluster if known else None

    def have_started(self, ids: Sequence[str]) -> bool:
        """From the listings so far. Raises why, if AWS has ended a launch that it had accepted."""
        for ending in filter(None, map(self._endings.get, ids)):
            if ending.code and ending.code != _BY_A_PERSON:
                kind, problem = _END_KINDS.get(ending.code, Kind.CAPACITY), ending.message or ending.code
                next_step = (
                    "Try later, or another region or GPU."
                    if kind is Kind.CAPACITY
                    else "Check the disks' quota and key."
                )
                raise FleetError(kind, f"an instance was terminated while starting: {problem}", next_step, cloud=CLOUD)
        return not any(known[0].state is State.PENDING for known in map(self._known.get, ids) if known)

    def was_deleted(self, cloud_id: str) -> bool | None:
        """None where AWS has not said."""
        ending = self._endings.get(cloud_id)
        return ending.code == _BY_A_PERSON if ending and ending.code else None

    def skypilot_units(self) -> list[Unit]:
        def read(region: str) -> list[Unit]:
            rows = self._client.instances(region, {"tag-key": ["skypilot-cluster-name", "skypilot-head-node"]})
            units = [
                _unit(region, row, mark)
                for row in rows
                if text_at(row, "instanceState", "name") != "terminated"
                and not tags.instance_mark(row)
                and (mark := skypilot.mark_from_labels(tags.of(row)))
            ]
            names = sorted({unit.hardware.instance_type for unit in units if unit.hardware})
            types = catalogue.types(self._client, region, names) if names else {}
            return [_described(unit, types) for unit in units]

        return self._client.everywhere(read)


def _described(unit: Unit, types: dict[str, catalogue.InstanceType]) -> Unit:
    if not unit.hardware or unit.hardware.instance_type not in types:
        return unit
    return replace(unit, hardware=replace(types[unit.hardware.instance_type].hardware, spot=unit.hardware.spot))


def _unit(region: str, row: Row, mark: marks.Mark) -> Unit:
    found, status, kind = tags.of(row), text_at(row, "instanceState", "name"), text_at(row, "instanceType") or ""
    state, spot = STATES.get(status or "", State.UNKNOWN), row.get("instanceLifecycle") == "spot"
    noted = tags.decode_hardware(found, kind)
    public_ip, private_ip = row.get("ipAddress"), row.get("privateIpAddress")
    # A node that is to get an Elastic IP must count as running first, since only then can it have one.
    ssh_host = public_ip or (None if found.get(tags.ADDRESS) == tags.AUTOMATIC else private_ip)
    price = replies.number(found.get(tags.PRICE)) if noted else None
    return Unit(
        row["instanceId"],
        mark,
        Place(CLOUD, region, text_at(row, "placement", "availabilityZone")),
        state,
        cloud_state=status,
        hosts=(Host(ssh_host, 22, found.get(tags.USER, "ubuntu"), public_ip, private_ip),),
        hardware=replace(noted or Hardware(kind), spot=spot, is_arm=row.get("architecture") == "arm64")
        if kind
        else None,
        hourly_cost=0 if state is State.STOPPED else price,
        reason=None if state in (State.RUNNING, State.PENDING) else text_at(row, "stateReason", "message"),
        owner=replies.as_text(found.get(marks.OWNER_LABEL)),
        labels=tags.labels_in(found, mark.cluster),
        image=text_at(row, "imageId"),
        network_tier="best" if tags.EFA in found else "standard",
        mounts=_mounts(row),
        cluster_size=marks.read_size(found.get(marks.SIZE_LABEL)),
        why_no_stop=NO_SPOT_STOP if spot else None,
        details={"row": row, "tags": found},
    )


def _mounts(row: Row) -> tuple[Mount, ...]:
    """A volume that has yet to be attached has no device."""
    attached = attached_volumes(row)

    def devices(number: int) -> tuple[str, ...]:
        volume_id = attached.get(device_of(number))
        return (f"/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_{volume_id.replace('-', '')}",) if volume_id else ()

    return tuple(
        Mount(volume, (INSTANCE_STORE,) if volume.type == "instance" else devices(number))
        for number, volume in tags.volumes_in(tags.of(row)).items()
    )
