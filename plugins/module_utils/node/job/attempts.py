"""What a job's recovery asks of a node."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Mapping, Sequence
from typing import Any

from ...base.values import Json
from ..system.machine import polls
from . import following, remains, store

BACKLOG_BYTES = 1 << 22
# Each question is a login, so a job that prints without pause is read in larger pieces.
GATHER_SECONDS = 2
STOP_SECONDS = 5


def report(node: str, job_id: str, attempt: int, offset: int | None = None, wait: float = 0) -> Json:
    """`job` is None if that attempt never came here. Only the head has output, which is read from `offset`."""
    job = store.Job(node, job_id)
    others = [other.id for other in store.jobs(node) if other.id != job_id and other.is_live()]
    if not job.has_reached(attempt):
        return {"job": None, "others": others}
    if wait:
        request = {"while": store.LIVE_STATES, "offset": offset, "wait": wait, "gather": GATHER_SECONDS}
        following.await_news(job, {**request, "until_ready": "ready_at" not in job.read()})
    record = following.public(job.read())
    is_live = record["state"] in store.LIVE_STATES
    answer = {"job": record, "others": others, "has_unsent_writes": not is_live and remains.has_unsent_writes(record)}
    if offset is not None and job.gang_log.exists():
        answer["output"] = following.read_on(job.gang_log, offset, BACKLOG_BYTES)
    return answer


def stop(node: str, job_id: str, attempt: int, grace: float, is_cancelled: bool) -> Json:
    """Once `is_stopped` is true, no process of that attempt runs here, and none will."""
    job = store.Job(node, job_id)
    if job.has_reached(attempt + 1):
        return {**report(node, job_id, attempt), "is_stopped": True}
    if is_cancelled and job.exists():
        job.cancel()
    job.abandon(attempt)
    is_over = not job.lock.exists() or any(not job.is_live() for __ in polls(STOP_SECONDS, pause=0.05))
    if is_over and job.exists() and job.read()["state"] != "succeeded":
        remains.stop(job, grace)
    return {**report(node, job_id, attempt), "is_stopped": is_over}


def hears(peers: Mapping[str, Sequence[Any]]) -> Json:
    """`peers` has the address and port of each. Gives those whose sshd greets this node."""
    heard = []
    for name, (address, port) in peers.items():
        with contextlib.suppress(OSError), socket.create_connection((address, port), timeout=5) as connection:
            heard += [name] if connection.recv(4) else []
    return {"heard": heard}
