"""Listing, making and deleting Atlas filesystems."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from urllib.parse import quote

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, OutcomeUnknownError
from ...base.parallel import map_or_raise
from ...driver import Operation, Order, Preparation, Step
from ...http import replies
from ...model.cluster import Unit
from ...model.volumes import Mount, Volume
from . import atlas_volumes
from .atlas_instances import attached_filesystems
from .atlas_regions import Region, Regions
from .atlas_session import CLOUD
from .atlas_volumes import Filesystem

# A create has no retry token. One whose reply was lost gets this long to show in the list before it is sent again.
LISTING_GRACE_SECONDS = 30
MAX_SENDS = 3


class Filesystems:
    def __init__(self, regions: Regions, clock: Clock) -> None:
        self._regions = regions
        self._clock = clock
        self._made: dict[str, Filesystem] = {}  # By this run, which alone may take them back.

    def read(self, region: Region) -> list[Filesystem]:
        return region.list_all("filesystems", partial(atlas_volumes.read_filesystem, region.name))

    def read_everywhere(self) -> list[Filesystem]:
        return [one for found in map_or_raise(self.read, self._regions.all()) for one in found]

    def mounts(self, order: Order) -> list[Mount]:
        """Once the steps that make the filesystems have been taken."""
        mounts = []
        for volume in order.request.volumes:
            filesystem = _chosen(order, volume, order.prepared["filesystems"])
            if filesystem is None:
                raise FleetError(Kind.CONFLICT, f"volume {volume.name} was just deleted", "Run again.", cloud=CLOUD)
            mounts.append(filesystem.mount(volume))
        return mounts

    def prepare(self, order: Order) -> Preparation:
        if not order.request.volumes:
            return Preparation()
        region = self._regions.named(order.offer.place.region)
        notes = {"filesystems": self.read(region)}
        missing = [volume for volume in order.request.volumes if not _chosen(order, volume, notes["filesystems"])]
        for volume in missing:
            if reason := atlas_volumes.unsupported_reason(volume, order.request.name, region.name, []):
                raise FleetError(Kind.CONFLICT, f"volume {volume.name}: {reason}", "Run again.", cloud=CLOUD)
        make = partial(self._make, region, order, notes)
        steps = [
            Step(f"create a filesystem of {one.size} GiB for volume {one.name}", partial(make, one)) for one in missing
        ]
        return Preparation(steps, notes)

    def _make(self, region: Region, order: Order, notes: dict[str, list[Filesystem]], volume: Volume) -> Operation:
        body = {"name": atlas_volumes.name_for(volume, order.mark(0)), "size": f"{volume.size}Gi"}
        losses: list[float] = []
        is_accepted = False

        def send() -> None:
            nonlocal is_accepted
            try:
                is_accepted = bool(region.create("a filesystem", "/filesystems", body))
            except OutcomeUnknownError:
                losses.append(self._clock.now())
                if len(losses) == MAX_SENDS:
                    raise

        def is_listed() -> bool:
            notes["filesystems"] = self.read(region)
            if made := {one.id: one for one in notes["filesystems"] if one.name == body["name"]}:
                self._made |= made
                return True
            if not is_accepted and self._clock.now() >= losses[-1] + LISTING_GRACE_SECONDS:
                send()
            return False

        send()
        return is_listed

    def steps_to_drop_surplus(self, units: Sequence[Unit]) -> list[Step]:
        """This run made them, but the nodes that stayed have a racing run's."""
        attached = {one for unit in units for one in unit.details["filesystems"]}
        served = {mount.volume.name for unit in units for mount in unit.mounts}
        surplus = [one for one in self._made.values() if attached and one.id not in attached]
        return [
            Step(f"remove the unused filesystem {one.name}", partial(self.delete, one.region, one.id))
            for one in surplus
            if one.volume_name in served
        ]

    def delete(self, region_name: str | None, filesystem_id: str) -> Operation:
        region = self._regions.named(region_name)
        _refuse_while_attached(region, filesystem_id)
        region.write("delete a filesystem", "DELETE", f"/filesystems/{quote(filesystem_id, safe='')}")
        self._made.pop(filesystem_id, None)
        return lambda: all(one.id != filesystem_id for one in self.read(region))


def _chosen(order: Order, volume: Volume, listed: list[Filesystem]) -> Filesystem | None:
    attached = order.request.inherited.get("filesystems", frozenset())
    return next(iter(atlas_volumes.candidates(volume, order.request.name, listed, attached)), None)


def _refuse_while_attached(region: Region, filesystem_id: str) -> None:
    """The API promises no such refusal, and somebody else's instance may be working on the data."""
    users = [row for row in region.list_all("instances", dict) if filesystem_id in attached_filesystems(row)]
    if users:
        # A conflict is waited out, which helps only with instances that are on their way out.
        kind = Kind.CONFLICT if all(row.get("state") == "deleting" for row in users) else Kind.INVALID
        problem = f"filesystem {filesystem_id} was kept: the instance {replies.as_text(users[0].get('name'))} uses it"
        raise FleetError(kind, problem, "Run again once that instance is gone.", cloud=CLOUD)
