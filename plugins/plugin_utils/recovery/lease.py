"""The right to act for a job, which one run has at a time.

On one machine a file lock decides. Between machines, each writes a file and then lists them all, and gives way if it
sees another's. That takes no more of a store than that a listing shows every finished write.
"""

from __future__ import annotations

import contextlib
import fcntl
import secrets
import socket
import threading
from typing import IO

from ...module_utils.base.clock import Clock
from ...module_utils.node.system.stored import digest
from ...module_utils.reconciler import takedowns
from .files import JobFiles
from .stores import FolderStore, StoreError

RENEW_SECONDS = 10
# The holder stops acting well before another may start.
HOLDS_SECONDS, LAPSES_SECONDS = 40, 60


class LeaseLostError(Exception):
    """The store could not be reached for too long, or this machine has slept."""


class Lease:
    def __init__(self, files: JobFiles, clock: Clock) -> None:
        self._store, self._clock = files.store, clock
        self._folder = f"{files.folder}/leases"
        self._lock_path = FolderStore(takedowns.jobs_folder()).working_copy(f"{files.folder}/lock")
        self._lock: IO[str] | None = None
        self._name = ""
        self._renewed_at = 0.0
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None
        self._rivals: dict[str, float] = {}
        self.has_live_rival = False  # And not only the lease of one that may have died.

    def take(self) -> bool:
        lock = self._lock_path.open("a+", encoding="utf-8", errors="replace")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            self.has_live_rival = True
            return False
        self._lock, self._name = lock, _name_of_this_machine(lock)
        self._renew()
        written = self._store.list(self._folder)
        others = {name: time for name, time in written.items() if name != self._name and not name.startswith(".")}
        self.has_live_rival = any(time > self._rivals.get(name, time) for name, time in others.items())
        self._rivals = others
        if self._name not in written or any(written[self._name] - time < LAPSES_SECONDS for time in others.values()):
            self.release()
            return False
        for name in others:
            self._store.delete(f"{self._folder}/{name}")
        self._released.clear()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewer.start()
        return True

    def confirm(self) -> None:
        if not self._holds():
            raise LeaseLostError

    def release(self) -> None:
        self._released.set()
        if self._renewer:
            self._renewer.join()
        if self._lock:
            with contextlib.suppress(StoreError):
                self._store.delete(f"{self._folder}/{self._name}")
            self._lock.close()
        self._lock = self._renewer = None

    def _holds(self) -> bool:
        return self._lock is not None and self._clock.now() - self._renewed_at < HOLDS_SECONDS

    def _renew(self) -> None:
        began = self._clock.now()
        self._store.write(f"{self._folder}/{self._name}", f"{socket.gethostname()} {began:.0f}\n".encode())
        self._renewed_at = began

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_SECONDS) and self._holds():
            with contextlib.suppress(StoreError):
                self._renew()


def _name_of_this_machine(lock: IO[str]) -> str:
    """The same for each holder of the lock, so that a run takes over at once from one that was killed here."""
    if not lock.tell():
        lock.write(secrets.token_hex(8))
        lock.flush()
    lock.seek(0)
    return digest(lock.read(), socket.gethostname())
