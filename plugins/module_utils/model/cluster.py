"""What drivers report: units of rented nodes, offers, and a cluster's other resources."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ..base import values
from .gpus import Gpu
from .marks import Mark, launched_at
from .volumes import Mount

ANY_CLOUD = "*"


class State(str, Enum):
    """A unit that is gone has no state: drivers leave it out."""

    PENDING = "pending"
    RUNNING = "running"
    STOPPING = "stopping"
    STOPPED = "stopped"
    FAILED = "failed"
    TERMINATING = "terminating"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Place:
    cloud: str
    region: str | None = None
    zone: str | None = None
    zone_aliases: tuple[str, ...] = field(default=(), compare=False)  # Other names by which users may ask for it.

    def __str__(self) -> str:
        return "/".join(filter(None, (self.cloud, self.region, self.zone)))

    def is_on(self, cloud: str) -> bool:
        return self.cloud in (cloud, ANY_CLOUD)

    def contains(self, other: Place) -> bool:
        pairs = ((self.region, (other.region,)), (self.zone, (other.zone, *other.zone_aliases)))
        return self.is_on(other.cloud) and all(
            mine is None or any(mine.lower() == (name or "").lower() for name in theirs) for mine, theirs in pairs
        )


@dataclass(frozen=True)
class Hardware:
    """One node's. None means that the cloud does not say."""

    instance_type: str
    gpu: Gpu | None = None
    gpu_count: float = 0
    cpus: float | None = None
    memory: float | None = None
    spot: bool = False
    is_arm: bool = False


@dataclass(frozen=True)
class Host:
    """How to reach one node of a unit. Every field is safe to hand to ssh."""

    ssh_host: str | None = None
    ssh_port: int | None = None
    ssh_user: str | None = None
    public_ip: str | None = None
    private_ip: str | None = None
    private_ssh_port: int | None = None  # Where it differs from ssh_port.

    def __post_init__(self) -> None:
        for name in ("ssh_host", "public_ip", "private_ip"):
            if not values.is_host(getattr(self, name)):
                object.__setattr__(self, name, None)
        if not values.is_login_name(self.ssh_user):
            object.__setattr__(self, "ssh_user", None)

    @property
    def is_addressable(self) -> bool:
        return bool(self.ssh_host and self.ssh_port and self.ssh_user)


@dataclass(frozen=True)
class Unit:
    """What a cloud creates and deletes in one piece: one node, or several with consecutive ranks."""

    cloud_id: str
    mark: Mark
    place: Place
    state: State
    cloud_state: str | None = None
    hosts: tuple[Host, ...] = (Host(),)
    hardware: Hardware | None = None
    hourly_cost: float | None = None  # Of the whole unit, in its present state.
    bills_for_disks_alone: bool = False  # Says why `hourly_cost` is None: list prices leave disks out.
    reason: str | None = None
    owner: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)  # The user's, without our marks.
    image: str | None = None
    open_ports: tuple[values.PortRange, ...] = ()
    network_tier: str | None = None  # Where the cloud has more than one.
    is_whole_cluster: bool = False  # No node can join or leave it.
    is_disposable: bool = False  # The cloud shows that it never ran, or was preempted for good.
    mounts: tuple[Mount, ...] = ()
    self_destructs: bool = False  # The cloud itself deletes it at its expiry.
    cluster_size: int | None = None  # The nodes that its cluster should have, where the cloud has room for that.
    why_no_stop: str | None = None  # Where the cloud can stop other units.
    why_no_redate: str | None = None  # Where the cloud can move other units' expiry.
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)  # The driver's own notes.

    @property
    def ranks(self) -> range:
        return range(self.mark.rank, self.mark.rank + len(self.hosts))

    @property
    def is_ready(self) -> bool:
        return self.state is State.RUNNING and all(host.is_addressable for host in self.hosts)

    @property
    def seniority(self) -> tuple[str, str]:
        """Lowest keeps a contested rank. Every run computes the same order."""
        return self.mark.launch_id, self.cloud_id

    @property
    def node_ids(self) -> list[str]:
        """Unique even where a cloud reuses its own ids. Known-hosts files hold these, so they never change."""
        digest = hashlib.sha256(self.cloud_id.encode()).hexdigest()[:6]
        return [f"{self.place.cloud}-{self.mark.launch_id}-{rank}-{digest}" for rank in self.ranks]

    @property
    def node_names(self) -> list[str]:
        return [node_name(self.mark.cluster, rank) for rank in self.ranks]


@dataclass(frozen=True)
class Offer:
    place: Place
    hardware: Hardware
    hourly_cost: float | None  # Of one node.
    unit_size: int | None = None  # Set where the cluster must be one unit of exactly this many nodes.
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)  # The driver's own notes.
    fixes_count: bool = False  # The hardware implies `unit_size`, as a TPU slice does, so `count` may be left out.
    available: int | None = None  # Nodes in stock, where the cloud tells.
    reserved: int = 0  # Free nodes in the account's reservations.
    self_destructs: bool = False  # The cloud itself would delete the nodes at their expiry.
    batch_size: int | None = None  # Where this offer's differs from the cloud's.
    pool: str | None = None  # Names the machines that share stock and quota. By default, those with the same GPU.
    is_stock_certain: bool = True  # If not, a launch tries the offer even when `available` is too low, though last.
    place_rank: int = 0  # Where prices are unknown, the lowest goes first.
    old_python: str | None = None  # The version on its image, if that is too old for the roles.


@dataclass(frozen=True)
class Resource:
    """Something of a cluster's besides nodes. Its mark has the launch that made it, and the first rank it serves."""

    kind: str  # In words: network, firewall rule, disk.
    cloud_id: str
    mark: Mark
    place: Place
    outlives_cluster: bool = False  # A data disk or an image.
    is_volume: bool = False  # A data disk or a file system.
    belongs_to_rank: bool = False  # One node's disk, as against what all nodes share.
    created_at: float | None = None
    is_reusable: bool = False  # It costs nothing, and would serve a launch in another place too.
    is_waiting: bool = False  # A queued order, which will bring nodes unless it is deleted.
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Image:
    name: str
    cloud_id: str
    reference: str  # What the `image` option takes to boot from it.
    place: Place
    mark: Mark | None  # None if it is not ours.
    state: State  # RUNNING once nodes can boot from it.
    size: float | None = None  # GiB of boot disk that it needs.


def node_name(cluster: str, rank: int) -> str:
    return f"{cluster}-worker-{rank}" if rank else f"{cluster}-head"


def live(units: list[Unit]) -> list[Unit]:
    """Without the units that are on their way out, which hold no rank."""
    return [unit for unit in units if unit.state is not State.TERMINATING]


def cluster_expiry(units: list[Unit]) -> int | None:
    """Where nodes disagree, the latest date holds. That of an earlier cluster of the name does not count."""
    units = live(units) or units
    latest = max((unit.mark.expires_at for unit in units if unit.mark.expires_at), default=None)
    undated = (unit for unit in units if not unit.mark.expires_at)
    return None if latest and any(launched_at(unit.mark.launch_id) >= latest for unit in undated) else latest


def cluster_size(units: list[Unit]) -> int:
    """What the nodes remember, and at least the highest rank plus one."""
    return max((max(unit.ranks.stop, unit.cluster_size or 0) for unit in live(units) or units), default=0)


def hourly_cost(units: list[Unit]) -> float | None:
    costs = [unit.hourly_cost for unit in units if unit.hourly_cost is not None]
    return round(sum(costs), 4) if len(costs) == len(units) else None
