"""One rank of a job: runs each phase when the coordinator says so, logs its output, and stops it when the job ends."""

from __future__ import annotations

import contextlib
import math
import os
import select
import subprocess
import time

from ...base.values import Json
from ..system.machine import read
from . import processes
from .launcher import Script
from .link import Link
from .output import LineCutter, Masker
from .store import Job, timestamp, verdict

TICK_SECONDS = 0.2
MAX_UNSENT_BYTES = 1 << 23
READ_BYTES = 1 << 16
# A pipe holds at most 1 MiB, so this many reads get all that an ended process wrote.
DRAINING_READS = 17


class Supervisor:
    def __init__(self, job: Job, record: Json, plan: Json, link: Link) -> None:
        self._job = job
        self._record = record
        self._plan = plan
        self._link = link
        self._output, self._output_inlet = os.pipe()
        os.set_blocking(self._output, False)
        self._masker = Masker(plan["secrets"].values())
        self._cutter = LineCutter()
        self._unsent_lines = 0
        self._running: tuple[Script, subprocess.Popen[bytes]] | None = None
        self._deadline = time.monotonic() + 2 * plan["join_seconds"]
        self._verdict: Json | None = None
        self.was_signalled = False

    def run(self) -> Json:
        """The verdict, as far as this rank knows it."""
        self._link.send(rank=self._record["rank"], token=self._plan["token"])
        while self._verdict is None:
            self._wait(TICK_SECONDS, self._link)
            self._obey()
            self._look_after_script()
            processes.reap_orphans(self._script_pid)
            if self._verdict is None and (halt := self._reason_to_halt()):
                self._halt(halt)
        if self._verdict["state"] != "succeeded":
            processes.stop(self._job.marker, self._script_pid, self._plan["stop_grace"], self._wait)
            self._look_after_script()
        self._drain(is_last=True)
        self._link.send(stopped=True)
        self._link.await_hang_up(10)
        return self._verdict

    def finish(self, outcome: Json) -> None:
        self._update(**outcome, ended_at=timestamp())

    def outlive_background_processes(self) -> None:
        """What a job leaves running on purpose would die of SIGPIPE if nobody read its output."""
        os.close(self._output_inlet)
        os.set_blocking(self._output, True)
        while data := os.read(self._output, READ_BYTES):
            self._append_to_log(self._masker.feed(data))

    @property
    def _script_pid(self) -> int | None:
        return self._running[1].pid if self._running else None

    def _obey(self) -> None:
        for message in self._link.receive():
            if "verdict" in message:
                self._verdict = self._verdict or message["verdict"]
            elif self._verdict is None:
                self._begin(message["begin"])
        if self._link.is_closed and self._verdict is None:
            self._verdict = verdict("lost", f"{self._record['node']} lost the head, and has stopped its rank.", 0)

    def _begin(self, phase: str) -> None:
        plan = self._plan
        if phase == "setup":
            self._deadline = time.monotonic() + (plan["time_limit"] or math.inf)
        self._update(state="setting_up" if phase == "setup" else "running", rc=None)
        if not plan[phase].strip():
            self._report_exit(0)
            return
        script = Script(self._job.folder / f"{phase}.sh", not plan["is_task"], plan["is_task"])
        variables, marker = {**plan["variables"], **plan["secrets"]}, {processes.MARKER_VARIABLE: self._job.marker}
        try:
            self._running = script, script.start(plan[phase], plan["workdir"], variables, marker, self._output_inlet)
        except OSError as error:
            self._fail(f"could not start {phase}: {error}")

    def _look_after_script(self) -> None:
        if not self._running or (status := self._running[1].poll()) is None:
            return
        script, self._running = self._running[0], None
        self._drain()
        if script.has_begun() or self._verdict:
            self._report_exit(status if status >= 0 else 128 - status)
        else:
            self._fail("the job never ran: a login script such as ~/.profile ended the shell, or the disk is full")

    def _report_exit(self, rc: int) -> None:
        self._update(rc=rc)
        self._link.send(rc=rc)

    def _reason_to_halt(self) -> Json | None:
        name = self._record["node"]
        if (failure := read(self._job.cancel_request)) is not None:
            return verdict("failed", failure) if failure else verdict("cancelled", "The job was cancelled.")
        if self.was_signalled:
            return verdict("lost", f"{name} is shutting down, or its supervisor was ended.", self._record["rank"])
        if time.monotonic() <= self._deadline:
            return None
        if self._record["state"] == "starting":
            return verdict("failed", f"The job did not start: {name} got no word from the head.")
        return verdict("timed_out", f"The job reached its time limit of {self._plan['time_limit']:g}s.")

    def _fail(self, cause: str) -> None:
        self._halt(verdict("failed", f"{self._record['node']}: {cause}.", self._record["rank"]))

    def _halt(self, outcome: Json) -> None:
        self._verdict = outcome
        self._link.send(halt=outcome)

    def _update(self, **fields: object) -> None:
        self._record.update(fields)
        with contextlib.suppress(OSError):
            self._job.save(self._record)

    def _wait(self, seconds: float, link: Link | None = None) -> None:
        """Relays output meanwhile, since a process that cannot write cannot end."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            writers = [self._link.socket] if self._link.unsent else []
            readable, _writable, _broken = select.select(
                [self._output, *([link.socket.fileno()] if link else [])], writers, [], left
            )
            self._link.flush()
            self._relay(self._read())
            if link and link.socket.fileno() in readable:
                return

    def _read(self) -> bytes:
        try:
            return os.read(self._output, READ_BYTES)
        except BlockingIOError:
            return b""

    def _drain(self, is_last: bool = False) -> None:
        for __ in range(DRAINING_READS):
            self._relay(self._read())
        if is_last:
            self._relay(b"", is_last=True)
        self._forward(self._cutter.feed(b"", is_last=True), is_urgent=True)

    def _relay(self, data: bytes, is_last: bool = False) -> None:
        masked = self._masker.feed(data, is_last)
        self._append_to_log(masked)
        self._forward(self._cutter.feed(masked))

    def _append_to_log(self, data: bytes) -> None:
        if data:
            # A full disk must not end the job.
            with contextlib.suppress(OSError), self._job.log.open("ab") as log:
                log.write(data)

    def _forward(self, lines: list[str], is_urgent: bool = False) -> None:
        """A slow network never holds the job up: the merged log gets a gap instead."""
        if len(self._link.unsent) > MAX_UNSENT_BYTES and not is_urgent:
            self._unsent_lines += len(lines)
            return
        if self._unsent_lines:
            lines = [f"({self._unsent_lines} lines are in this node's own log only)", *lines]
            self._unsent_lines = 0
        if lines:
            self._link.send(lines=lines)
