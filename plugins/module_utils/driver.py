"""What a cloud's driver provides. A driver translates; the reconciler waits and decides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any, NoReturn

from .base.errors import FleetError
from .base.values import PortRange
from .model.cluster import Host, Image, Offer, Resource, State, Unit
from .model.marks import Mark
from .model.volumes import DISK_TIERS
from .spec.request import Request

# A write that the cloud finishes later. It answers whether it is done, and raises FleetError if it failed.
Operation = Callable[[], bool]


class Ports(Enum):
    NONE = "none"  # The cloud has no firewall.
    LAUNCH_ONLY = "launch-only"
    UPDATABLE = "updatable"


class StoppedBilling(Enum):
    DISKS = "for their disks"
    REDUCED = "at a lower rate"
    FULL = "in full"
    UNKNOWN = "at a rate that it does not publish"


@dataclass(frozen=True)
class Capabilities:
    max_name_length: int
    stop: bool = False
    stopped_billing: StoppedBilling = StoppedBilling.UNKNOWN
    spot: bool = False
    images: bool = False  # Boots an image of the user's choice.
    makes_images: bool = False
    disk_size: bool = False
    disk_tiers: tuple[str, ...] = ()
    volumes: bool = False
    labels: bool = False
    fast_network: bool = False
    ports: Ports = Ports.NONE
    private_network: bool = False
    cloud_side_expiry: bool = False
    rewritable_marks: bool = False
    remembers_size: bool = False
    max_ssh_keys: int | None = None
    tells_account: bool = True
    batch_size: int = 1  # Nodes that one create call may ask for.
    concurrency: int = 16  # Writes at a time.
    seconds_between_creates: int = 0  # Where the cloud limits their rate.
    lists_late: bool = False  # A node that bills may be missing from a listing for a while.
    wait_timeout: int = 1800
    why_not: Mapping[str, str] = field(default_factory=dict)  # By option, such as spot: why the cloud lacks it.


@dataclass(frozen=True)
class Login:
    """Where the credentials came from, in words that reveal none."""

    source: str
    expires: bool = False  # They cannot be renewed without the user.
    expires_at: float | None = None


@dataclass(frozen=True)
class Finding:
    """Of a preflight. The error's next step is the command or page that fixes it."""

    error: FleetError
    blocks: bool = False


@dataclass(frozen=True)
class Order:
    """New nodes to make. `request` has the keys, the count and what is inherited from the cluster filled in."""

    request: Request
    offer: Offer
    launch_id: str
    expires_at: int | None
    ranks: tuple[int, ...]
    attempt: int = 1  # Counts the orders of one launch.
    prepared: Mapping[str, Any] = field(default_factory=dict)  # The `notes` of its preparation.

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
            self_destructs=self.offer.self_destructs,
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
    changes_nodes: bool = False  # The nodes are listed again afterwards.


@dataclass(frozen=True)
class Preparation:
    """What must be done before an order's nodes are made. The steps may add to `notes`, which `create` gets."""

    steps: Sequence[Step] = ()
    notes: dict[str, Any] = field(default_factory=dict)


