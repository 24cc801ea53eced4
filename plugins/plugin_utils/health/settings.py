"""The health playbook's variables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.base import values

DEFAULTS = {
    "all_reduce": True,
    "all_reduce_timeout": 120,
    "clock_tolerance": 5,
    "head_group": "head",
    "min_free_disk": 5,
    "python": None,
    "worker_group": "worker",
}


@dataclass(frozen=True)
class Settings:
    all_reduce: bool
    all_reduce_timeout: int
    clock_tolerance: int
    head_group: str
    min_free_disk: float
    python: str | None
    worker_group: str

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Settings:
        value = {**DEFAULTS, **given}
        return cls(
            values.boolean("health_all_reduce", value["all_reduce"]),
            values.whole_number("health_all_reduce_timeout", value["all_reduce_timeout"], 1, 3600),
            values.whole_number("health_clock_tolerance", value["clock_tolerance"], 1, 86400),
            str(value["head_group"]).strip(),
            values.size("health_min_free_disk", value["min_free_disk"]).value,
            values.text(value["python"]),
            str(value["worker_group"]).strip(),
        )
