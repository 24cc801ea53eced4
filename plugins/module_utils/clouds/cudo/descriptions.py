"""A security group's description as a place for a mark and some fields: `<packed mark> name=value ...`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...http.replies import Row
from ...model import marks


def write(mark: marks.Mark, fields: Mapping[str, object]) -> str:
    # The date belongs to the VMs, where it can move.
    packed = replace(mark, expires_at=None).packed(with_rank=True)
    return " ".join([packed, *(f"{name}={value}" for name, value in fields.items())])


def read(group: Row) -> tuple[marks.Mark | None, dict[str, str]]:
    packed, *words = str(group.get("description")).split(" ")
    return marks.unpack(packed, with_rank=True), {name: value for name, __, value in (w.partition("=") for w in words)}
