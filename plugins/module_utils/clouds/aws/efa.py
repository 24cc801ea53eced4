"""What `network_tier: best` takes: EFA cards, and the Elastic IPs without which such nodes have no public address."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, RefusedError
from ...base.parallel import map_or_raise
from ...driver import Order, Step
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Place, Resource, State, Unit
from . import resources, tags
from .api_errors import CLOUD, is_not_found
from .catalogue import InstanceType
from .client import Client
from .resources import ADDRESS
from .wire import at


def interfaces(kind: InstanceType) -> list[dict[str, Any]]:
    """Only the first carries IP. Where a type has more cards than EFAs, its first card has none."""
    first = 1 if kind.network_cards > kind.efa_cards else 0
    primary = {"NetworkCardIndex": 0, "DeviceIndex": 0, "InterfaceType": "interface" if first else "efa"}
    others = range(1, first + kind.efa_cards)
    return [primary, *({"NetworkCardIndex": card, "DeviceIndex": 1, "InterfaceType": "efa-only"} for card in others)]


def _lacks_address(row: Row) -> bool:
    is_running = at(row, "instanceState", "name") == "running"
    return is_running and tags.of(row).get(tags.ADDRESS) == tags.ELASTIC and not row.get("ipAddress")


class Addresses:
    """An allocation has no retry token, so the cluster's addresses are a pool, whose surplus is released."""

    def __init__(self, client: Client, made: resources.Resources, region: str, cluster: str) -> None:
        self._client, self._made, self._region, self._cluster = client, made, region, cluster

    def _pool(self) -> list[Resource]:
        fresh = [
            one
            for one in self._made.made(ADDRESS)
            if (one.place.region, one.mark.cluster) == (self._region, self._cluster)
        ]
        return list(
            {
                one.cloud_id: one for one in (*fresh, *self._made.in_region(ADDRESS, self._cluster, self._region))
            }.values()
        )

    def before_launch(self, order: Order) -> list[Step]:
        """The quota is 5 a region, and should refuse before any GPU bills."""
        marks_due = list(map(order.mark, order.ranks[len(_free(self._pool())) :]))

        def allocate() -> None:
            for mark in marks_due:
                self._allocate(mark)

        return [Step(f"allocate {len(marks_due)} Elastic IP(s)", allocate)] * bool(marks_due)

    def _allocate(self, mark: marks.Mark) -> None:
        fields = {"Domain": "vpc", **tags.on_creation(mark.labels(), "elastic-ip")}
        cloud_id = self._client.call(
            self._region, "allocate an Elastic IP", "AllocateAddress", fields, lambda reply: str(reply["allocationId"])
        )
        self._made.note(resources.resource(ADDRESS, cloud_id, mark, Place(CLOUD, self._region)))

    def corrections(self, units: Sequence[Unit]) -> list[Step]:
        if not any(unit.details.get("tags", {}).get(tags.ADDRESS) == tags.ELASTIC for unit in units):
            return []
        if lacking := [unit for unit in units if _lacks_address(unit.details.get("row", {}))]:
            return [
                Step(
                    f"give {len(lacking)} node(s) an Elastic IP",
                    lambda: partial(self._advance, lacking),
                    changes_nodes=True,
                )
            ]
        # A node that is still starting, of another run's, may be about to need one.
        is_settled = all(unit.state is not State.PENDING for unit in units)
        surplus = _free(self._pool()) if is_settled else []
        return [Step(f"release {len(surplus)} unused Elastic IP(s)", partial(self._release, surplus))] * bool(surplus)

    def _advance(self, units: Sequence[Unit]) -> bool:
        rows = {row["instanceId"]: row for row in self._client.instances(self._region, tags.of_cluster(self._cluster))}
        lacking = [unit for unit in units if _lacks_address(rows.get(unit.cloud_id, unit.details["row"]))]
        pool = self._pool()
        if not lacking:
            self._release([one for one in _free(pool) if one.details])
            return True
        free, served = _free(pool), {one.details.get("instanceId") for one in pool}
        due = [unit for unit in lacking if unit.cloud_id not in served]
        for unit in due[len(free) :]:
            self._allocate(unit.mark)
        map_or_raise(lambda pair: self._associate(*pair), zip(due, free, strict=False))
        return False

    def _associate(self, unit: Unit, address: Resource) -> None:
        cards = replies.as_dicts(unit.details["row"].get("networkInterfaceSet"))
        primary = next((one for one in cards if one.get("privateIpAddress") == unit.hosts[0].private_ip), {})
        fields = {"AllocationId": address.cloud_id, "NetworkInterfaceId": primary.get("networkInterfaceId")}
        try:
            self._client.write(
                self._region, "give a node its address", "AssociateAddress", fields | {"AllowReassociation": False}
            )
        except RefusedError as error:
            if error.kind is not Kind.CONFLICT and not is_not_found(error.code):  # The next poll looks again.
                raise

    def _release(self, addresses: Sequence[Resource]) -> None:
        for address in addresses:
            try:
                self._made.delete(address)
            except FleetError as error:
                if error.kind is not Kind.CONFLICT:  # A node has it after all.
                    raise

    def release_from(self, unit: Unit) -> None:
        """After a node's termination, for a cluster that stays. A whole teardown releases whatever this misses."""
        with contextlib.suppress(FleetError):
            for address in self._pool():
                if address.details.get("instanceId") == unit.cloud_id:
                    fields = {"AssociationId": address.details.get("associationId")}
                    gone = ["InvalidAssociationID.NotFound"]
                    self._client.write(self._region, "free an address", "DisassociateAddress", fields, gone)
                    self._made.delete(address)


def _free(pool: Sequence[Resource]) -> list[Resource]:
    return sorted((one for one in pool if not one.details.get("associationId")), key=lambda one: one.cloud_id)
