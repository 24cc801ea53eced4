"""A resource that a launch needs exactly one of, and that another run may be making at the same moment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...base.errors import RefusedError
from ...driver import Operation, Step
from ...http.replies import Row
from .client import Client, is_gone


@dataclass
class Part:
    client: Client
    region: str
    what: str
    path: str
    is_it: Callable[[Row], bool]
    body: Callable[[], Row]  # Asked for when the step runs, since it may name the parts before it.
    row: Row | None = None

    @property
    def id(self) -> str:
        return self.field("id")

    def field(self, name: str) -> str:
        return str((self.row or {}).get(name) or "")

    def listing(self) -> list[Row]:
        return self.client.ours(self.region, f"{self.what}s", self.path)

    def look(self, listing: list[Row] | None = None) -> bool:
        """Whether it is ready. Of several, every run takes the oldest."""
        rows = filter(self.is_it, self.listing() if listing is None else listing)
        alive = [row for row in rows if not is_gone(row)]
        self.row = min(alive, key=lambda row: (str(row.get("timeCreated")), row["id"]), default=None)
        return self.field("lifecycleState") in ("AVAILABLE", "ACTIVE", "UPDATING")

    def step(self, whose: str, *, shared: bool = False, warning: str | None = None) -> Step:
        def create() -> Operation:
            if self.row is None:
                body = {"compartmentId": self.client.compartment(), **self.body()}
                try:
                    self.client.create(self.region, f"create the {self.what}", self.path, body, shared=shared)
                except RefusedError:
                    self.look()
                    if self.row is None:
                        raise
            return self.look

        return Step(f"{'wait for' if self.row else 'create'} {whose} {self.what} in {self.region}", create, warning)
