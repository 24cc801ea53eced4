"""What the parts of the emulator share: the account's things, and how late each shows."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...nodes.base import Nodes
from ..base import Emulator, Record
from ..server import Reply
from . import wire
from .catalogue import REGIONS
from .wire import Call, Json, refuse

_NOT_FOUND = {
    "ami": "InvalidAMIID.NotFound",
    "cr": "InvalidCapacityReservationId.NotFound",
    "eipalloc": "InvalidAllocationID.NotFound",
    "sg": "InvalidGroup.NotFound",
    "subnet": "InvalidSubnetID.NotFound",
    "vol": "InvalidVolume.NotFound",
}


@dataclass
class Thing:
    """Anything but an instance."""

    id: str
    region: str
    view: Json
    tags: dict[str, str] = field(default_factory=dict)
    created_at: float = 0
    shows_at: float = 0

    @property
    def shown(self) -> Json:
        return self.view | {"tagSet": wire.tag_set(self.tags)}


def new_id(kind: str) -> str:
    return f"{kind}-0{secrets.token_hex(8)}"


class Account(Emulator):
    running, stopped, failed, gone = "running", "stopped", "terminated", "terminated"

    def __init__(self, routes: Mapping[str, Callable[..., Reply]], nodes: Nodes, now: Callable[[], float]) -> None:
        super().__init__(routes, nodes, now)
        self.page_size = 1000
        self.regions = REGIONS[:2]
        self.things: dict[str, dict[str, Thing]] = {}  # By the prefix of their ids.

    def add(self, kind: str, region: str, id_field: str, view: Json, tags: dict[str, str] | None = None) -> Thing:
        """One with tags is a caller's, and so shows late."""
        thing_id = new_id(kind)
        thing = Thing(thing_id, region, {id_field: thing_id, **view}, tags or {}, 0 if tags is None else self.now())
        thing.shows_at = thing.created_at and thing.created_at + self.listing_lag
        self.things.setdefault(kind, {})[thing_id] = thing
        return thing

    def remove(self, thing: Thing) -> None:
        del self.things[thing.id.partition("-")[0]][thing.id]

    def every(self, kind: str, region: str | None = None) -> list[Thing]:
        return [one for one in self.things.get(kind, {}).values() if region in (None, one.region)]

    def visible(self, kind: str, region: str) -> list[Thing]:
        return [one for one in self.every(kind, region) if one.shows_at <= self.now()]

    def find(self, call: Call, kind: str, thing_id: str) -> Thing:
        for thing in self.visible(kind, call.region):
            if thing.id == thing_id:
                return thing
        raise refuse(_NOT_FOUND[kind], f"The ID '{thing_id}' does not exist")

    def instance(self, call: Call, instance_id: str) -> Record:
        record = self.records.get(instance_id)
        if not record or record.order["region"] != call.region or self.now() < record.created_at + self.listing_lag:
            raise refuse("InvalidInstanceID.NotFound", f"The instance ID '{instance_id}' does not exist")
        return record

    def is_alive(self, instance_id: str | None) -> bool:
        return instance_id in self.records and self.records[instance_id].status != self.gone

    def paged(self, call: Call, name: str, rows: list[Json], largest: int = 1000) -> Json:
        shown, token = wire.page(call, rows, largest, self.page_size)
        return {name: shown, "nextToken": token}
