"""Volumes, as storage disks. A disk lives in one data centre and attaches to one VM."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from ...base.errors import FleetError, Kind, combined
from ...base.parallel import map_keeping_errors
from ...driver import Operation, Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place
from ...model.volumes import Mount, Volume
from ...spec.request import Request
from . import ids, tags
from .client import CLOUD, Client

# Cudo does not say which device a disk becomes. The node takes the free one of the volume's size.
DEVICES = ("/dev/[sv]d[a-z]",)
SIZE_TOLERANCE = 0.02
DISKS_AT_ONCE = 8
_USABLE_STATES = ("READY", "ATTACHED")


@dataclass(frozen=True)
class Disks:
    """The project's disks, as one listing showed them."""

    rows: Mapping[str, Row]

    def id_for(self, volume: Volume, rank: int) -> str:
        """A lone node may also have a disk with the volume's bare name."""
        has_bare_name = volume.name in self.rows and volume.disk_name(0) not in self.rows
        return volume.name if has_bare_name else volume.disk_name(rank)

    def mounts(self, request: Request, rank: int) -> list[Mount]:
        return [Mount(replace(volume, size=self._size(volume, rank)), DEVICES) for volume in request.volumes]

    def _size(self, volume: Volume, rank: int) -> float | None:
        return int(replies.number(self.rows.get(self.id_for(volume, rank), {}).get("sizeGib")) or 0) or volume.size

    def unsupported_reason(self, request: Request, place: Place) -> str | None:
        for rank in range(request.count or 1):
            for volume in request.volumes:
                if reason := _lacking(volume) or self._obstacle(request, volume, rank, place):
                    return f"volumes: {reason}"
            for one, other in combinations((mount.volume for mount in self.mounts(request, rank)), 2):
                if math.isclose(one.size or 0, other.size or 0, rel_tol=SIZE_TOLERANCE):
                    return f"volumes: a node tells disks apart by size, and {one.name} and {other.name} are too close"
        return None

    def _obstacle(self, request: Request, volume: Volume, rank: int, place: Place) -> str | None:
        disk_id = self.id_for(volume, rank)
        disk = self.rows.get(disk_id)
        if disk is None:
            if volume.is_read_only or not volume.size:
                return f"there is no disk {disk_id}, and only a writable volume with a size makes one"
            return f"the id {disk_id} is over {ids.MAX_LENGTH} characters" if len(disk_id) > ids.MAX_LENGTH else None
        holder, centre, state = (replies.as_text(disk.get(name)) for name in ("vmId", "dataCenterId", "diskState"))
        size = self._size(volume, rank) or 0
        obstacles = {
            "can serve only one node": rank > 0 and disk_id == volume.name,
            f"is in {centre}": centre != place.region,
            "is a VM's boot disk": disk.get("diskType") == "DISK_TYPE_BOOT",
            f"is attached to {holder}": holder and not ids.could_be_node_of(request.name, holder),
            f"is {state}": state in ("FAILED", "DISABLED", "DELETING"),
            f"has {size} GiB, not {volume.size}": size < (volume.size or 0),
        }
        return next((f"the disk {disk_id} {reason}" for reason, applies in obstacles.items() if applies), None)


def _lacking(volume: Volume) -> str | None:
    if volume.type == "instance":
        return "its VMs have no instance storage"
    return f"its disks come in one tier, so {volume.name} cannot be {volume.tier}" if volume.tier else None


class DiskSetup:
    """Gives each new rank its disks. `warnings` is the driver's list."""

    def __init__(self, client: Client, order: Order, now: float, warnings: list[str]) -> None:
        self._client, self._order, self._now, self._warnings = client, order, int(now), warnings
        # Tags first: a tag is made before its disk, so one that then has no disk is stale, or seconds old.
        found = filter(None, map(tags.read, client.list_all("security-groups").values()))
        self._tags = {tag.thing_id: tag for tag in found if tag.kind == tags.DISK}
        self.disks = Disks(client.list_all("disks"))

    def steps(self) -> list[Step]:
        due, unready = [], []
        for volume in self._order.request.volumes:
            ranks = {self.disks.id_for(volume, rank): rank for rank in self._order.ranks}
            existing = [disk_id for disk_id in ranks if disk_id in self.disks.rows]
            due += [step for disk_id in existing for step in self._adopt(volume, disk_id)]
            unready += [one for one in existing if self.disks.rows[one].get("diskState") not in _USABLE_STATES]
            if new := [self._tag(volume, one, rank) for one, rank in ranks.items() if one not in existing]:
                what = f"{len(new)} disk(s) of {volume.size} GiB for the volume {volume.name}"
                due.append(Step(f"create {what}", partial(self._create, new, volume), _billing_warning(volume)))
        if unready:
            due.append(Step(f"wait for the disk {unready[0]}", lambda: partial(self._are_ready, unready)))
        return due

    def _tag(self, volume: Volume, disk_id: str, rank: int) -> tags.Tag:
        place = self._order.offer.place
        return tags.Tag(tags.DISK, disk_id, self._order.mark(rank), place, self._now, keep=not volume.auto_delete)

    def _adopt(self, volume: Volume, disk_id: str) -> list[Step]:
        tag = self._tags.get(disk_id)
        doomed = tag if tag and not tag.keep and tag.describes(self.disks.rows[disk_id]) else None
        if volume.auto_delete and doomed and doomed.mark.cluster == self._order.request.name:
            return []
        if volume.auto_delete:
            self._warnings.append(f"cudo: the disk {disk_id} was there before, so it stays in spite of auto_delete.")
        if not doomed:
            return []
        # Its first cluster has expired without a teardown, which would still take the disk along.
        return [
            Step(f"mark the disk {disk_id} to be kept", partial(tags.rewrite, self._client, replace(doomed, keep=True)))
        ]

    def _create(self, new: Sequence[tags.Tag], volume: Volume) -> Operation:
        def create(tag: tags.Tag) -> None:
            tags.create_tagged(self._client, tag, {"sizeGib": volume.size}, self._tags.get(tag.thing_id))

        if errors := [
            result for result in map_keeping_errors(create, new, DISKS_AT_ONCE) if isinstance(result, FleetError)
        ]:
            raise combined(errors)
        return partial(self._are_ready, [tag.thing_id for tag in new])

    def _are_ready(self, disk_ids: Sequence[str]) -> bool:
        rows = self._client.list_all("disks")
        states = {disk_id: rows.get(disk_id, {}).get("diskState") for disk_id in disk_ids}
        if failed := [disk_id for disk_id, state in states.items() if state == "FAILED"]:
            next_step = "Try later, or another region."
            raise FleetError(Kind.CAPACITY, f"the disk {failed[0]} could not be made", next_step, cloud=CLOUD)
        return all(state in _USABLE_STATES for state in states.values())


def _billing_warning(volume: Volume) -> str:
    until = "down or reap removes them" if volume.auto_delete else "you delete them"
    return f"cudo: the disks of the volume {volume.name} bill on top of hourly_cost, until {until}."
