"""The folders in which a node keeps its part of each job."""

from __future__ import annotations

import contextlib
import fcntl
import json
import re
import shutil
import time
from pathlib import Path
from typing import IO

from ...base.files import atomic_write
from ...base.values import Json
from ..system.machine import NodeError, polls, read
from ..system.stored import load

FORMAT = 1
LIVE_STATES = ("starting", "queued", "setting_up", "running")
# A reader holds the lock for a moment too.
CLAIM_SECONDS = 2


def base_folder() -> Path:
    return Path.home() / ".gpufleet"


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def write_json(path: Path, content: Json) -> None:
    # A preempted node must not come back with an empty record.
    with atomic_write(path, 0o644, durable=True) as draft:
        draft.write((json.dumps({**content, "format": FORMAT}, sort_keys=True) + "\n").encode())


def verdict(state: str, reason: str, rank: int | None = None, rc: int | None = None) -> Json:
    """How a job ended, and at which rank."""
    return {"state": state, "reason": reason, "failed_rank": rank, "failed_rc": rc}


class Job:
    def __init__(self, node: str, job_id: str) -> None:
        self.id = job_id
        self.folder = _node_folder(node) / job_id
        self.marker = f"{job_id}/{self.folder.parent.name}"
        self.log = self.folder / "output.log"
        self.gang_log = self.folder / "gang.log"
        self.cancel_request = self.folder / "cancel"
        self.container_record = self.folder / "container.json"
        self.container_copies = self.folder / "copied"
        self.output_pipe = self.folder / "output.pipe"
        self.parked_files = self.folder / "parked"
        self._abandoned = self.folder / "abandoned"
        self._record = self.folder / "job.json"
        self.lock = self.folder / "lock"

    def exists(self) -> bool:
        return self._record.exists()

    def has_reached(self, attempt: int) -> bool:
        return self.exists() and load(self._record, FORMAT).get("attempt", 1) >= attempt

    def claim(self, attempt: int = 1) -> IO[bytes]:
        """The lock that shows a live supervisor. Unlike a process id, it cannot outlast one."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = self.lock.open("ab")
        is_ours = any(_try_lock(lock, fcntl.LOCK_EX) for __ in polls(CLAIM_SECONDS, pause=0.01))
        if not is_ours or self.has_reached(attempt) or self.is_abandoned(attempt):
            lock.close()
            raise NodeError(f"another run has just started the job {self.id}. Run again to follow it.")
        if self.exists():
            self._put_attempt_away()
        self.lock.touch()  # Its time is the job's place in the queue.
        return lock

    def _put_attempt_away(self) -> None:
        kept = self.folder / "attempts" / str(load(self._record, FORMAT).get("attempt", 1))
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copy(self._record, kept)
        for path in set(self.folder.iterdir()) - {kept.parent, self.lock, self._record, self._abandoned}:
            if not (kept / path.name).exists():
                path.rename(kept / path.name)

    def abandon(self, attempt: int) -> None:
        """Ends that attempt and all before it, and keeps one whose start is still on its way from starting."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self.is_abandoned(attempt):
            with atomic_write(self._abandoned, durable=True) as draft:
                draft.write(str(attempt).encode())

    def is_abandoned(self, attempt: int) -> bool:
        return int(read(self._abandoned) or 0) >= attempt

    def has_earlier_jobs(self) -> bool:
        """By their locks, which are there before their records."""

        def place(lock: Path) -> tuple[int, Path]:
            return lock.stat().st_mtime_ns, lock

        for lock in self.folder.parent.glob("*/lock"):
            with contextlib.suppress(FileNotFoundError):  # Its user has deleted an old job's folder.
                if place(lock) < place(self.lock) and _is_held(lock):
                    return True
        return False

    def save(self, record: Json) -> None:
        write_json(self._record, record)

    def read(self) -> Json:
        # In this order, since a supervisor writes its last record before it lets go of the lock.
        is_supervised = self.is_live()
        record = load(self._record, FORMAT)
        if record["state"] in LIVE_STATES and not is_supervised:
            reason = f"{record['node']}: the job's supervisor is gone. The node restarted, or something killed it."
            record.update(verdict("lost", reason, record["rank"]), is_orphaned=True)
        return record

    def is_live(self) -> bool:
        return _is_held(self.lock)

    def is_at_work(self) -> bool:
        return self.is_live() and self.read()["state"] != "queued"

    def cancel(self, failure: str = "") -> None:
        with atomic_write(self.cancel_request) as draft:
            draft.write(failure.encode())


def jobs(node: str) -> list[Job]:
    """Oldest first."""
    found = [Job(node, record.parent.name) for record in _node_folder(node).glob("*/job.json")]
    return sorted(found, key=lambda job: (job.folder / "lock").stat().st_mtime_ns)


def running_jobs(node: str) -> Json:
    """Asked of a head, whose records name each job's nodes."""
    return {
        "running": [
            {"id": job.id, "nodes": len(job.read().get("names", [node]))} for job in jobs(node) if job.is_live()
        ]
    }


def _node_folder(node: str) -> Path:
    # By node, since hosts can share a home, and an image carries one node's home to the next.
    return base_folder() / "jobs" / re.sub(r"[^\w.-]|^\.", "_", node)


def _is_held(path: Path) -> bool:
    with path.open("rb") as lock:
        return not _try_lock(lock, fcntl.LOCK_SH)


def _try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
