"""A queued job's files wait beside it. Put in place at once, they would change under the jobs before it."""

from __future__ import annotations

import contextlib
import secrets
import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...base.values import Json
from ..system.machine import Machine
from ..system.stored import load
from . import bundle
from .receiving import Receiver
from .store import FORMAT, Job, base_folder, write_json

# After this, the run that sent them is not going to start its job.
UNCLAIMED_SECONDS = 86400
ARCHIVE, LISTING = "files.bundle", "listing.json"


def park(mounts: Sequence[Json], members: Iterable[bundle.Member]) -> str:
    """Gives a ticket, since the job has no folder yet."""
    for old in _lot().glob("*"):
        with contextlib.suppress(OSError):
            if old.stat().st_mtime < time.time() - UNCLAIMED_SECONDS:
                shutil.rmtree(old)
    folder = _lot() / secrets.token_hex(8)
    folder.mkdir(parents=True, mode=0o700)
    write_json(folder / LISTING, {"mounts": list(mounts)})
    bundle.send(str(folder / ARCHIVE), members)
    return folder.name


def hand_to(job: Job, ticket: str) -> None:
    (_lot() / ticket).rename(job.parked_files)


def unpark(job: Job, may_delete: bool) -> None:
    if not job.parked_files.exists():
        return
    receiver = Receiver(Machine({}, False), load(job.parked_files / LISTING, FORMAT)["mounts"], may_delete)
    if receiver.compare():
        with bundle.arriving(str(job.parked_files / ARCHIVE)) as members:
            receiver.receive(members, [])
    receiver.remember()
    discard(job)


def discard(job: Job) -> None:
    shutil.rmtree(job.parked_files, ignore_errors=True)


def _lot() -> Path:
    return base_folder() / "parked"
