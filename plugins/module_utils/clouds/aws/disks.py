"""EBS: the boot disk's settings, and volumes. A volume is a disk for each node, found by its Name tag."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, RefusedError
from ...base.parallel import map_or_raise
from ...driver import Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import State, Unit
from ...model.volumes import Volume
from ...spec.request import Request
from . import resources, tags
from .api_errors import CLOUD, is_not_found
from .catalogue import InstanceType
from .client import Client, retry_token
from .instances import attached_volumes, device_of
from .wire import at

MAX_GIB, USUAL_BOOT_GIB, MAX_VOLUMES = 65536, 100, 20
# Of gp3: IOPS and MiB a second. The first is included in the price of the space.
TIERS = {"low": (3000, 125), "medium": (6000, 250), "high": (16000, 1000), "ultra": (40000, 2000)}
_IOPS_PER_GIB, _IOPS_PER_MIB = 500, 4


def settings(gib: float, tier: str | None) -> dict[str, Any]:
    iops, throughput = TIERS["ultra" if tier == "best" else tier or "low"]
    iops = max(TIERS["low"][0], min(iops, math.ceil(gib) * _IOPS_PER_GIB))
    return {"VolumeType": "gp3", "Iops": iops, "Throughput": min(throughput, iops // _IOPS_PER_MIB), "Encrypted": True}


def on_network(volumes: Sequence[Volume]) -> list[Volume]:
    return [volume for volume in volumes if volume.type == "network"]


def look_up(client: Client, region: str, volumes: Sequence[Volume]) -> list[Row]:
    names = [name for volume in on_network(volumes) for name in (volume.name, f"{volume.name}-*")]
    rows = client.describe(region, "Volumes", {"tag:Name": names}) if names else []
    # A boot disk bears its instance's tags, and so the cluster's name.
    return [row for row in rows if row.get("status") not in ("deleting", "deleted") and tags.RANKS not in tags.of(row)]


def _meant(rows: Sequence[Row], volume: Volume, rank: int) -> list[Row]:
    """A lone node may also have a disk with the volume's bare name."""

    def named(name: str) -> list[Row]:
        return [row for row in rows if tags.of(row).get("Name") == name]

    return named(volume.disk_name(rank)) or ([] if named(volume.disk_name(0)) else named(volume.name))


def _holder(row: Row) -> str | None:
    return next((str(one.get("instanceId")) for one in replies.as_dicts(row.get("attachmentSet"))), None)


def unsupported_reason(
    request: Request, kind: InstanceType, zone: str, rows: Sequence[Row], cluster_of: Callable[[str], str | None]
) -> str | None:
    """`rows` are the disks of every region that was searched: an existing one decides the zone."""
    local = [volume for volume in request.volumes if volume.type == "instance"]
    if len(request.volumes) > MAX_VOLUMES or len(local) > 1:
        return f"volumes: a node takes {MAX_VOLUMES}, of which one may be its instance store"
    if local and (local[0].size or 1) > kind.instance_store_gb:
        return f"volumes: {kind.hardware.instance_type} has {kind.instance_store_gb:g} GB of instance store"
    for volume in on_network(request.volumes):
        for rank in range(request.count or 1):
            found = _meant(rows, volume, rank)
            if not found and (volume.is_read_only or not 0 < (volume.size or 0) <= MAX_GIB):
                name = volume.disk_name(rank)
                return f"volumes: no disk is named {name}, and only a writable volume with a size up to 64TB makes one"
            if found and (obstacle := _obstacle(request, volume, rank, zone, found, cluster_of)):
                return f"volumes: the disk {tags.of(found[0])['Name']} {obstacle}"
    return None


