"""A recovered job's record. This is stored data; see docs/stored-data.md."""

from __future__ import annotations

import dataclasses
import json
import types
import typing
from dataclasses import asdict, dataclass, field
from typing import Any

from ...module_utils.base.errors import FleetError, Kind, printable

FORMAT = 1
OPEN = "open"
ATTEMPT_ENDS = ("succeeded", "failed", "cancelled", "timed_out", "lost", "not_started")
JOB_ENDS = (*ATTEMPT_ENDS, "expired", "taken_down")


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    rank: int
    cloud_id: str
    launch_id: str


@dataclass(frozen=True)
class Home:
    """Where the cluster last stood, and what it takes to rent it again."""

    cloud: str
    account: str | None
    region: str | None
    zone: str | None
    count: int
    spot: bool
    has_data_disks: bool
    options: dict[str, Any]  # Of the cluster module.

    @property
    def place(self) -> str:
        return "/".join(filter(None, (self.cloud, self.region, self.zone)))


@dataclass
class Attempt:
    number: int
    began_at: float
    state: str = OPEN
    place: str | None = None
    spot: bool = False
    nodes: list[Node] = field(default_factory=list)
    may_run: bool = False  # Written before any rank may start, and cleared once all are known to have stopped.
    has_started: bool = False
    ended_at: float | None = None
    cause: str = ""
    rc: int | None = None
    failed_node: str | None = None
    cost: float | None = 0
    bytes_left_out: int = 0  # The head's log is this much longer than ours.
    fetched: list[str] = field(default_factory=list)  # Ids of nodes.
    unmatched: list[str] = field(default_factory=list)
    has_lost_results: bool = False

    def end(self, state: str, cause: str, now: float) -> None:
        self.state, self.cause, self.ended_at = state, cause, self.ended_at or now


@dataclass
class JobRecord:
    id: str
    cluster: str
    created_at: float
    state: str = OPEN
    reason: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    launches: list[str] = field(default_factory=list)  # Each id is written before its launch.
    nodes: list[Node] = field(default_factory=list)  # As last recorded, less those that we have deleted.
    home: Home | None = None
    borrowed: int = 0  # The ranks below this were not rented by the job.
    expires_at: float | None = None
    old_takedowns: list[str] = field(default_factory=list)  # Notes from before the job.
    hourly_cost: float = 0
    counted_until: float = 0
    fetched_to: str | None = None
    is_released: bool = False  # What the job rented has been deleted.

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def cost(self) -> float | None:
        costs = [one.cost for one in self.attempts if one.cost is not None]
        return sum(costs) if len(costs) == len(self.attempts) else None

    def charge(self, now: float, hourly_cost: float | None) -> None:
        """Time that nobody watched counts at the last price seen."""
        if (attempt := self.last) and attempt.cost is not None:
            spent = self.hourly_cost * max(0, now - self.counted_until) / 3600
            attempt.cost = None if hourly_cost is None else attempt.cost + spent
        self.hourly_cost, self.counted_until = hourly_cost or 0, now

    def dump(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode() + b"\n"


def load(content: bytes, cluster: str, job_id: str, where: str) -> JobRecord:
    try:
        stored = json.loads(content)
        if _read(int, stored["format"], "format") > FORMAT:
            raise FleetError(Kind.UNSUPPORTED, f"a newer gpufleet.cloud wrote {where}", "Upgrade the collection.")
        record: JobRecord = _read(JobRecord, stored, "it")
        _check(record, cluster, job_id)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        problem = f"the job's record {where} is damaged ({printable(error)}), so nothing was rented or deleted"
        next_step = "Restore it. Or see with the status playbook what still runs, and then delete the record."
        raise FleetError(Kind.INVALID, problem, next_step) from None
    return record


def _check(record: JobRecord, cluster: str, job_id: str) -> None:
    if (record.cluster, record.id) != (cluster, job_id):
        raise ValueError("it is another job's")
    if record.state not in (OPEN, *JOB_ENDS) or any(one.state not in (OPEN, *ATTEMPT_ENDS) for one in record.attempts):
        raise ValueError("a state is unknown")
    if [one.number for one in record.attempts] != list(range(1, len(record.attempts) + 1)):
        raise ValueError("an attempt is missing")
    if any(one.has_started and not (one.nodes and record.home) for one in record.attempts):
        raise ValueError("an attempt has no nodes")


def _read(kind: Any, value: Any, name: str) -> Any:
    """Every field must be there, since a default could stand for "nothing runs". Unknown ones are passed over."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _read(parts[0], value, name)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        hints = typing.get_type_hints(kind)
        if missing := hints.keys() - value.keys():
            raise ValueError(f"{name} lacks {min(missing)}")
        return kind(**{key: _read(hint, value[key], key) for key, hint in hints.items()})
    if origin is list and isinstance(value, list):
        return [_read(parts[0], one, name) for one in value]
    if type(value) not in ((int, float) if kind is float else (origin or kind,)):
        raise TypeError(f"{name} has the wrong type")
    return value
