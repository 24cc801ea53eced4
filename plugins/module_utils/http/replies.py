"""Reading fields of a reply. What identifies a thing is required; what merely describes it may be missing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import timezone
from typing import Any

from ..base.errors import printable
from ..base.values import as_datetime

Row = Mapping[str, Any]  # One object of a cloud's reply.


def rows(value: object) -> list[Mapping[str, Any]]:
    """A list of objects. Anything else makes the reply unreadable, never empty."""
    if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
        raise TypeError("expected a list of objects")
    return value


def identifier(value: object) -> str:
    if not isinstance(value, (str, int)) or value == "":
        raise TypeError("expected an id")
    return str(value)


def as_dict(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def as_dicts(value: object) -> list[Mapping[str, Any]]:
    return [as_dict(item) for item in value] if isinstance(value, list) else []


def as_text(value: object) -> str | None:
    return printable(value) or None if isinstance(value, str) else None


def number(value: object) -> float | None:
    try:
        parsed = float(str(value))
    except ValueError:
        return None
    return parsed if math.isfinite(parsed) and parsed >= 0 else None


def as_timestamp(value: object) -> float | None:
    parsed = as_datetime(value)
    return parsed.replace(tzinfo=parsed.tzinfo or timezone.utc).timestamp() if parsed else None


def port(value: object) -> int | None:
    parsed = number(value)
    return int(parsed) if parsed and parsed.is_integer() and parsed <= 65535 else None
