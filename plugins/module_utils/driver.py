"""What a cloud's driver provides. A driver translates; the engine waits and decides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import ClassVar

from .marks import Mark
from .model import Host, Offer, Place, Resource, State, Unit
from .request import Request

# A write that the cloud finishes later. It answers whether it is done, and raises FleetError if it failed.
Operation = Callable[[], bool]


class Ports(Enum):
    NONE = "none"  # The cloud has no firewall.
    LAUNCH_ONLY = "launch-only"
    UPDATABLE = "updatable"


@dataclass(frozen=True)
class Capabilities:
    max_name_length: int
    stop: bool = False
    bills_when_stopped: bool = False
    spot: bool = False
    images: bool = False
    disk_size: bool = False
    disk_tiers: tuple[str, ...] = ()
    volumes: bool = False
    labels: bool = False
    fast_network: bool = False
    ports: Ports = Ports.NONE
    private_network: bool = False
    cloud_side_expiry: bool = False
    rewritable_marks: bool = False
    max_ssh_keys: int | None = None
    batch_size: int = 1  # Nodes that one create call may ask for.
    concurrency: int = 8
    wait_timeout: int = 1800


@dataclass(frozen=True)
class Order:
    """New nodes to make. `request` has the keys, and the image and ports inherited from the cluster, filled in."""

    request: Request
    offer: Offer
    launch_id: str
    expires_at: int | None
    ranks: tuple[int, ...]

    def mark(self, rank: int) -> Mark:
        return Mark(self.request.name, self.launch_id, rank, self.expires_at)

    def pending_unit(self, cloud_id: str, rank: int) -> Unit:
        """The unit as we know it before any listing shows it."""
        size, cost = self.offer.unit_size or 1, self.offer.hourly_cost
        return Unit(
            cloud_id,
            self.mark(rank),
            self.offer.place,
            State.PENDING,
            hosts=(Host(),) * size,
            hardware=self.offer.hardware,
            hourly_cost=None if cost is None else cost * size,
        )


@dataclass(frozen=True)
class Receipt:
    """The answer to a create. Units that it does not name are found by their marks."""

    units: tuple[Unit, ...] = ()
    operation: Operation | None = None


@dataclass(frozen=True)
class Step:
    """A write that must come before the nodes: saving a key, making a network, correcting a rule."""

    description: str
    run: Callable[[], Operation | None]
    warning: str | None = None


class Driver(ABC):
    """Made once per run. Methods raise FleetError, and may be called from several threads."""

    name: ClassVar[str]
    capabilities: ClassVar[Capabilities]
    # Changes with the endpoint and the credentials, and reveals neither. Keys the inventory cache.
    fingerprint: str

    @abstractmethod
    def identities(self) -> tuple[str, ...]:
        """The account's ids, strictest first; none where the cloud cannot tell."""

    @abstractmethod
    def units(self, cluster: str | None) -> list[Unit]:
        """Every marked unit of one cluster or of all, in every region. Complete, or an error."""

    @abstractmethod
    def offers(self, request: Request) -> list[Offer]:
        """What can be rented now. The engine filters; `request` only helps to ask the cloud for less."""

    @abstractmethod
    def objection(self, request: Request, offer: Offer) -> str | None:
        """Why this one offer cannot honour the request, beyond what the capabilities say."""

    @abstractmethod
    def preparations(self, request: Request, place: Place, order: Order | None) -> list[Step]:
        """The steps still needed, in order, found with reads alone. `order` is None when no node is to be made."""

    @abstractmethod
    def create(self, order: Order) -> Receipt:
        """One create call, marks included: for the offer's whole unit, or for up to `batch_size` ranks."""

    @abstractmethod
    def terminate(self, unit: Unit) -> Operation | None:
        """A unit that is already gone is no error."""

    def stop(self, unit: Unit) -> Operation | None:
        """Needed with the capability `stop`."""
        raise NotImplementedError

    def start(self, unit: Unit) -> Operation | None:
        """Needed with the capability `stop`."""
        raise NotImplementedError

    def rewrite_mark(self, unit: Unit, mark: Mark) -> Operation | None:
        """Needed with the capability `rewritable_marks`."""
        raise NotImplementedError

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        """The marked resources besides nodes, in the order in which they can be deleted."""
        return ()

    def delete_resource(self, resource: Resource) -> Operation | None:
        """Needed where `resources` lists any."""
        raise NotImplementedError
