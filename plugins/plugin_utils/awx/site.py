"""What AWX holds before the playbook changes it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import yaml

from ...module_utils.base.values import Json
from .choices import Choices

Read = Callable[[str, Json], list[Json]]


class Site:
    def __init__(self, choices: Choices, read: Read = lambda *_: []) -> None:
        """`read` gives all rows of an endpoint that match a query. Without it the site is empty."""
        self._choices, self.read = choices, read
        self._ours: dict[str, list[Json]] = {}

    @cached_property
    def organization_id(self) -> int | None:
        name = self._choices.organization
        found = self.read("organizations", {"name": name}) or (
            name.isdigit() and self.read("organizations", {"id": name})
        )
        return int(found[0]["id"]) if found else None

    @cached_property
    def credential_types(self) -> list[Json]:
        return self.read("credential_types", {})

    def ours(self, endpoint: str) -> list[Json]:
        """Those of the organization that start with the prefix."""
        if endpoint not in self._ours:
            query = {"organization": self.organization_id, "name__startswith": self._choices.named("")}
            self._ours[endpoint] = self.read(endpoint, query) if self.organization_id else []
        return self._ours[endpoint]

    def find(self, endpoint: str, name: str) -> Json | None:
        """`name` lacks the prefix."""
        return next((row for row in self.ours(endpoint) if row["name"] == self._choices.named(name)), None)

    def below(self, endpoint: str, row: Json | None, part: str) -> list[Json]:
        return self.read(f"{endpoint}/{row['id']}/{part}", {}) if row else []


def variables_of(row: Json | None, field: str) -> Json:
    """AWX keeps them as text, in JSON or YAML."""
    return dict(yaml.safe_load((row or {}).get(field) or "{}") or {})
