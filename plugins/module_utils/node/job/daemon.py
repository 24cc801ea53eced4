"""Leaving a supervisor behind, out of reach of the SSH session. It is a fork, so secrets never touch the disk."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO

from ...base.values import Json
from .coordinator import Coordinator
from .link import Link
from .processes import adopt_orphans
from .store import Job
from .supervisor import Supervisor

# The node role's idle check looks for this name.
PROCESS_NAME = "gpufleet-job"
MAX_OPEN_FILES = 1 << 20


def start_head(job: Job, lock: IO[bytes], record: Json, plan: Json, listener: socket.socket) -> None:
    def supervise() -> None:
        own_end, coordinator_end = socket.socketpair()
        supervisor = _make_supervisor(job, record, plan, Link(own_end))
        coordinator = Coordinator(listener, plan, job)
        coordinator.adopt(coordinator_end)
        thread = threading.Thread(target=coordinator.run, daemon=True)
        thread.start()
        own_verdict = supervisor.run()
        thread.join()
        _retire(supervisor, lock, coordinator.verdict or own_verdict)

    _detach(job, supervise)


def start_worker(job: Job, lock: IO[bytes], record: Json, plan: Json, link: Link) -> None:
    def supervise() -> None:
        supervisor = _make_supervisor(job, record, plan, link)
        _retire(supervisor, lock, supervisor.run())

    _detach(job, supervise)


def _make_supervisor(job: Job, record: Json, plan: Json, link: Link) -> Supervisor:
    supervisor = Supervisor(job, record, plan, link)
    signal.signal(signal.SIGTERM, lambda *_: setattr(supervisor, "was_signalled", True))
    return supervisor


def _retire(supervisor: Supervisor, lock: IO[bytes], outcome: Json) -> None:
    supervisor.finish(outcome)
    _rename("gpufleet-log")
    lock.close()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves the reaping to the kernel.
    supervisor.relay.outlive_background_processes()


def _detach(job: Job, supervise: Callable[[], None]) -> None:
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if os.fork() == 0:
            with open(os.devnull, "r+b") as nothing:
                for stream in (0, 1, 2):
                    os.dup2(nothing.fileno(), stream)
            os.chdir("/")
            _rename(PROCESS_NAME)
            _raise_limits()
            adopt_orphans()
            supervise()
    except BaseException:  # noqa: BLE001 - a fork must not return into the module
        with job.log.open("a") as log:
            traceback.print_exc(file=log)
    finally:
        os._exit(0)


def _rename(name: str) -> None:
    with contextlib.suppress(OSError):
        Path("/proc/self/comm").write_text(name)


def _raise_limits() -> None:
    """A login's soft limits are too low for data loaders and NCCL."""
    for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_MEMLOCK):
        __, hard = resource.getrlimit(kind)
        soft = min(hard, MAX_OPEN_FILES) if kind == resource.RLIMIT_NOFILE else hard
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(kind, (soft, hard))