def _obstacle(
    request: Request,
    volume: Volume,
    rank: int,
    zone: str,
    found: Sequence[Row],
    cluster_of: Callable[[str], str | None],
) -> str | None:
    disk, *others = [row for row in found if row.get("availabilityZone") == zone] or found[:1]
    holder, mark, size = _holder(disk), tags.mark_of(disk), replies.number(disk.get("size")) or 0
    is_doomed = mark and mark.cluster != request.name and tags.of(disk).get(tags.KEEP) == "false"
    obstacles = {
        "can serve only one node": rank > 0 and tags.of(disk)["Name"] == volume.name,
        f"is in {replies.as_text(disk.get('availabilityZone'))}": disk.get("availabilityZone") != zone,
        "shares its name with another": others,
        f"is attached to {holder}": holder and cluster_of(holder) != request.name,
        f"will be deleted with the cluster {mark and mark.cluster}": is_doomed,
        "has failed": disk.get("status") == "error",
        f"has {size:g} GiB, not {volume.size}": size < (volume.size or 0),
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


class Disks:
    def __init__(self, client: Client, made: resources.Resources, region: str, warnings: list[str]) -> None:
        self._client, self._made, self._region, self._warnings = client, made, region, warnings

    def _in_zone(self, zone: str | None, volumes: Sequence[Volume]) -> list[Row]:
        rows = (row for row in look_up(self._client, self._region, volumes) if row.get("availabilityZone") == zone)
        return [row for row in rows if not self._made.is_deleted(self._region, row["volumeId"])]

    def before_launch(self, order: Order) -> list[Step]:
        rows, steps = self._in_zone(order.offer.place.zone, order.request.volumes), []
        for volume in on_network(order.request.volumes):
            found = {rank: _meant(rows, volume, rank) for rank in order.ranks}
            steps += [step for disks in found.values() for disk in disks for step in self._adopt(volume, disk)]
            if new := [rank for rank, disks in found.items() if not disks]:
                until = "down or reap removes them" if volume.auto_delete else "you delete them"
                warning = f"aws: the disks of the volume {volume.name} bill on top of hourly_cost, until {until}."
                what = f"{len(new)} disk(s) of {volume.size} GiB for the volume {volume.name}"
                steps.append(Step(f"create {what}", partial(self._create_all, order, volume, new), warning))
        return steps

    def _adopt(self, volume: Volume, disk: Row) -> list[Step]:
        name, is_doomed = tags.of(disk)["Name"], tags.of(disk).get(tags.KEEP) == "false"
        if volume.auto_delete and not is_doomed:
            self._warnings.append(f"aws: the disk {name} was there before, so it stays in spite of auto_delete.")

        def keep() -> None:
            fields = {"ResourceId": [disk["volumeId"]], "Tag": tags.as_fields({tags.KEEP: "true"})}
            self._client.write(self._region, "tag a disk", "CreateTags", fields)

        return [Step(f"mark the disk {name} to be kept", keep)] * (is_doomed and not volume.auto_delete)

    def _create_all(self, order: Order, volume: Volume, ranks: Sequence[int]) -> None:
        def create(rank: int) -> None:
            name, mark, place = volume.disk_name(rank), order.mark(rank), order.offer.place
            marked = mark.labels() | {"Name": name, tags.KEEP: str(not volume.auto_delete).lower()}
            fields = {
                "AvailabilityZone": place.zone,
                "Size": volume.size,
                "ClientToken": retry_token(mark, order.attempt, name),
                **settings(volume.size or 1, volume.tier),
                **tags.on_creation(tags.asked_for(order.request) | marked, "volume"),
            }
            cloud_id = self._client.call(
                self._region, "create a disk", "CreateVolume", fields, lambda reply: str(reply["volumeId"])
            )
            self._made.note(resources.resource(resources.DISK, cloud_id, mark, place, is_kept=not volume.auto_delete))

        map_or_raise(create, ranks)

    def corrections(self, units: Sequence[Unit]) -> list[Step]:
        """A disk can be attached only to a node that runs."""
        running = [unit for unit in units if unit.state is State.RUNNING and "row" in unit.details]
        due = [unit for unit in running if _unattached(unit.details["row"])]
        made_by = {disk.mark.rank: disk.mark.launch_id for disk in self._made.made(resources.DISK)}
        due += [
            one
            for one in running
            if one not in due and made_by.get(one.mark.rank, one.mark.launch_id) != one.mark.launch_id
        ]
        return [
            Step(f"attach the disks of {len(due)} node(s)", lambda: partial(self._advance, due), changes_nodes=True)
        ] * bool(due)

    def _advance(self, units: Sequence[Unit]) -> bool:
        listed = self._client.instances(self._region, tags.of_cluster(units[0].mark.cluster))
        rows = {row["instanceId"]: row for row in listed}
        latest = [(unit, rows.get(unit.cloud_id, unit.details["row"])) for unit in units]
        due = [
            (unit, number, volume)
            for unit, row in latest
            if at(row, "instanceState", "name") == "running"
            for number, volume in _unattached(row).items()
        ]
        disks = self._in_zone(units[0].place.zone, list({volume: None for *__, volume in due}))
        map_or_raise(lambda entry: self._attach(*entry, disks), due)
        if not due:
            self._drop_twins(latest)
        return not due

    def _attach(self, unit: Unit, number: int, volume: Volume, disks: Sequence[Row]) -> None:
        found = _meant(disks, volume, unit.mark.rank)
        if len(found) > 1:  # Two launches at once have each made one.
            found = [row for row in found if (mark := tags.mark_of(row)) and mark.launch_id == unit.mark.launch_id]
        if len(found) != 1:
            if any(one.mark.rank == unit.mark.rank for one in self._made.made(resources.DISK)):
                return  # It is not listed yet.
            problem = f"{unit.node_names[0]} needs exactly one disk named {volume.disk_name(unit.mark.rank)}"
            raise FleetError(Kind.CONFLICT, problem, "Make or rename it, or remove the cluster.", cloud=CLOUD)
        if found[0].get("status") != "available":
            return
        fields = {"VolumeId": found[0]["volumeId"], "InstanceId": unit.cloud_id, "Device": device_of(number)}
        try:
            self._client.write(self._region, "attach a disk", "AttachVolume", fields)
        except RefusedError as error:
            if error.kind is not Kind.CONFLICT and not is_not_found(error.code):  # The next poll looks again.
                raise

    def _drop_twins(self, nodes: Sequence[tuple[Unit, Row]]) -> None:
        """The blank disks that this run has made for ranks which another launch then won."""
        for disk in self._made.made(resources.DISK):
            for unit, row in nodes:
                is_lost = unit.mark.rank == disk.mark.rank and unit.mark.launch_id != disk.mark.launch_id
                if is_lost and disk.cloud_id not in attached_volumes(row).values():
                    self._made.delete(disk)


def _unattached(row: Row) -> dict[int, Volume]:
    wanted, attached = tags.volumes_in(tags.of(row)), attached_volumes(row)
    return {
        number: one for number, one in wanted.items() if one.type == "network" and device_of(number) not in attached
    }
