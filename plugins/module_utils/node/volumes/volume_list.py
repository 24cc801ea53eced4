"""Reading `node_volumes`. Its text may be a cloud's, and ends up in unit files and commands."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from ...base import values
from ...base.errors import invalid, printable
from ...model.volumes import Mount, Volume

KEYS = ("name", "path", "mode", "type", "devices", "filesystem", "size")
_PATTERNS = {
    "name": r"\w[\w.-]*",
    "path": r"(/[\w.+@=, -]*[\w+@=,-])+",
    "device": r"/dev/[\w.:+@/*?!\[\]-]+",
    "filesystem type": r"[a-z][a-z0-9._]*",
    "filesystem source": r"[\w/\[][\w.:,+@=/\[\]-]*",
}


def parse(given: object) -> list[Mount]:
    """In the order for mounting: a volume before those inside it."""
    entries = [] if values.is_blank(given) else given
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise invalid("node_volumes must be a list of mappings", "On the command line, give it as JSON.")
    mounts = sorted(map(_mount, entries), key=lambda mount: mount.volume.path)
    for what in ("name", "path"):
        if len({getattr(mount.volume, what) for mount in mounts}) < len(mounts):
            raise invalid(f"node_volumes: two volumes have the same {what}")
    return mounts


def _mount(entry: Mapping[str, Any]) -> Mount:
    name = _checked("name", entry.get("name"))
    if unknown := sorted(map(printable, entry.keys() - {*KEYS, "tier", "auto_delete"})):
        raise invalid(f"node_volumes: {name} has the unknown key {unknown[0]}", f"The keys are {', '.join(KEYS)}.")
    devices, shared, size = entry.get("devices") or [], entry.get("filesystem"), entry.get("size")
    if bool(devices) == bool(shared) or not isinstance(shared or {}, Mapping):
        raise invalid(f"node_volumes: {name} needs either devices, or a filesystem with a type and a source")
    mode = values.choice("node_volumes: mode", entry.get("mode") or "read_write", ("read_write", "read_only"))
    kind = values.choice("node_volumes: type", entry.get("type") or "network", ("network", "instance"))
    path = _checked("path", posixpath.normpath(str(entry.get("path"))))
    return Mount(
        Volume(name, path, values.size("node_volumes: size", size).value if size else None, type=kind, mode=mode),
        devices=tuple(_checked("device", one) for one in (devices if isinstance(devices, list) else [devices])),
        filesystem=(
            _checked("filesystem type", shared.get("type")),
            _checked("filesystem source", shared.get("source")),
        )
        if shared
        else None,
    )


def _checked(what: str, value: object) -> str:
    if value is None or not re.fullmatch(_PATTERNS[what], str(value)):
        raise invalid(f"node_volumes: '{printable(value)}' is not a usable {what}")
    return str(value)
