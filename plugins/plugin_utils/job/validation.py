"""Collecting all that is wrong with a task file, so that one message can name it."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable

MUST_BE_TEXT = "must be text; quote it if it starts with { or ["


class ValidationErrors:
    def __init__(self, source: object, prefix: str = "", reasons: dict[str, str] | None = None) -> None:
        self._source = source
        self._prefix = prefix
        self._reasons = {} if reasons is None else reasons

    def below(self, prefix: str) -> ValidationErrors:
        """For one task of a pipeline."""
        return ValidationErrors(self._source, prefix, self._reasons)

    def add(self, name: str, reason: str) -> None:
        self._reasons[printable(self._prefix + name)] = reason

    def add_unknown(
        self, prefix: str, block: Mapping[str, Any], known: Collection[str], reasons: Mapping[str, str]
    ) -> None:
        for name, value in block.items():
            if name in reasons:
                if not is_empty(value):
                    self.add(prefix + name, reasons[name])
            elif name not in known:
                similar = difflib.get_close_matches(name.lower()[:100], known, 1)
                self.add(prefix + name, "unknown field" + (f"; did you mean {similar[0]}?" if similar else ""))

    def text(self, name: str, value: object) -> str | None:
        if isinstance(value, str) or is_empty(value):
            return str(value) if value else None
        self.add(name, MUST_BE_TEXT)
        return None

    def mapping(self, name: str, value: object) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        if not is_empty(value):
            self.add(name, "must be a mapping")
        return {}

    def flag(self, name: str, value: object) -> bool | None:
        if not is_empty(value) and values.as_boolean(value) is None:
            self.add(name, "must be true or false")
        return None if is_empty(value) else values.as_boolean(value)

    def raise_any(self) -> None:
        if self._reasons:
            listed = ", ".join(f"{name} ({reason})" for name, reason in list(self._reasons.items())[:30])
            raise invalid(f"{self._source}: cannot honour {listed}", "Change or remove that.")


def is_empty(value: object) -> bool:
    return values.is_blank(value) or value in ([], {})
