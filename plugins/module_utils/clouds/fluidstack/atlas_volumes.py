"""Which Atlas filesystem stands for which volume. Pure.

All nodes of a cluster share one filesystem for each volume. Filesystems have no tags, so ours carry the whole mark in
their name, which is stored data.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

from ...http import replies
from ...model import marks
from ...model.cluster import Unit
from ...model.marks import Mark
from ...model.volumes import Mount, Volume
from ...spec.request import Request
from .atlas_instances import MAX_NAME
from .atlas_offers import gibibytes

_OUR_NAME = re.compile(r"(?P<mark>.+?-g[1-9][0-9a-z]{13})-(?P<fate>keep|auto)-(?P<volume>[a-z][a-z0-9-]*)")


@dataclass(frozen=True)
class Filesystem:
    id: str
    region: str
    name: str
    size: float | None  # GiB.
    mark: Mark | None = None  # None if it is not ours.
    volume_name: str | None = None
    auto_delete: bool = False

    def serves(self, volume: Volume, cluster: str) -> bool:
        goes_with_another_cluster = self.mark and self.auto_delete and self.mark.cluster != cluster
        return volume.name in (self.name, self.volume_name) and not goes_with_another_cluster

    def mount(self, volume: Volume) -> Mount:
        actual = replace(volume, size=math.ceil(self.size) if self.size else None, auto_delete=self.auto_delete)
        return Mount(actual, filesystem=("virtiofs", self.id))


def name_for(volume: Volume, mark: Mark) -> str:
    return f"{mark.packed(with_rank=False)}-{'auto' if volume.auto_delete else 'keep'}-{volume.name}"


def read_filesystem(region: str, row: Mapping[str, Any]) -> Filesystem:
    name = replies.as_text(row.get("name")) or ""
    found = Filesystem(replies.identifier(row["id"]), region, name, gibibytes(row.get("size")))
    match = _OUR_NAME.fullmatch(name)
    if match and (mark := marks.unpack(match["mark"], with_rank=False)):
        return replace(found, mark=mark, volume_name=match["volume"], auto_delete=match["fate"] == "auto")
    return found


def candidates(volume: Volume, cluster: str, listed: Sequence[Filesystem], attached: Set[str]) -> list[Filesystem]:
    """The one that the cluster has attached, or else all that fit. Runs that race agree on which comes first."""
    fitting = [one for one in listed if one.serves(volume, cluster)]
    fitting.sort(key=lambda one: (one.mark.launch_id if one.mark else "", one.id))
    return [one for one in fitting if one.id in attached] or fitting


def unsupported_reason(volume: Volume, cluster: str, region: str, found: Sequence[Filesystem]) -> str | None:
    """`found` are its candidates in all regions."""
    here = [one for one in found if one.region == region]
    if volume.type == "instance":
        return "Atlas has no instance storage"
    if volume.tier:
        return "Atlas filesystems have no tiers"
    if len(here) > 1:
        return f"several filesystems answer to that name ({', '.join(f'{one.name}, id {one.id}' for one in here)})"
    if here:
        return _difference(volume, here[0].mount(volume).volume)
    if found:
        return f"its filesystem is in {', '.join(sorted({one.region for one in found}))}"
    if volume.is_read_only or not volume.size:
        return "there is no such filesystem, and only a writable volume with a size is made"
    excess = len(name_for(volume, Mark(cluster, marks.new_launch_id(0)))) - MAX_NAME
    return f"its name and the cluster's are together {excess} character(s) too long" if excess > 0 else None


def mismatch(request: Request, unit: Unit) -> str | None:
    mounted = {mount.volume.name: mount.volume for mount in unit.mounts}
    for volume in request.volumes:
        actual = mounted.get(volume.name)
        if actual is None:
            return f"it has no volume {volume.name}, and Atlas attaches filesystems only at launch"
        if (volume.path, volume.mode, volume.type, volume.tier) != (actual.path, actual.mode, actual.type, None):
            return f"its volume {volume.name} is a {actual.mode} filesystem on {actual.path}, without a tier"
        if difference := _difference(volume, actual):
            return f"volume {volume.name}: {difference}"
    return None


def _difference(wanted: Volume, actual: Volume) -> str | None:
    if wanted.size and actual.size and wanted.size > actual.size:
        return f"its filesystem has {actual.size} GiB, and cannot grow to {wanted.size}"
    if actual.auto_delete and not wanted.auto_delete:
        return "its filesystem was made with auto_delete, and will be deleted with the cluster"
    return None


def inherited(request: Request, model: Unit) -> tuple[Volume, ...]:
    """Without their size: a filesystem that has gone must not come back empty, on the new nodes alone."""
    taken = {key for volume in request.volumes for key in (volume.name, volume.path)}
    others = [mount.volume for mount in model.mounts if not taken & {mount.volume.name, mount.volume.path}]
    return (*request.volumes, *(replace(volume, size=None) for volume in others))


def surprises(request: Request, units: Sequence[Unit]) -> list[str]:
    """Where a running cluster's volumes are not what one would assume."""
    found = []
    doomed = {volume.name for volume in request.volumes if volume.auto_delete}
    volumes = [mount.volume for unit in units for mount in unit.mounts]
    for name in sorted({one.name for one in volumes if one.name in doomed and not one.auto_delete}):
        found.append(f"the filesystem of volume {name} was not made with auto_delete, so it will outlive the cluster.")
    if len({unit.details["filesystems"] for unit in units}) > 1:
        found.append(f"the nodes of {request.name} do not all have the same filesystems. Use replace on the odd ones.")
    if any(unit.details["filesystems"] and not unit.mounts for unit in units):
        found.append(f"Atlas does not tell where {request.name} mounts its filesystems. Give node_volumes.")
    return found
