"""A cluster's security groups, placement groups, addresses, disks and images: listing and deleting them."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...base.errors import FleetError, Kind, RefusedError
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Place, Resource
from . import images, tags
from .api_errors import CLOUD, is_not_found
from .client import Client
from .instances import LAG_SECONDS
from .wire import text_at

ADDRESS, DISK, PLACEMENT_GROUP, SECURITY_GROUP = "Elastic IP", "disk", "placement group", "security group"
NEW_SECONDS = 60  # For which "not found" is not believed of what this run has made.
# In the order for deleting: what is listed, its id in a row, and the call and the field that delete it.
_KINDS = {
    ADDRESS: ("Addresses", "allocationId", "ReleaseAddress", "AllocationId"),
    DISK: ("Volumes", "volumeId", "DeleteVolume", "VolumeId"),
    PLACEMENT_GROUP: ("PlacementGroups", "groupName", "DeletePlacementGroup", "GroupName"),
    SECURITY_GROUP: ("SecurityGroups", "groupId", "DeleteSecurityGroup", "GroupId"),
}


def resource(kind: str, cloud_id: str, mark: marks.Mark, place: Place, *, is_kept: bool = False) -> Resource:
    return Resource(
        kind,
        cloud_id,
        mark,
        place,
        outlives_cluster=is_kept,
        is_volume=kind == DISK,
        belongs_to_rank=kind in (ADDRESS, DISK),
        is_reusable=kind == SECURITY_GROUP,
    )


class Resources:
    """Remembers what this run has made and deleted, of which listings may not know yet."""

    def __init__(self, client: Client, warnings: list[str]) -> None:
        self._client, self._warnings = client, warnings
        self._lock = threading.Lock()
        self._made: dict[tuple[str | None, str], tuple[Resource, float]] = {}
        self._deleted: set[tuple[str | None, str]] = set()

    def note(self, made: Resource) -> None:
        with self._lock:
            self._made[_key(made)] = made, self._client.clock.now()
            self._deleted.discard(_key(made))

    def made(self, kind: str | None = None) -> list[Resource]:
        with self._lock:
            young = (one for one, made_at in self._made.values() if self._client.clock.now() < made_at + LAG_SECONDS)
            return [one for one in young if kind in (None, one.kind) and _key(one) not in self._deleted]

    def is_deleted(self, region: str, cloud_id: str) -> bool:
        return (region, cloud_id) in self._deleted

    def of(self, cluster: str | None) -> Sequence[Resource]:
        reads = [
            partial(self._optional if kind == PLACEMENT_GROUP else self.in_region, kind, cluster) for kind in _KINDS
        ]
        listed = self._client.everywhere(*reads, partial(self._images, cluster))
        found = {_key(one): one for one in (*self.made(), *listed) if cluster in (None, one.mark.cluster)}
        return sorted(found.values(), key=lambda one: [*_KINDS, one.kind].index(one.kind))

    def in_region(self, kind: str, cluster: str | None, region: str) -> list[Resource]:
        what, identity, *__ = _KINDS[kind]
        return [
            _listed(kind, row[identity], mark, region, row)
            for row in self._client.describe(region, what, tags.of_cluster(cluster))
            if (mark := tags.mark_of(row))
            and cluster in (None, mark.cluster)
            and not {row.get("status"), row.get("state")} & {"deleting", "deleted"}
            and not self.is_deleted(region, row[identity])
        ]

    def _optional(self, kind: str, cluster: str | None, region: str) -> list[Resource]:
        """They cost nothing and few accounts use them, so they hold up no teardown."""
        try:
            return self.in_region(kind, cluster, region)
        except FleetError as error:
            self._warnings.append(f"aws: any {kind}s stay, which cost nothing: {error.problem}.")
            return []

    def _images(self, cluster: str | None, region: str) -> list[Resource]:
        found = images.listed(self._client, tags.of_cluster(cluster), region)
        return [
            Resource("image", one.cloud_id, one.mark, one.place, outlives_cluster=True) for one in found if one.mark
        ]

    def delete(self, doomed: Resource) -> None:
        __, __, operation, field = _KINDS[doomed.kind]
        try:
            self._client.write(
                str(doomed.place.region), f"delete the {doomed.kind}", operation, {field: doomed.cloud_id}
            )
        except RefusedError as error:
            if not is_not_found(error.code):
                raise
            made_at = self._made.get(_key(doomed), (doomed, 0))[1]
            if self._client.clock.now() < made_at + NEW_SECONDS and not error.follows_lost_try:
                raise FleetError(Kind.CONFLICT, f"AWS does not know the new {doomed.kind} yet", cloud=CLOUD) from None
        with self._lock:
            self._deleted.add(_key(doomed))


def _key(one: Resource) -> tuple[str | None, str]:
    return one.place.region, one.cloud_id


def _listed(kind: str, cloud_id: str, mark: marks.Mark, region: str, row: Row) -> Resource:
    place = Place(CLOUD, region, text_at(row, "availabilityZone"))
    # A disk whose tag somebody has spoiled stays.
    found = resource(kind, cloud_id, mark, place, is_kept=kind == DISK and tags.of(row).get(tags.KEEP) != "false")
    return replace(found, created_at=replies.as_timestamp(row.get("createTime")), details=row)
