"""The two things that can start a script every few minutes: the user's systemd, and cron."""

from __future__ import annotations

import getpass
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from ...module_utils.base.errors import FleetError, Kind, printable
from ...module_utils.base.files import atomic_write

COMMAND_SECONDS = 60
LINGERING = Path("/var/lib/systemd/linger")


def _attempt(*command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        environment = {**os.environ, "LC_ALL": "C"}
        return subprocess.run(
            command, input=stdin, capture_output=True, env=environment, timeout=COMMAND_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 127, b"", str(error).encode())


def _output(done: subprocess.CompletedProcess[bytes]) -> bytes:
    if done.returncode:
        cause = printable(done.stderr.decode(errors="replace").strip())
        raise FleetError(Kind.UNAVAILABLE, f"{shlex.join(done.args)} failed: {cause}")
    return done.stdout


class Cron:
    name = "cron"

    def __init__(self, label: str, script: Path) -> None:
        self._script, self._marker = script, f" # {label}".encode()

    def obstacle(self) -> str | None:
        return None if shutil.which("crontab") else "crontab is not installed"

    def doubt(self) -> str | None:
        if _attempt("pgrep", "-x", "crond?").returncode == 1:
            return "No cron daemon seems to run on this machine, and without one the reaper never starts."
        return None

    def entry(self, minutes: int) -> str:
        when = f"*/{minutes} * * * *" if minutes < 60 else f"0 */{minutes // 60} * * *"
        # In a crontab, % is a line break.
        return f"{when} /bin/sh " + shlex.quote(str(self._script)).replace("%", r"\%")

    def installed(self) -> str | None:
        lines = [] if self.obstacle() else self._lines()
        return next((os.fsdecode(one.removesuffix(self._marker)) for one in lines if one.endswith(self._marker)), None)

    def install(self, minutes: int) -> None:
        self._keep_others_and(os.fsencode(self.entry(minutes)) + self._marker)

    def remove(self) -> None:
        self._keep_others_and()

    def _keep_others_and(self, *ours: bytes) -> None:
        lines = [*(line for line in self._lines() if not line.endswith(self._marker)), *ours]
        _output(_attempt("crontab", "-", stdin=b"".join(line + b"\n" for line in lines)))

    def _lines(self) -> list[bytes]:
        """A crontab that cannot be read must not pass for an empty one, or it would be replaced."""
        done = _attempt("crontab", "-l")
        is_empty = done.returncode and (b"no crontab" in done.stderr or b"No such file" in done.stderr)
        content = b"" if is_empty else _output(done)
        return content.removesuffix(b"\n").split(b"\n") if content else []


class Systemd:
    name = "systemd"

    def __init__(self, label: str, script: Path) -> None:
        self._script = script
        self._service, self._timer = (script.with_name(f"{label}.{kind}") for kind in ("service", "timer"))

    def obstacle(self) -> str | None:
        if _attempt("systemctl", "--user", "show-environment").returncode:
            return "no systemd runs for this user"
        if not (LINGERING / getpass.getuser()).exists():
            return "systemd stops this user's timers at logout, until 'loginctl enable-linger' is run"
        return None

    def doubt(self) -> str | None:
        return None

    def entry(self, minutes: int) -> str:
        return f"OnCalendar=*:0/{minutes}" if minutes < 60 else f"OnCalendar=0/{minutes // 60}:00"

    def installed(self) -> str | None:
        """Empty for a timer that is there, and stopped."""
        if not self._timer.exists():
            return None
        state = _attempt("systemctl", "--user", "is-active", self._timer.name)
        if state.returncode and state.stdout:
            return ""
        _output(state)
        return next((one for one in self._timer.read_text("utf-8").splitlines() if one.startswith("OnCalendar")), "")

    def install(self, minutes: int) -> None:
        path = str(self._script).replace("%", "%%").replace("$", "$$").replace('"', r"\"")
        head = "[Unit]\nDescription=Remove expired and idle GPU clusters\n\n"
        # A run that hung would keep all later ones from starting.
        service = f'[Service]\nType=oneshot\nExecStart=/bin/sh "{path}"\nTimeoutStartSec=1h\n'
        timer = (
            f"[Timer]\n{self.entry(minutes)}\nAccuracySec=1s\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
        )
        for unit, content in ((self._service, service), (self._timer, timer)):
            with atomic_write(unit, 0o644, durable=True) as draft:
                draft.write(os.fsencode(head + content))
        self._systemctl("link", str(self._service))
        self._systemctl("enable", str(self._timer))
        self._systemctl("restart", self._timer.name)

    def remove(self) -> None:
        if self.installed():
            self._systemctl("stop", self._timer.name)
        for unit in (self._timer, self._service):
            # It is unknown to systemd if somebody has disabled it by hand.
            _attempt("systemctl", "--user", "disable", unit.name)
            unit.unlink(missing_ok=True)

    def _systemctl(self, *arguments: str) -> None:
        _output(_attempt("systemctl", "--user", *arguments))
