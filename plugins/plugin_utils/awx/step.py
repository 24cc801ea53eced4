"""One call of an awx.awx module."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils.base.values import Json
from .choices import Choices


@dataclass(frozen=True)
class Step:
    module: str
    arguments: Json
    label: str | None = None  # Where it has no name.
    note: str | None = None  # For the user, if it changes anything.
    if_failed: str = ""

    @classmethod
    def of(cls, choices: Choices, module: str, entry: Json, **more: Any) -> Step:
        """For an entry of the data file, whose name lacks the prefix."""
        arguments = {"organization": choices.organization, **entry}
        if "name" in entry:
            arguments["name"] = choices.named(entry["name"])
        return cls(module, arguments | {option: value for option, value in more.items() if value is not None})

    @property
    def name(self) -> str:
        return str(self.label or self.arguments.get("name") or self.arguments["identifier"])

    @property
    def removes(self) -> bool:
        return self.arguments.get("state") == "absent"

    def __str__(self) -> str:
        return f"{self.module.replace('_', ' ')} '{self.name}'"
