"""The head's view of a gang: it starts each phase on all ranks together, stops them all, and merges their output.

It runs on the head, not on the controller, so that all of this goes on when the controller is gone.
"""

from __future__ import annotations

import contextlib
import hmac
import itertools
import selectors
import signal
import socket
import time
from collections import deque
from collections.abc import Sequence

from ...base.values import Json
from .link import Link
from .stage import PHASES
from .store import Job, verdict

LAST_LINES, LAST_LINE_LENGTH = 20, 500
# After the grace for stopping, how much longer a rank has to say that it has stopped.
STOP_REPORT_SECONDS = 30


class Coordinator:
    def __init__(self, listener: socket.socket, plan: Json, job: Job) -> None:
        self._names: Sequence[str] = plan["names"]
        self._plan = plan
        self._listener = listener
        self._job = job
        self._is_queued = False
        self._selector = selectors.DefaultSelector()
        self._ranks: dict[Link, int] = {}
        self._joined: set[int] = set()
        self._passed: set[int] = set()
        self._steps = itertools.product(range(len(plan["stages"])), PHASES)
        self._step: tuple[int, str] | None = None
        self._last_lines: list[deque[str]] = [deque(maxlen=LAST_LINES) for __ in self._names]
        self._deadline: float | None = time.monotonic() + plan["join_seconds"]
        self.verdict: Json | None = None
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)

    def adopt(self, connection: socket.socket) -> None:
        self._selector.register(connection, selectors.EVENT_READ, Link(connection))

    def run(self) -> None:
        try:
            while self.verdict is None or (self._awaits_a_rank() and not self._is_overdue()):
                self._listen()
                if self._is_queued and self.verdict is None and not self._job.has_earlier_jobs():
                    self._is_queued = False
                    self._go_on()
                if self.verdict is None and self._is_overdue():
                    missing = [name for rank, name in enumerate(self._names) if rank not in self._joined]
                    self._decide(verdict("failed", f"The job did not start: {', '.join(missing)} never joined it."))
            if self.verdict["failed_rank"] is not None:
                self.verdict["last_lines"] = list(self._last_lines[self.verdict["failed_rank"]])
        finally:
            for key in list(self._selector.get_map().values()):
                (key.data.socket if key.data else self._listener).close()

    def _awaits_a_rank(self) -> bool:
        """Of an abandoned attempt, the controller asks each worker itself, and a dead one would only hold it up."""
        return 0 in self._ranks.values() if self._job.is_abandoned(self._plan["attempt"]) else bool(self._ranks)

    def _is_overdue(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _listen(self) -> None:
        for key, __ in self._selector.select(1):
            if key.data is None:
                with contextlib.suppress(OSError):
                    self.adopt(self._listener.accept()[0])
                continue
            link = key.data
            for message in link.receive():
                if link in self._ranks:
                    self._hear(link, self._ranks[link], message)
                elif not self._admit(link, message):
                    link.is_closed = True
                    break
            if link.is_closed:
                self._drop(link)

    def _admit(self, link: Link, message: Json) -> bool:
        rank, token = message.get("rank"), ascii(message.get("token"))
        is_number = isinstance(rank, int) and not isinstance(rank, bool)
        is_expected = is_number and rank in range(len(self._names)) and rank not in self._joined
        if not is_expected or not hmac.compare_digest(token, ascii(self._plan["token"])):
            return False
        self._ranks[link] = message["rank"]
        self._joined.add(message["rank"])
        if self.verdict:
            link.send(verdict=self.verdict)
        elif len(self._joined) == len(self._names):
            self._selector.unregister(self._listener)
            self._listener.close()
            self._deadline = None
            self._begin_or_queue()
        return True

    def _begin_or_queue(self) -> None:
        self._is_queued = self._plan["queue"] and self._job.has_earlier_jobs()
        if not self._is_queued:
            self._go_on()
            return
        for link in self._ranks:
            link.send(queued=True)

    def _hear(self, link: Link, rank: int, message: Json) -> None:
        if "lines" in message:
            self._record(rank, message["lines"])
        elif "halt" in message:
            self._decide(message["halt"])
        elif "stopped" in message:
            link.is_closed = True
        elif "tidying" in message:
            self._deadline = time.monotonic() + self._plan["stop_grace"] + STOP_REPORT_SECONDS
        elif rc := message["rc"]:
            self._decide(verdict("failed", f"{self._names[rank]}: {self._what()} {_describe_exit(rc)}.", rank, rc))
        else:
            self._passed.add(rank)
            if len(self._passed) == len(self._names) and not self.verdict:
                self._go_on()

    def _what(self) -> str:
        number, phase = self._step or (0, "")
        if len(self._plan["stages"]) == 1:
            return "setup" if phase == "setup" else "the job"
        return f"{'setup of ' * (phase == 'setup')}task {number + 1} ({self._plan['stages'][number]['title']})"

    def _drop(self, link: Link) -> None:
        self._selector.unregister(link.socket)
        link.socket.close()
        if (rank := self._ranks.pop(link, None)) is not None:
            reason = f"{self._names[rank]} dropped out of the job. It went down, or lost its network or its supervisor."
            self._decide(verdict("lost", reason, rank))

    def _go_on(self) -> None:
        self._step, self._passed = next(self._steps, None), set()
        if self._step is None:
            self._decide(verdict("succeeded", ""))
            return
        for link in self._ranks:
            link.send(begin=self._step)

    def _decide(self, outcome: Json) -> None:
        """The first cause holds: the other ranks fail only because of it."""
        if self.verdict is None:
            self.verdict = outcome
            self._deadline = time.monotonic() + self._plan["stop_grace"] + STOP_REPORT_SECONDS
            for link in self._ranks:
                link.send(verdict=outcome)

    def _record(self, rank: int, lines: list[str]) -> None:
        self._last_lines[rank].extend(line[:LAST_LINE_LENGTH] for line in lines[-LAST_LINES:])
        # A full disk must not end the job.
        with contextlib.suppress(OSError), self._job.gang_log.open("a", encoding="utf-8") as log:
            log.write("".join(f"[{self._names[rank]}] {line}\n" for line in lines))


def _describe_exit(rc: int) -> str:
    hint = " (killed, perhaps for lack of memory)" if rc == 128 + signal.SIGKILL else ""
    return f"exited with status {rc}{hint}"
