"""Picking clusters by their owner and their labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..base import values
from ..base.values import Json
from ..model import marks
from .request import parse_labels


@dataclass(frozen=True)
class Selection:
    owner: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, owner: object, labels: object) -> Selection:
        return cls(values.text(owner), {} if values.is_blank(labels) else parse_labels(_as_mapping(labels)))

    def __bool__(self) -> bool:
        return bool(self.owner or self.labels)

    def includes(self, cluster: Json) -> bool:
        is_owned = not self.owner or marks.is_owner(cluster["owner"], self.owner)
        return is_owned and self.labels.items() <= cluster["labels"].items()


def _as_mapping(labels: object) -> object:
    """`team=vision,stage=dev`, as a command line or a survey gives them."""
    if not isinstance(labels, str) or not all("=" in pair for pair in values.items(labels)):
        return labels
    return dict(pair.split("=", 1) for pair in values.items(labels))
