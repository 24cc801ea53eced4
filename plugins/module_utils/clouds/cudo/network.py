"""The private network: none, one that is made for the cluster, or one of the user's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...base.errors import FleetError, Kind, invalid, printable
from ...driver import Operation, Order, Step
from ...http import replies
from ...http.replies import Row
from ...model.cluster import Place, Unit
from ...spec import settings
from . import ids, tags
from .client import CLOUD, Client

IP_RANGE = "10.128.0.0/22"  # Room for the largest cluster.


@dataclass(frozen=True)
class NetworkSpec:
    is_private: bool | None = None  # None means left out.
    existing_id: str | None = None

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> NetworkSpec:
        is_given = settings.setting(params, "cudo_private_network") is not None
        is_private = settings.switch(params, "cudo_private_network") if is_given else None
        existing_id = settings.setting(params, "cudo_network")
        if existing_id and is_private is False:
            raise invalid("cudo_network names a private network, but cudo_private_network is false", "Give one.")
        return cls(True, existing_id) if existing_id else cls(is_private)

    @classmethod
    def of(cls, unit: Unit) -> NetworkSpec:
        network_id = unit.details["network"]
        is_own = network_id == ids.network(unit.mark.cluster, unit.place)
        return cls(bool(network_id), None if is_own else network_id)

    @property
    def makes_one(self) -> bool:
        return bool(self.is_private and not self.existing_id)

    def network_id(self, order: Order) -> str | None:
        return ids.network(order.request.name, order.offer.place) if self.makes_one else self.existing_id

    def mismatch(self, unit: Unit) -> str | None:
        actual = unit.details["network"]
        if self.is_private in (None, bool(actual)) and self.existing_id in (None, actual):
            return None
        option = "cudo_network" if self.existing_id else "cudo_private_network"
        return f"it is on {f'the network {actual}' if actual else 'no private network'}, against {option}"


def find(client: Client, network_id: str) -> Row | None:
    network = client.find("network", "networks", network_id)
    return network if network and network.get("state") != "DELETED" else None


def unsupported_reason(network_id: str, network: Row | None, place: Place) -> str | None:
    """To a network of the user's."""
    if network is None:
        return f"cudo_network: the project has no network {printable(network_id)}"
    if network.get("state") != "ACTIVE":
        return f"cudo_network: {network_id} is {replies.as_text(network.get('state'))}, not ACTIVE"
    centre = replies.as_text(network.get("dataCenterId"))
    return None if centre == place.region else f"cudo_network: {network_id} is in {centre}"


def steps(client: Client, order: Order, now: float) -> list[Step]:
    """For the cluster's own network."""
    place = order.offer.place
    tag = tags.Tag(tags.NETWORK, ids.network(order.request.name, place), order.mark(0), place, int(now))
    is_active = partial(_is_active, client, tag.thing_id)
    if network := find(client, tag.thing_id):
        waiting = Step(f"wait for the network {tag.thing_id}", lambda: is_active)
        return [] if network.get("state") == "ACTIVE" else [waiting]
    stale = tags.read(client.find("security group", "security-groups", tag.id))

    def create() -> Operation:
        tags.create_tagged(client, tag, {"ipRange": IP_RANGE}, stale)
        return is_active

    price = order.offer.details["network_price"]
    rate = "by the hour" if price is None else f"${price:.3f}/h"
    warning = f"cudo: the private network costs {rate} on top of hourly_cost, until down or reap removes it."
    return [Step(f"create the network {tag.thing_id}", create, warning)]


def _is_active(client: Client, network_id: str) -> bool:
    state = (find(client, network_id) or {}).get("state")
    if state in ("FAILED", "STOPPED", "DELETING"):
        next_step = "Start it in Cudo's console, or remove the cluster and start anew."
        raise FleetError(Kind.CAPACITY, f"the network {network_id} is {state}", next_step, cloud=CLOUD)
    return state == "ACTIVE"
