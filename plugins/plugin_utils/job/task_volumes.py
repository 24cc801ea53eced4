"""A task's top-level `volumes`, and those among its `file_mounts`, as the cluster module's."""

from __future__ import annotations

import re
import zlib

from ...module_utils.base.values import Json
from .validation import ValidationErrors, is_empty

_OF_CONFIG = {"disk_size": "size", "disk_tier": "tier", "storage_type": "type", "attach_mode": "mode"}
_NO_PART = "a volume is mounted whole"


def is_volume(entry: object) -> bool:
    return isinstance(entry, dict) and str(entry.get("store")).lower() == "volume"


def translate(volumes: Json, file_mounts: Json, cluster: str, errors: ValidationErrors) -> list[Json]:
    found = [_top_level(path, entry, cluster, errors) for path, entry in volumes.items()]
    for path, entry in file_mounts.items():
        if is_volume(entry):
            name = f"file_mounts.{path}"
            errors.add_unknown(f"{name}.", entry, ("name", "source", "store", "persistent", "config"), {})
            config = errors.mapping(f"{name}.config", entry.get("config"))
            errors.add_unknown(f"{name}.config.", config, _OF_CONFIG, {})
            volume = {ours: config[key] for key, ours in _OF_CONFIG.items() if key in config}
            # SkyPilot keeps such a disk unless it is told otherwise.
            is_scratch = errors.flag(f"{name}.persistent", entry.get("persistent")) is False
            disk = entry.get("name") or entry.get("source") or _scratch_name(cluster, path)
            found.append({"name": disk, "path": path, **volume, **({"auto_delete": True} if is_scratch else {})})
    return found


def _top_level(path: str, entry: object, cluster: str, errors: ValidationErrors) -> Json:
    name = f"volumes.{path}"
    given = entry if isinstance(entry, dict) else {"name": errors.text(name, entry)}
    refused = {"sub_path": _NO_PART, "host_path": "it is for Kubernetes; name the folder in job_container_options"}
    # The other three describe a claim in Kubernetes.
    errors.add_unknown(f"{name}.", given, ("name", "size", "type", "labels", "config"), refused)
    if is_empty(given.get("name")) and is_empty(given.get("size")):
        errors.add(name, "needs the name of a disk, or a size")
    if is_empty(given.get("size")):
        return {"name": given.get("name"), "path": path}
    size = re.sub(r"(?i)(?<=[GT])i$", "iB", str(given["size"]))
    return {"name": _scratch_name(cluster, path), "path": path, "size": size, "auto_delete": True}


def _scratch_name(cluster: str, path: str) -> str:
    return f"{cluster}-{zlib.crc32(path.encode(errors='replace')):08x}"
