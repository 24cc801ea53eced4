"""Finding and ending everything that a rank has started."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..system.machine import attempt

# Finds a rank's processes once their supervisor is gone.
MARKER_VARIABLE = "GPUFLEET_JOB_MARKER"
# Set for what must outlive a job that is stopped: a bucket's mount, and a package manager at work.
SPARED = {"GPUFLEET_JOB_SPARED": "1"}
KILL_SECONDS = 10
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keeps all that a job starts among our descendants. A process group would not: torchrun's workers leave it."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def reap_orphans(script: int | None) -> None:
    """All ended children but the script, whose status is awaited elsewhere."""
    with contextlib.suppress(ChildProcessError, AttributeError):
        while (child := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and child.si_pid != script:
            os.waitpid(child.si_pid, 0)


@contextlib.contextmanager
def sparing() -> Iterator[None]:
    """For the programs that are started meanwhile."""
    os.environ.update(SPARED)
    try:
        yield
    finally:
        for name in SPARED:
            del os.environ[name]


def stop(marker: str, group: int | None, grace: float, pause: Callable[[float], object] = time.sleep) -> bool:
    """SIGTERM to our descendants and to what is marked, and SIGKILL after the grace. True if anything ran."""
    found = _members(marker)
    _signal(found, group, signal.SIGTERM)
    deadline = time.monotonic() + grace
    while _members(marker) and time.monotonic() < deadline:
        pause(0.1)
    deadline = time.monotonic() + KILL_SECONDS
    while True:
        left = _members(marker)
        _signal(left, group, signal.SIGKILL)
        if not left or time.monotonic() > deadline:
            return bool(found)
        pause(0.1)


def _members(marker: str) -> list[int]:
    """Parents first: a script whose child died before it got the signal would end without running its trap."""
    parents = _parents()
    environments = {pid: _environment(pid) for pid in parents}
    spared = {f"{name}={value}".encode() for name, value in SPARED.items()}
    parents = {pid: parent for pid, parent in parents.items() if not spared & environments[pid]}
    roots = {os.getpid(), *(pid for pid in parents if f"{MARKER_VARIABLE}={marker}".encode() in environments[pid])}
    generation = {pid for pid in roots if parents.get(pid) not in roots}
    members: list[int] = []
    while generation:
        members += generation
        generation = {pid for pid, parent in parents.items() if parent in generation}
    return [pid for pid in dict.fromkeys(members) if pid != os.getpid()]


def _parents() -> dict[int, int]:
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):
            state, parent, *__ = (path / "stat").read_bytes().rpartition(b")")[2].split()
            if state != b"Z":
                parents[int(path.name)] = int(parent)
    return parents


def _environment(pid: int) -> set[bytes]:
    with contextlib.suppress(OSError):
        return set(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))
    return set()


def _signal(pids: list[int], group: int | None, number: signal.Signals) -> None:
    if group and not Path("/proc/self").exists():
        pids = [-group]  # Without /proc, the process group must do.
    run_by_sudo = []
    for pid in pids:
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            continue
        except PermissionError:
            run_by_sudo.append(str(pid))
    if run_by_sudo:
        attempt("sudo", "-n", "sh", "-c", f'kill -{number.value} "$@"', "sh", *run_by_sudo, timeout=10)
