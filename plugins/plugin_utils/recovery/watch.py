"""What every step of a recovery works with: the record under its lease, and a regular look at the cloud."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils.base.clock import Clock
from ...module_utils.base.errors import FleetError, Kind
from ...module_utils.model.cluster import Unit, cluster_expiry, live
from . import cluster, decisions
from .cluster import Cluster
from .decisions import End
from .files import JobFiles
from .lease import Lease
from .nodes import Nodes
from .playbooks import Invocation
from .policy import Policy
from .record import OPEN, JobRecord
from .stores import StoreError

LOOK_SECONDS = 10
SAVE_SECONDS = 120
# One listing can lag behind another.
SECOND_LOOK_SECONDS = 2


class JobOver(Exception):  # noqa: N818 - an end, not an error
    def __init__(self, end: End) -> None:
        self.end = end


@dataclass(frozen=True)
class Orders:
    """What this run was asked to do, besides its policy."""

    action: str = "run"
    launches: bool = False  # The job's variables describe its cluster.
    detach: bool = False
    down_after: bool = False
    fetch: list[str] | None = None
    fetch_to: str = "."
    stop_grace: float = 10
    reconnect_timeout: float = 600
    wait_for_capacity: float | None = None


@dataclass
class Watch:
    record: JobRecord
    files: JobFiles
    lease: Lease
    cluster: Cluster
    nodes: Nodes
    invocation: Invocation
    policy: Policy
    orders: Orders
    clock: Clock
    show: Callable[[str], None]
    units: list[Unit] = field(default_factory=list)  # As last seen.
    outage: FleetError | None = None  # Why the last look failed.
    has_acted: bool = False
    _looked_at: float = -math.inf
    _saved_at: float = -math.inf
    _known_gone: set[str] = field(default_factory=set)

    def say(self, news: str) -> None:
        self.show(f"Job {self.record.id}: {news}")

    def save(self) -> None:
        self.lease.confirm()
        self.files.save(self.record)
        self._saved_at = self.clock.now()

    def output(self) -> Path:
        return self.files.output(len(self.record.attempts))

    @property
    def has_looked(self) -> bool:
        return self._looked_at > 0 and not self.outage

    @property
    def seconds_to_next_look(self) -> float:
        return max(0, self._looked_at + LOOK_SECONDS - self.clock.now())

    def look(self) -> list[Unit]:
        """Raises if the cloud cannot be read: unknown is never empty."""
        self.lease.confirm()
        record, self._looked_at = self.record, self.clock.now()
        units = self._list()
        missing = {node.id for node in record.nodes if not cluster.unit_of(node, units)}
        if missing - self._known_gone:
            self.clock.sleep(SECOND_LOOK_SECONDS)
            units = self._list()
        self._known_gone = {node.id for node in record.nodes if not cluster.unit_of(node, units)}
        self.units, self.outage, expiry = units, None, record.expires_at
        self.nodes.notice(units)
        if record.state == OPEN:
            record.charge(self.clock.now(), cluster.hourly_cost(units))
            ours = {*record.launches, *(node.launch_id for node in record.nodes)}
            # It follows an extension by the user.
            if any(unit.mark.launch_id in ours for unit in live(units)):
                record.expires_at = cluster_expiry(units) or record.expires_at
            if record.expires_at != expiry or self.clock.now() >= self._saved_at + SAVE_SECONDS:
                self.save()
        return units

    def _list(self) -> list[Unit]:
        home, attempt = self.record.home, self.record.last
        units = self.cluster.units_at(home) if home else []
        is_placed = attempt is not None and attempt.nodes and attempt.state == OPEN
        return units if live(units) or is_placed else self.cluster.units_anywhere()

    def try_look(self) -> bool:
        """For a step that can go on without the cloud."""
        try:
            self.look()
        except StoreError:
            raise
        except FleetError as error:
            if self.outage is None:
                self.say(f"the cloud cannot be read, so nothing is replaced or deleted for now. {error}")
            self.outage = error
        return self.outage is None

    def patrol(self, *, now: bool = False) -> str | None:
        """Looks if that is due, and gives the cause if the open attempt has lost a node."""
        self.lease.confirm()
        if self.seconds_to_next_look and not now:
            return None
        has_seen = self.try_look()
        self.refuse_to_go_on()
        attempt = self.record.last
        return decisions.loss(attempt.nodes, self.units) if has_seen and attempt else None

    def await_loss(self, seconds: float) -> str | None:
        """After a failure. A node that is being taken back can fail its job before the cloud shows that."""
        deadline = self.clock.now() + (seconds if self.record.home and self.record.home.spot else 0)
        while not (cause := self.patrol(now=True)) and self.clock.now() < deadline:
            self.clock.sleep(min(3, seconds))
        return cause

    def refuse_to_go_on(self) -> None:
        if self.files.is_cancelled():
            raise JobOver(End("cancelled", "The job was cancelled."))
        if end := decisions.end_by_cap(self.record, self.policy, self.clock.now()):
            raise JobOver(end)

    def refuse_revival(self) -> None:
        """After a look, and before anything is rented."""
        record = self.record
        self.refuse_to_go_on()
        if end := decisions.end_by_expiry(record, self.clock.now()):
            raise JobOver(end)
        is_gone = not any(cluster.unit_of(node, live(self.units)) for node in record.nodes)
        was_deleted = is_gone and any(
            record.home and self.cluster.was_deleted(one, record.home) for one in record.nodes
        )
        if was_deleted or set(self.files.takedown_notes()) - set(record.old_takedowns):
            raise JobOver(
                End("taken_down", f"{record.cluster} was taken down while the job ran, and is not brought back.")
            )

    def disown(self, cloud_ids: set[str]) -> None:
        """Before we delete nodes ourselves, so that no later run takes that for the user's doing."""
        self.record.nodes = [node for node in self.record.nodes if node.cloud_id not in cloud_ids]
        self.has_acted = True
        self.save()

    def unknown(self, problem: str) -> FleetError:
        next_step = "Nothing was deleted. Run the same command again to go on."
        return FleetError(Kind.UNAVAILABLE, f"{problem}{f' ({self.outage.problem})' if self.outage else ''}", next_step)
