"""The status table as data, with its totals, and as a file."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path

from ...module_utils.base.errors import invalid, printable
from ...module_utils.base.files import atomic_write
from ...module_utils.base.values import Json
from ..reports.formatting import gpus

FORMATS = (".json", ".csv")
_OF_CLUSTER = (
    *("name", "cloud", "region", "zone", "owner", "labels", "managed_by", "state", "count", "launched_at"),
    *("expires_at", "hourly_cost", "spent", "ports"),
)
_OF_ACTIVITY = ("jobs", "gpu_use", "idle_seconds", "is_idle_time_measured", "unknown_nodes")
_FORMULA_STARTS = ("=", "+", "-", "@")


def totals(clusters: Sequence[Json]) -> Json:
    """The sums of what is known. `is_complete` says whether that is all."""
    sums = {}
    for key in ("hourly_cost", "spent"):
        known = [cluster[key] for cluster in clusters if cluster[key] is not None]
        sums[key] = round(sum(known), 4) if known or not clusters else None
        sums[f"is_{key}_complete"] = len(known) == len(clusters)
    return {"clusters": len(clusters), **sums}


def by_owner(clusters: Sequence[Json]) -> list[Json]:
    """The dearest first. Spellings that differ in letter case are one owner."""
    groups: dict[str, list[Json]] = {}
    for cluster in clusters:
        groups.setdefault((cluster["owner"] or "").casefold(), []).append(cluster)
    rows = [{"owner": own[0]["owner"], **totals(own)} for own in groups.values()]
    return sorted(rows, key=lambda row: (-(row["hourly_cost"] or 0), row["owner"] or ""))


def check_file(name: object) -> Path:
    path = Path(str(name).strip()).expanduser().absolute()
    if path.suffix.lower() not in FORMATS:
        raise invalid(f"status_file: '{printable(name)}' does not end in {' or '.join(FORMATS)}")
    if path.is_dir() or not path.parent.is_dir():
        raise invalid(f"status_file: '{printable(name)}' is not a file in a folder that exists")
    return path


def write(path: Path, clusters: Sequence[Json], *, is_live: bool) -> None:
    columns = (*_OF_CLUSTER, "nodes", "gpus", *(_OF_ACTIVITY if is_live else ()))
    rows = [{key: fields[key] for key in columns} for fields in map(_fields, clusters)]
    if path.suffix.lower() == ".csv":
        content = _as_csv(columns, rows)
    else:
        document = {"clusters": rows, "owners": by_owner(clusters), "total": totals(clusters)}
        content = f"{json.dumps(document, indent=2)}\n".encode()
    try:
        with atomic_write(path.resolve(), 0o644) as draft:
            draft.write(content)
    except OSError as error:
        raise invalid(f"status_file: {path} cannot be written: {error.strerror}") from None


def _fields(cluster: Json) -> Json:
    return {**cluster, **cluster.get("activity", {}), "nodes": len(cluster["nodes"]), "gpus": gpus(cluster["nodes"][0])}


def _as_csv(columns: Sequence[str], rows: Sequence[Json]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_cell(row[key]) for key in columns] for row in rows)])
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = [f"{key}={one}" for key, one in value.items()]
    if isinstance(value, list):
        value = " ".join(str(one["id"] if isinstance(one, dict) else one) for one in value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run it as a formula. One that splits at semicolons would run what follows them.
    parts = " ".join(value.split()).split(";")
    return ";".join(f"'{part}" if part.lstrip().startswith(_FORMULA_STARTS) else part for part in parts)