class Driver(ABC):
    """Made once per run. Methods raise FleetError, and may be called from several threads.

    What one call needs from another travels on its arguments: `Request.inherited`, `Offer.details`, `Order.prepared`.
    """

    name: str
    capabilities: Capabilities
    # Changes with the endpoint and the credentials, and reveals neither. Keys the inventory cache.
    fingerprint: str
    login: Login
    # Set where the credentials may be for other work. Says whether an error is one to pass the cloud over for.
    is_excusable: Callable[[FleetError], bool] | None = None
    excuse: FleetError | None = None  # The error for which this run has passed the cloud over.
    # Set for an opt-in cloud: the options, none of them a secret, with which a later run finds what this one rents.
    options_to_note: Mapping[str, Any] | None = None
    is_only_remembered: bool = False  # In use for the clusters that this machine has rented there, and for no new one.

    @cached_property
    def warnings(self) -> list[str]:
        """For the result: what the driver had to do without, such as prices."""
        return []

    @abstractmethod
    def identities(self) -> tuple[str, ...]:
        """The account's ids, strictest first; none where the cloud cannot tell."""

    @abstractmethod
    def units(self, cluster: str | None) -> list[Unit]:
        """Every marked unit of one cluster or of all, in every region. Complete, or an error."""

    @abstractmethod
    def offers(self, request: Request) -> list[Offer]:
        """What can be rented now. The reconciler filters; `request` helps to ask for less, and to size flexible types.

        Leave in the GPUs that were not asked for: near misses come from them. Look up here whatever
        `unsupported_reason` needs. An error rules the cloud out.
        """

    @abstractmethod
    def unsupported_reason(self, request: Request, offer: Offer) -> str | None:
        """Why this one offer cannot honour the request, beyond what the capabilities say. No request."""

    @abstractmethod
    def prepare(self, order: Order, units: Sequence[Unit]) -> Preparation:
        """The steps still needed, in order, found with reads alone. `units` are the cluster's present ones."""

    @abstractmethod
    def create(self, order: Order) -> Receipt:
        """One create call, marks included: for the offer's whole unit, or for up to `batch_size` ranks."""

    @abstractmethod
    def terminate(self, unit: Unit) -> Operation | None:
        """A unit that is already gone is no error."""

    def reconcile(self, request: Request, units: Sequence[Unit]) -> list[Step]:
        """The steps that make rules and labels equal to the request: once all nodes run, and on every later run."""
        return []

    def inherit(self, request: Request, model: Unit) -> Request:
        """The request for more nodes like `model`: what it leaves out is copied. The reconciler copies the hardware."""
        ports = request.ports_beside(model.open_ports) or request.ports
        return replace(request, image=request.image or model.image, ports=ports)

    def mismatch(self, request: Request, unit: Unit) -> str | None:
        """How an existing unit differs from a request, beyond its hardware, as in "it has no volume data"."""
        if request.image and unit.image and request.image != unit.image:
            return f"it runs the image {unit.image}, not {request.image}"
        return None

    def open_ports(self, unit: Unit) -> Iterable[PortRange] | None:
        """Besides SSH, by the rules that we keep for its cluster. None if we keep none."""
        return None if self.capabilities.ports is Ports.NONE else unit.open_ports

    def verify_login(self) -> None:
        """Some clouds tell the account without a request, or to a key that may do nothing else."""
        self.units(None)

    def audit(self, request: Request | None) -> list[Finding]:
        """For a preflight, with reads alone: what the account lacks wherever the nodes go, or for any launch."""
        return []

    def audit_order(self, order: Order) -> list[Finding]:
        """The same for one place, beyond what `prepare` finds."""
        return []

    def why_not_listed(self, request: Request, offers: Sequence[Offer]) -> FleetError | None:
        """When no offer has the accelerators: if the account's limits may hide them, which to ask for. No request."""
        return None

    def why_no_stop(self, offer: Offer) -> str | None:
        """Why nodes of this offer could not be stopped, although the cloud can stop others. No request."""
        return None

    def was_deleted(self, unit: Unit) -> bool:
        """Of a node that has gone: whether that was a delete, and not the cloud's doing. `details` may be empty."""
        return not (unit.hardware and unit.hardware.spot)

    def skypilot_units(self) -> list[Unit]:
        """The machines that SkyPilot made, each with a mark from the `skypilot` module."""
        return []

    def stop(self, unit: Unit) -> Operation | None:
        """Needed with the capability `stop`."""
        raise NotImplementedError

    def start(self, unit: Unit) -> Operation | None:
        """Needed with the capability `stop`."""
        raise NotImplementedError

    def rewrite_mark(self, unit: Unit, mark: Mark) -> Operation | None:
        """Needed with the capability `rewritable_marks`."""
        raise NotImplementedError

    def store_size(self, unit: Unit, size: int) -> Operation | None:
        """Needed with the capability `remembers_size`. A create stores the `count` of its request."""
        raise NotImplementedError

    def groups(self, cluster: str | None) -> Sequence[Resource]:
        """The marked resources that make nodes, and so go before them, in the order in which they can be deleted."""
        return ()

    def resources(self, cluster: str | None) -> Sequence[Resource]:
        """The marked resources that go after the nodes, in order. Neighbours of one kind are deleted side by side."""
        return ()

    def delete_resource(self, resource: Resource) -> Operation | None:
        """Needed where `groups` or `resources` lists any. One that is gone is no error; one in use is a conflict."""
        raise NotImplementedError

    def images(self, name: str) -> list[Image]:
        """The account's images of this name, ours or not. This and the next two go with `makes_images`."""
        raise NotImplementedError

    def imaging(self, head: Unit, name: str, mark: Mark) -> Step:
        """The step that starts an image of the head's boot disk, with a warning of what that does to the head."""
        raise NotImplementedError

    def delete_image(self, image: Image) -> Operation | None:
        raise NotImplementedError


class Unreachable(Driver):
    """Stands for a cloud whose credentials or libraries are not in order, so that it counts as unread, not as empty."""

    # It objects to no option, so that its own error is the one that the user sees.
    capabilities = Capabilities(
        max_name_length=24,
        stop=True,
        spot=True,
        images=True,
        makes_images=True,
        disk_size=True,
        disk_tiers=DISK_TIERS,
        volumes=True,
        labels=True,
        fast_network=True,
    )
    fingerprint = ""

    def __init__(self, name: str, error: FleetError, *, has_credentials: bool = True) -> None:
        self.name = name
        self.error = FleetError(error.kind, error.problem, error.next_step, cloud=name)
        self.has_credentials = has_credentials

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise self.error

    audit = identities = units = offers = unsupported_reason = prepare = reconcile = create = terminate = images = (
        _refuse
    )
