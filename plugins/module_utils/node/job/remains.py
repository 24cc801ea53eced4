"""What a job can leave on a node: processes without a supervisor, and writes that have not reached their bucket."""

from __future__ import annotations

from ...base.values import Json
from ..buckets.cache import Cache
from . import peer_ssh, processes
from .container import Container
from .store import Job


def stop(job: Job, grace: float) -> bool:
    """True if anything ran."""
    container = Container.of(job)
    had_container = bool(container and container.stop(grace))
    had_processes = processes.stop(job.marker, None, grace)
    peer_ssh.withdraw(job)
    return had_container or had_processes


def has_unsent_writes(record: Json) -> bool:
    return record["state"] != "succeeded" and any(Cache(name).unsent() for name in record.get("caches", []))
