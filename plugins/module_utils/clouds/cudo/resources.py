"""Finding and deleting what a cluster has besides VMs. Every such thing's mark is in a security group."""

from __future__ import annotations

from ...driver import Operation
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place, Resource
from . import descriptions, ids, tags
from .client import CLOUD, Client

GROUP = "security group"
_ORDER = (tags.DISK, tags.NETWORK, GROUP)


def find(client: Client, cluster: str | None) -> list[Resource]:
    found: list[Resource] = []
    things: dict[str, dict[str, Row]] = {}
    for group_id, group in client.list_all("security-groups").items():
        mark, __ = descriptions.read(group)
        if not mark or cluster not in (None, mark.cluster):
            continue
        place = Place(CLOUD, replies.as_text(group.get("dataCenterId")))
        if tag := tags.read(group):
            if tag.kind not in things:
                things[tag.kind] = client.list_all(tags.COLLECTIONS[tag.kind])
            found.append(_tagged(tag, things[tag.kind].get(tag.thing_id)))
        elif group_id == ids.group(mark.cluster, place):  # A copy that somebody made has the description too.
            found.append(Resource(GROUP, group_id, mark, place))
    return sorted(found, key=lambda resource: _ORDER.index(resource.kind))


def _tagged(tag: tags.Tag, thing: Row | None) -> Resource:
    is_disk = tag.kind == tags.DISK
    if not (thing and tag.describes(thing)):
        return Resource(GROUP, tag.id, tag.mark, tag.place, belongs_to_rank=is_disk, created_at=tag.written_at)
    holder = replies.as_text(thing.get("vmId"))
    is_borrowed = bool(holder and not ids.could_be_node_of(tag.mark.cluster, holder))
    return Resource(
        tag.kind,
        tag.thing_id,
        tag.mark,
        tag.place,
        outlives_cluster=tag.keep or is_borrowed,
        is_volume=is_disk,
        belongs_to_rank=is_disk,
        created_at=tag.written_at,
        details={"tag": tag},
    )


def delete(client: Client, resource: Resource) -> Operation | None:
    kind, thing_id = resource.kind, resource.cloud_id
    if kind == GROUP:
        client.delete(kind, "security-groups", thing_id)
        return None
    client.delete(kind, tags.COLLECTIONS[kind], thing_id)

    def is_gone() -> bool:
        thing = client.find(kind, tags.COLLECTIONS[kind], thing_id, "disk" if kind == tags.DISK else None)
        if thing and thing.get("state") != "DELETED":
            return False
        tags.delete(client, resource.details["tag"])
        return True

    return is_gone
