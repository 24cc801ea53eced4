"""Marks for disks and networks, which have no metadata and no room for one in their ids.

A tag is a security group with no rules and no VM, which costs nothing. It is made before the thing that it describes
and deleted after it, so nothing of ours ever bills unmarked.
"""

from __future__ import annotations

from dataclasses import dataclass

from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place
from ...model.marks import Mark
from . import descriptions, ids
from .client import CLOUD, Client

DISK, NETWORK = "disk", "network"
COLLECTIONS = {DISK: "disks", NETWORK: "networks"}
# Between our clock and Cudo's, with the retries of one create.
CLOCK_SLACK_SECONDS = 1800


@dataclass(frozen=True)
class Tag:
    kind: str
    thing_id: str
    mark: Mark
    place: Place
    written_at: int
    keep: bool = False  # The thing outlives its cluster.

    @property
    def id(self) -> str:
        return ids.tag(self.kind, self.thing_id)

    @property
    def body(self) -> Row:
        fields = {self.kind: self.thing_id, "at": self.written_at, "keep": int(self.keep)}
        return {"dataCenterId": self.place.region, "description": descriptions.write(self.mark, fields), "rules": []}

    def describes(self, thing: Row) -> bool:
        """Ours may have been deleted by hand, and its id given to somebody else's."""
        created_at = replies.as_timestamp(thing.get("createTime")) or self.written_at
        is_of_that_time = abs(created_at - self.written_at) <= CLOCK_SLACK_SECONDS
        return is_of_that_time and thing.get("dataCenterId") == self.place.region


def read(group: Row | None) -> Tag | None:
    mark, fields = descriptions.read(group or {})
    kind = next((kind for kind in COLLECTIONS if kind in fields), None)
    if not (group and mark and kind):
        return None
    place, written_at = Place(CLOUD, replies.as_text(group.get("dataCenterId"))), replies.number(fields.get("at"))
    tag = Tag(kind, fields[kind], mark, place, int(written_at or 0), keep=fields.get("keep") != "0")
    return tag if tag.id == group["id"] else None


def create_tagged(client: Client, tag: Tag, fields: Row, stale: Tag | None) -> None:
    """Make the tag and then the thing. `stale` is the tag of an earlier thing with that id."""
    if stale:
        delete(client, stale)
    client.add("security group", "security-groups", {"id": tag.id, **tag.body})
    client.add(tag.kind, COLLECTIONS[tag.kind], {"id": tag.thing_id, "dataCenterId": tag.place.region, **fields})


def rewrite(client: Client, tag: Tag) -> None:
    client.http.write(f"mark the {tag.kind} {tag.thing_id}", "PATCH", client.path("security-groups", tag.id), tag.body)


def delete(client: Client, tag: Tag) -> None:
    client.delete("security group", "security-groups", tag.id)
