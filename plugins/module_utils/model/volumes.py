"""Data disks: as the user asks for them, and as a node sees them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..base import values
from ..base.errors import FleetError, invalid, printable

MAX_VOLUMES = 32
BIND = "bind"  # As the type of a file system: its source is a folder on which the cloud has mounted it already.
DISK_TIERS = ("low", "medium", "high", "ultra", "best")
_NAME = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
# No spaces or quotes: the path goes into fstab.
_PATH = re.compile(r"(/[A-Za-z0-9_@+][A-Za-z0-9_@+.-]{0,63}){1,16}")
_SYSTEM_FOLDERS = ("bin", "boot", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr")
_FOLDERS_IN_USE = ("/home", "/opt", "/root", "/tmp", "/var", "/var/lib")


@dataclass(frozen=True)
class Volume:
    name: str
    path: str
    size: float | None = None  # GiB, and whole at a cloud. Without it the disk must exist.
    tier: str | None = None
    type: str = "network"  # or `instance`: the machine's own SSDs
    mode: str = "read_write"
    auto_delete: bool = False

    @property
    def is_read_only(self) -> bool:
        return self.mode == "read_only"

    def disk_name(self, rank: int) -> str:
        """Of a new writable disk, which is one per node."""
        return f"{self.name}-{rank}"


@dataclass(frozen=True)
class Mount:
    """Where a node finds a volume: on block devices, or on a shared file system."""

    volume: Volume
    devices: tuple[str, ...] = ()
    filesystem: tuple[str, str] | None = None  # Its type and its source.


def parse(value: object) -> tuple[Volume, ...]:
    if not isinstance(value, (list, tuple)) or not all(isinstance(entry, Mapping) for entry in value):
        raise invalid("volumes: they must be a list of mappings", "Write them like [{name: data, path: /data}].")
    if len(value) > MAX_VOLUMES:
        raise invalid(f"volumes: {len(value)} are too many", f"The limit is {MAX_VOLUMES}.")
    volumes = tuple(map(_parse_one, value))
    for field in ("name", "path"):
        given = [getattr(volume, field) for volume in volumes]
        if repeated := sorted({one for one in given if given.count(one) > 1}):
            raise invalid(f"volumes: two have the {field} {repeated[0]}")
    return volumes


def _parse_one(entry: Mapping[str, Any]) -> Volume:
    known = tuple(Volume.__dataclass_fields__)
    if unknown := sorted(map(printable, entry.keys() - set(known))):
        raise invalid(f"volumes: there is no field {', '.join(unknown)}", f"The fields are {', '.join(known)}.")
    given = {field: value for field, value in entry.items() if not values.is_blank(value)}
    name = str(given.get("name", "")).strip()
    if not _NAME.fullmatch(name):
        raise invalid(f"volumes: the name '{printable(name)}' must be lower-case letters, digits and inner hyphens")
    option = f"volume {name}"
    volume = Volume(
        name,
        mount_path(option, given.get("path", "")),
        math.ceil(values.size(f"{option}: size", given["size"]).value) if "size" in given else None,
        values.choice(f"{option}: tier", given["tier"], DISK_TIERS) if "tier" in given else None,
        values.choice(f"{option}: type", given.get("type", "network"), ("network", "instance")),
        values.choice(f"{option}: mode", given.get("mode", "read_write"), ("read_write", "read_only")),
        values.boolean(f"{option}: auto_delete", given.get("auto_delete", False)),
    )
    if volume.is_read_only and (volume.type == "instance" or volume.auto_delete):
        raise invalid(f"{option}: a read_only volume is an existing network disk, and is never deleted")
    return volume


def mount_path(option: str, value: object) -> str:
    path = str(value).strip().rstrip("/")
    if not _PATH.fullmatch(path):
        raise invalid(f"{option}: '{printable(value)}' is not an absolute path without spaces", "Write it like /data.")
    if path.split("/")[1] in _SYSTEM_FOLDERS or path in _FOLDERS_IN_USE:
        raise invalid(f"{option}: a disk on {path} would hide files that the node needs", "Mount it on /data, say.")
    return path


def mismatch(wanted: Sequence[Volume], mounts: Sequence[Mount]) -> str | None:
    """How a node's volumes differ from those asked for."""
    mounted = {mount.volume.name: mount.volume for mount in mounts}
    for volume in wanted:
        actual = mounted.get(volume.name)
        if actual is None:
            return f"it has no volume {volume.name}"
        if (volume.size or 0) > (actual.size or 0):
            return f"its volume {volume.name} has {actual.size} GiB, not {volume.size}"
        for field in ("path", "mode", "type", "tier", "auto_delete"):
            if getattr(volume, field) != getattr(actual, field):
                return f"its volume {volume.name} has {field} {getattr(actual, field)}, not {getattr(volume, field)}"
    if wanted and (others := mounted.keys() - {volume.name for volume in wanted}):
        return f"it also has the volume {min(others)}"
    return None


def encode(mounts: Sequence[Mount]) -> str:
    """For a node's metadata at the cloud. This is stored data; see docs/stored-data.md."""
    rows = [{**asdict(one.volume), "devices": one.devices, "filesystem": one.filesystem} for one in mounts]
    return json.dumps([{key: value for key, value in row.items() if value} for row in rows], separators=(",", ":"))


def decode(text: object) -> tuple[Mount, ...]:
    """Text that somebody has spoiled gives no mounts: the node itself must stay visible and removable."""
    try:
        return tuple(
            Mount(
                _parse_one({key: value for key, value in row.items() if key in Volume.__dataclass_fields__}),
                tuple(map(printable, row.get("devices", ()))),
                (printable(row["filesystem"][0]), printable(row["filesystem"][1])) if "filesystem" in row else None,
            )
            for row in json.loads(str(text))
        )
    except (FleetError, ValueError, TypeError, AttributeError, LookupError, RecursionError):
        return ()
