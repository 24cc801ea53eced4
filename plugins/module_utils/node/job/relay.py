"""Carrying a rank's output to its own log and to the head."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from .link import Link
from .output import LineCutter, Masker
from .store import Job

MAX_UNSENT_BYTES = 1 << 23
READ_BYTES = 1 << 16
# A pipe holds at most 1 MiB, so this many reads get all that an ended process wrote.
DRAINING_READS = 17


class Relay:
    def __init__(self, job: Job, link: Link, secrets: Iterable[str], has_name: bool) -> None:
        """A container can write only to a pipe that has a name."""
        self._job = job
        self._link = link
        if has_name:
            os.mkfifo(job.output_pipe, 0o600)
            self._outlet = os.open(job.output_pipe, os.O_RDONLY | os.O_NONBLOCK)
            self.inlet = os.open(job.output_pipe, os.O_WRONLY)
        else:
            self._outlet, self.inlet = os.pipe()
            os.set_blocking(self._outlet, False)
        self._masker = Masker(secrets)
        self._cutter = LineCutter()
        self._unsent_lines = 0

    def fileno(self) -> int:
        return self._outlet

    def carry(self) -> None:
        try:
            data = os.read(self._outlet, READ_BYTES)
        except BlockingIOError:
            data = b""
        self._pass_on(data)

    def drain(self, is_last: bool = False) -> None:
        for __ in range(DRAINING_READS):
            self.carry()
        if is_last:
            self._pass_on(b"", is_last=True)
        self._forward(self._cutter.feed(b"", is_last=True), is_urgent=True)

    def mask(self, text: str) -> str:
        return self._masker.mask(text.encode(errors="replace")).decode(errors="replace")

    def outlive_background_processes(self) -> None:
        """What a job leaves running on purpose would die of SIGPIPE if nobody read its output."""
        os.close(self.inlet)
        os.set_blocking(self._outlet, True)
        self._job.output_pipe.unlink(missing_ok=True)
        while data := os.read(self._outlet, READ_BYTES):
            self._append_to_log(self._masker.feed(data))

    def _pass_on(self, data: bytes, is_last: bool = False) -> None:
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
