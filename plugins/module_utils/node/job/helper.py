"""A rank's slow chores, such as a pull or an upload. Each is a fork, so that the supervisor can go on, and end it."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import traceback
from collections.abc import Callable

from ..system import packages
from ..system.machine import Machine, NodeError, attempt
from . import processes

PACKAGE_LOCK_SECONDS = 900
_DONE = "done"
MAX_REPORT_BYTES = 4000  # A pipe takes this much in one piece.


class Helper:
    def __init__(self, chore: Callable[[], object], marker: str, output: int) -> None:
        self._report, inlet = os.pipe()
        os.set_blocking(self._report, False)
        self.failure: str | None = None
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _keep_only(inlet, output)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                os.environ[processes.MARKER_VARIABLE] = marker
                os.write(inlet, _outcome(chore).encode(errors="replace")[:MAX_REPORT_BYTES])
            finally:
                os._exit(0)
        os.close(inlet)

    def fileno(self) -> int:
        return self._report

    def has_ended(self) -> bool:
        """Not to be asked again once it has."""
        try:
            report = os.read(self._report, MAX_REPORT_BYTES).decode(errors="replace")
        except BlockingIOError:
            return False
        self.failure = None if report == _DONE else report or "a step of the job was killed"
        os.close(self._report)
        return True


def _keep_only(report: int, output: int) -> None:
    """A copy of the job's lock or of its link would hide that the supervisor has died."""
    os.dup2(output, 1)
    for number in map(int, os.listdir("/dev/fd")):
        if number > 2 and number != report:
            os.dup2(0, number, inheritable=False)


def _outcome(chore: Callable[[], object]) -> str:
    try:
        chore()
    except (NodeError, OSError) as error:
        return str(error)
    except Exception as error:  # noqa: BLE001 - a fork must not return into the supervisor
        say(traceback.format_exc())
        return f"internal error ({type(error).__name__})"
    return _DONE


def say(line: str, output: int = 1) -> None:
    """Into the job's output, which is a helper's own."""
    with contextlib.suppress(OSError):
        os.write(output, f"gpufleet: {line}\n".encode(errors="replace"))


def as_root() -> list[str] | None:
    """What goes before a command that needs root. None if there is no way."""
    if attempt("sudo", "-n", "true").returncode == 0:
        return ["sudo", "-n"] if os.geteuid() else []
    # A sudo that refuses root means it.
    return None if os.geteuid() or shutil.which("sudo") else []


def install(package: str) -> None:
    if as_root() is None:
        raise NodeError(f"{package} is missing, and there is no passwordless sudo to install it")
    say(f"installing {package}")
    with processes.sparing():
        packages.install(Machine({}, check_mode=False), package, PACKAGE_LOCK_SECONDS)


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[-600:]
