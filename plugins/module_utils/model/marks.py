"""Marks: what a cloud resource carries to show that it is ours. This is stored data; see docs/stored-data.md."""

from __future__ import annotations

import math
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..base.errors import printable

FORMAT = 1
EPOCH = 1_767_225_600  # 2026-01-01T00:00:00Z
LAUNCH_ID = re.compile(r"[0-9a-z]{8}")
# A job's recovery chooses the id and writes it down before the launch, and so knows its nodes whenever it dies.
LAUNCH_ID_VARIABLE = "_GPUFLEET_LAUNCH_ID"
PACKED_LENGTH = len("-g1") + 8 + 5
RANK_LENGTH = len("-999")

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_PACKED = re.compile(
    r"(?P<cluster>[a-z][a-z0-9-]*)-g(?P<format>[1-9])(?P<launch>[0-9a-z]{8})(?P<expiry>[0-9a-z]{5})"
    r"(?:-(?P<rank>0|[1-9][0-9]{0,2}))?"
)
LABEL_PREFIX = "gpufleet-"
OWNER_LABEL, SIZE_LABEL = f"{LABEL_PREFIX}owner", f"{LABEL_PREFIX}size"


@dataclass(frozen=True)
class Mark:
    cluster: str
    launch_id: str
    rank: int = 0  # Of the unit's first node.
    expires_at: int | None = None
    format: int = FORMAT

    def packed(self, *, with_rank: bool) -> str:
        """The whole mark as a name, for clouds with nothing but a name."""
        minutes = (self.expires_at - EPOCH) // 60 if self.expires_at else 0
        name = f"{self.cluster}-g{self.format}{self.launch_id}{_base36(minutes, 5)}"
        return f"{name}-{self.rank}" if with_rank else name

    def labels(self) -> dict[str, str]:
        """The mark as labels, in characters that every cloud allows."""
        fields = {
            "format": self.format,
            "cluster": self.cluster,
            "launch": self.launch_id,
            "rank": self.rank,
            "expires": self.expires_at or 0,
        }
        return {LABEL_PREFIX + name: str(value) for name, value in fields.items()}


def unpack(name: object, *, with_rank: bool) -> Mark | None:
    """The mark in a name, or None if the name is anybody else's."""
    match = _PACKED.fullmatch(name) if isinstance(name, str) else None
    if not match or (match["rank"] is not None) != with_rank:
        return None
    minutes = int(match["expiry"], 36)
    expires_at = EPOCH + 60 * minutes if minutes else None
    return Mark(match["cluster"], match["launch"], int(match["rank"] or 0), expires_at, int(match["format"]))


def from_labels(labels: Mapping[str, Any] | None) -> Mark | None:
    fields = ("cluster", "launch", "rank", "format", "expires")
    cluster, launch_id, rank, version, expiry = ((labels or {}).get(LABEL_PREFIX + name, 0) for name in fields)
    if not all(isinstance(one, str) for one in (cluster, launch_id, rank, version, expiry)):
        return None
    mark = unpack(f"{cluster}-g{version}{launch_id}00000-{rank}", with_rank=True)
    if mark is None or (mark.cluster, mark.launch_id) != (cluster, launch_id):
        return None
    # A date that somebody has spoiled is no date. The node stays visible, and is not reaped.
    expires_at = int(expiry) if re.fullmatch("[0-9]{10}", expiry) else 0
    return replace(mark, expires_at=expires_at if expires_at > EPOCH else None)


def read_size(text: object) -> int | None:
    """A size that somebody has spoiled is no size."""
    return int(text) if isinstance(text, str) and re.fullmatch("[1-9][0-9]{0,2}|1000", text) else None


def user_labels(labels: Mapping[str, Any], *of_the_cloud: str) -> dict[str, str]:
    """Without our marks, and without those whose keys start as the cloud's own do."""
    return {key: str(one) for key, one in labels.items() if not key.startswith((LABEL_PREFIX, *of_the_cloud))}


def is_owner(stored: str | None, owner: str) -> bool:
    """Letter case aside, and as a cloud with few characters has had to spell it."""
    return (stored or "").casefold() in (printable(owner).casefold(), owner_as_label(owner))


def owner_as_label(owner: str) -> str:
    """For clouds whose labels take few characters."""
    return re.sub(r"[^-_a-z0-9]", "_", owner.lower())[:63]


def new_launch_id(now: float) -> str:
    """Six digits of seconds, so that ids sort by time, and two random ones."""
    return _base36(max(0, int(now) - EPOCH), 6) + _base36(secrets.randbelow(36**2), 2)


def launched_at(launch_id: str) -> int:
    return EPOCH + int(launch_id[:6], 36)


def storable_expiry(moment: float) -> int:
    """Marks hold whole minutes. Rounding up never ends a job early."""
    return math.ceil(moment / 60) * 60


def _base36(number: int, width: int) -> str:
    return "".join(_DIGITS[number // 36**power % 36] for power in reversed(range(width)))
