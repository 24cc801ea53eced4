"""What the emulators share: a ledger of what was rented, stock, and the passing of time."""

from __future__ import annotations

import base64
import binascii
import contextlib
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, ClassVar

import yaml
from jsonschema import Draft202012Validator, ValidationError

from ..nodes.base import UBUNTU, Machine, MachineSpec, Nodes
from .server import Reply, Request, Service


@dataclass
class Record:
    """One thing that the cloud rents out."""

    id: str
    name: str
    status: str
    pool: str  # The stock that it draws on.
    gpus: int
    created_at: float
    order: dict[str, Any]  # The create call's body, with defaults filled in.
    machines: list[Machine] = field(default_factory=list)
    started_at: float | None = None
    size: int = 1  # In nodes.
    upcoming: list[tuple[float, str]] = field(default_factory=list)


class Emulator(Service):
    name: ClassVar[str]
    cloud: ClassVar[str | None] = None  # Where it differs from `name`: a cloud may have two APIs.
    running: ClassVar[str]
    stopped: ClassVar[str | None] = None
    failed: ClassVar[str]
    gone: ClassVar[str]
    systems: ClassVar[tuple[str, ...]] = (UBUNTU,)  # The node images that its own images map to.

    def __init__(self, routes: Mapping[str, Callable[..., Reply]], nodes: Nodes, now: Callable[[], float]) -> None:
        self.nodes = nodes
        self.now = now
        self.api_key = secrets.token_hex(16)
        self.records: dict[str, Record] = {}
        self.stock: dict[str, int] = {}  # GPUs by `region/gpu type`, rented ones included.
        self.boot_seconds = 2.0
        self.change_seconds = 0.5  # To stop or terminate.
        self.listing_lag = 0.0
        self.page_size = 100
        self.boot_outcomes: list[str] = []  # For the next creates: `ok`, `fail` or `hang`.
        super().__init__(routes)

    @property
    def endpoint(self) -> str:
        return self.url

    def credentials(self, folder: Path) -> dict[str, str]:
        """The vendor's own variables for this account. Files that they name go in `folder`."""
        raise NotImplementedError

    def variables(self, folder: Path) -> dict[str, str]:
        return {f"GPUFLEET_{(self.cloud or self.name).upper()}_ENDPOINT": self.endpoint, **self.credentials(folder)}

    def use_real_size(self) -> None:
        """Serve a catalogue as large as the vendor's, where the usual one is smaller."""

    def become_new_account(self) -> None:
        """Take away what a new customer has yet to ask for, where the vendor withholds anything."""

    def extras(self) -> list[str]:
        """The rest of the ledger: rules, groups, disks and so on, but not what all clusters share for good."""
        return []

    def billing(self) -> list[Record]:
        """The ledger: everything that has not been given back."""
        with self.lock:
            self.catch_up()
            return [record for record in self.records.values() if record.status != self.gone]

    def listed(self) -> list[Record]:
        return [record for record in self.records.values() if record.created_at + self.listing_lag <= self.now()]

    def free_gpus(self, pool: str) -> int:
        return self.stock.get(pool, 0) - sum(record.gpus for record in self.billing() if record.pool == pool)

    def admit(self, request: Request) -> None:
        self.catch_up()

    def rent(self, record: Record, spec: MachineSpec, node_count: int) -> None:
        record.size = node_count
        outcome = self.boot_outcomes.pop(0) if self.boot_outcomes else "ok"
        if outcome == "ok":
            record.machines = [self.nodes.create(spec) for __ in range(node_count)]
        if outcome != "hang":
            record.upcoming.append((self.now() + self.boot_seconds, self.running if outcome == "ok" else self.failed))
        self.records[record.id] = record

    def transition(self, record: Record, status: str, then: str, seconds: float) -> None:
        record.status = status
        record.upcoming = [(self.now() + seconds, then)]

    def set_status(self, record: Record, status: str) -> None:
        """Change a record at once, as the cloud does on a failure or an empty balance."""
        with self.lock:
            record.upcoming = [(self.now(), status)]
            self.catch_up()

    def preempt(self, record: Record) -> None:
        """Only spot nodes are taken back. Any other loses its host, and is left stopped, or failed."""
        is_spot = record.order.get("preemptible") or record.order.get("preemptibleInstanceConfig")
        self.set_status(record, self.gone if is_spot else self.stopped or self.failed)
        self._power_off(record)

    def _power_off(self, record: Record) -> None:
        for machine in record.machines if record.status != self.gone else ():
            machine.power_off()

    def catch_up(self) -> None:
        for record in self.records.values():
            while record.upcoming and record.upcoming[0][0] <= self.now():
                moment, record.status = record.upcoming.pop(0)
                if record.status == self.running:
                    record.started_at = record.started_at or moment
                for machine in record.machines:
                    if record.status == self.gone:
                        machine.destroy()
                    elif record.status == self.stopped:
                        machine.power_off()


def violations(schema: Mapping[str, Any], body: Any) -> list[ValidationError]:
    return list(Draft202012Validator(schema).iter_errors(body))


def key_identity(public_key: str) -> tuple[str, str] | None:
    """An OpenSSH public key's type and body, or None if the text is no such key."""
    kind, body, *__ = [*public_key.split(" "), ""]
    try:
        blob = base64.b64decode(body, validate=True)
    except binascii.Error:
        return None
    return (kind, body) if kind and blob[4:].startswith(kind.encode()) else None


def cloud_init_keys(user_data: str) -> tuple[str, ...]:
    """Those that cloud-init would give the image's usual user. It passes over what it cannot read."""
    with contextlib.suppress(yaml.YAMLError, TypeError, LookupError):
        if user_data.startswith("#cloud-config"):
            return tuple(yaml.safe_load(user_data)["ssh_authorized_keys"])
    return ()


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")
