"""Options and credentials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...clock import Clock
from ...driver import Driver

OPTIONS: dict[str, dict[str, Any]] = {"gcp_endpoint": {"type": "str"}}
HOW_TO_LOG_IN = "It has no driver yet."


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    return None
