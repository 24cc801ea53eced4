"""On the head: waiting for news of a job, and reading its output on from where the controller is."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ..system.machine import polls
from . import store

WAIT_SECONDS = 20
# So that a short job ends within one call.
GATHER_SECONDS = 0.7
READ_BYTES = 1 << 20


def read_on(log: Path, offset: int, max_backlog: int) -> dict[str, Any]:
    """Whole lines. A reader that falls behind skips ahead, so that a flood cannot delay a teardown."""
    size = log.stat().st_size
    with log.open("rb") as file:
        file.seek(max(offset, size - max_backlog))
        if file.tell() > offset:
            file.readline()
        start = file.tell()
        data = file.read(READ_BYTES)
    is_last = start + len(data) >= size
    data = data[: data.rfind(b"\n") + 1] or data
    text = data.decode(errors="replace")
    return {"text": text, "offset": start + len(data), "bytes_left_out": start - offset, "is_last": is_last}


def await_news(job: store.Job, request: dict[str, Any]) -> None:
    wait, gather = request.get("wait", WAIT_SECONDS), request.get("gather", GATHER_SECONDS)
    deadline = time.monotonic() + wait
    for __ in polls(wait, pause=0.1, is_eager=True):
        record = job.read()
        if record["state"] not in request["while"] or time.monotonic() > deadline:
            return
        if request.get("until_ready") and "ready_at" in record:
            return
        if request["offset"] is not None and job.gang_log.stat().st_size > request["offset"]:
            deadline = min(deadline, time.monotonic() + gather)


def public(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in ("token", "port", "format", "ssh_key")}
