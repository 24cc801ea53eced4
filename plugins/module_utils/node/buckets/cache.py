"""The folder in which a mount keeps what it has yet to upload."""

from __future__ import annotations

import contextlib
import json
import math
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from ..job.helper import say
from ..job.store import base_folder
from ..system.machine import NodeError, read
from .rclone import cause

# The kernel tells rclone a moment late that a file was closed.
CLOSING_SECONDS = 3
PROGRESS_BYTES = 1 << 20
NOTE_SECONDS = 30
_FAILED_UPLOAD = "failed to upload"


class Cache:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = base_folder() / "buckets" / name
        self.files = self.folder / "cache"
        self.log = self.folder / "rclone.log"
        self.record = self.folder / "mount.json"
        self.pid_file = self.folder / "pid"
        # Tells the idle probe to look in here.
        self._pending = self.folder / "pending"

    def pid(self) -> int | None:
        """Of its rclone, if that runs."""
        with contextlib.suppress(OSError, ValueError):
            pid = int(self.pid_file.read_text())
            return pid if os.fsencode(self.files) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        return None

    def unsent(self) -> dict[int, str]:
        """Names by inode, which a rename leaves as it is."""
        found = {}
        for path in _files_below(self.files / "vfsMeta"):
            name = path.relative_to(self.files / "vfsMeta")
            with contextlib.suppress(OSError):
                if _is_dirty(path):
                    found[(self.files / "vfs" / name).stat().st_ino] = name.name
        return found

    def flush(self, address: str, patience: float) -> None:
        """Waits for what has been written so far. `patience` is for a time without progress."""
        left, began = self.unsent(), time.monotonic()
        held, progress = set(left), _Progress(self)
        noted = began - NOTE_SECONDS + CLOSING_SECONDS
        self._pending.touch()
        while left := {inode: name for inode, name in self.unsent().items() if inode in left}:
            held &= self._held_open()
            if held >= set(left) and time.monotonic() - began > CLOSING_SECONDS:
                say(f"still open, and uploaded to {address} once closed: {', '.join(sorted(left.values())[:10])}")
                break
            if not self.pid() or progress.stalled_for(len(left)) > patience:
                reason = (progress.last_failure or "no progress") if self.pid() else "its mount has ended"
                raise NodeError(
                    f"{len(left)} written file(s) did not reach {address} ({reason}), and are in {self.files}"
                )
            if time.monotonic() - noted > NOTE_SECONDS:
                noted = time.monotonic()
                say(f"uploading {len(left)} file(s) to {address}")
            time.sleep(0.1)
        self._pending.unlink(missing_ok=True)

    def _held_open(self) -> set[int]:
        """rclone opens a file for writing while a program has it open, and only for reading to upload it."""
        held = set()
        for link in Path(f"/proc/{self.pid()}/fd").glob("*"):
            with contextlib.suppress(OSError):
                if link.lstat().st_mode & stat.S_IWUSR:
                    held.add(link.stat().st_ino)
        return held


class _Progress:
    """A file that has arrived counts. So do bytes on their way, unless uploads fail and start over."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._left, self._bytes, self._at = math.inf, 0, time.monotonic()
        self._log_size = 0
        self.last_failure: str | None = None

    def stalled_for(self, left: int) -> float:
        if left < self._left:
            self._left, self._at, self.last_failure = left, time.monotonic(), None
            self._log_size = self._cache.log.stat().st_size
        with self._cache.log.open("rb") as log:
            log.seek(self._log_size)
            failures = [line for line in log.read().decode(errors="replace").split("\n") if _FAILED_UPLOAD in line]
            self._log_size = log.tell()
        self.last_failure = cause(failures[-1]) if failures else self.last_failure
        counters = dict(line.split(": ") for line in (read(Path(f"/proc/{self._cache.pid()}/io")) or "").splitlines())
        if (written := int(counters.get("wchar", 0))) > self._bytes + PROGRESS_BYTES and not self.last_failure:
            self._bytes, self._at = written, time.monotonic()
        return time.monotonic() - self._at


def _files_below(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, __, names in os.walk(folder) for name in names)


def _is_dirty(metadata: Path) -> bool:
    try:
        return bool(json.loads(metadata.read_bytes())["Dirty"])
    except ValueError:
        return True  # rclone is rewriting it.
