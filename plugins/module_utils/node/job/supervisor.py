"""One rank of a job: runs each phase when the coordinator says so, and stops it when the job ends."""

from __future__ import annotations

import contextlib
import math
import select
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ...base.values import Json
from ..buckets.mounts import cache_of
from ..system.machine import NodeError, pause_after, read
from . import parking, peer_ssh, processes, readiness
from .helper import Helper, say
from .launcher import began
from .link import Link
from .relay import Relay
from .stage import Stage
from .store import Job, timestamp, verdict

TICK_SECONDS = 0.2
# How often a rank that is still tidying up says so.
HEARTBEAT_SECONDS = 5
STATES = {"prepare": "setting_up", "run": "running"}


class Supervisor:
    def __init__(self, job: Job, record: Json, plan: Json, link: Link) -> None:
        self._job = job
        self._record = record
        self._plan = plan
        self._link = link
        secrets = [secret for stage in plan["stages"] for secret in (*stage["secrets"].values(), *stage["masked"])]
        self.relay = Relay(job, link, secrets, has_name=any(stage["container"] for stage in plan["stages"]))
        self._stage = Stage(job, plan, 0)
        self._running: tuple[Path, subprocess.Popen[bytes]] | None = None
        self._helper: Helper | None = None
        self._is_probing = False
        self._began_at = -math.inf  # Of the script.
        self._deadline = time.monotonic() + 2 * plan["join_seconds"]
        self._cap = time.monotonic() + (plan["seconds_to_cap"] or math.inf)
        self._verdict: Json | None = None
        self.was_signalled = False

    def run(self) -> Json:
        """The verdict, as far as this rank knows it."""
        self._link.send(rank=self._record["rank"], token=self._plan["token"])
        while self._verdict is None:
            self._wait(pause_after(time.monotonic() - self._began_at, TICK_SECONDS), self._link.socket, self._helper)
            self._obey()
            self._look_after_helper()
            self._look_after_script()
            processes.reap_orphans(self._script_pid)
            if self._verdict is None and (halt := self._reason_to_halt()):
                self._halt(halt)
        if self._verdict["state"] != "succeeded":
            self._stop()
        peer_ssh.withdraw(self._job)
        self.relay.drain(is_last=True)
        self._link.send(stopped=True)
        self._link.await_hang_up(0.5 if self._is_abandoned() else 10)
        return self._verdict

    def finish(self, outcome: Json) -> None:
        parking.discard(self._job)
        self._update(**outcome, ended_at=timestamp())

    @property
    def _script_pid(self) -> int | None:
        return self._running[1].pid if self._running else None

    def _obey(self) -> None:
        for message in self._link.receive():
            if "verdict" in message:
                self._verdict = self._verdict or message["verdict"]
            elif "queued" in message:
                self._deadline = math.inf
                self._update(state="queued")
            elif self._verdict is None:
                self._begin(*message["begin"])
        if self._link.is_closed and self._verdict is None:
            self._verdict = verdict("lost", f"{self._record['node']} lost the head, and has stopped its rank.", 0)

    def _begin(self, number: int, phase: str) -> None:
        if phase == "prepare":
            self._enter(number)
        stage = self._stage
        if phase in STATES:
            self._update(state=STATES[phase], rc=None)
        chores = {
            "prepare": stage.needs_preparing and stage.prepare,
            "sync": stage.mounts and stage.flush,
            "finish": stage.needs_finishing and stage.finish,
        }
        try:
            if not stage.takes_part or not chores.get(phase, True):
                self._link.send(rc=0)
            elif callable(chore := chores.get(phase)):
                self._helper = self._fork(chore)
            else:
                self._start_script(phase)
        except (OSError, NodeError) as error:
            self._fail(f"could not start {phase}: {error}")

    def _enter(self, number: int) -> None:
        if number == 0:
            self._deadline = time.monotonic() + (self._plan["time_limit"] or math.inf)
        stage = self._stage = Stage(self._job, self._plan, number)
        if stage.takes_part:
            caches = {*self._record.get("caches", []), *(cache_of(bucket).name for bucket in stage.mounts)}
            self._record.update(workdir=str(stage.workdir), **({"caches": sorted(caches)} if caches else {}))
        if self._record["rank"] == 0 and (count := len(self._plan["stages"])) > 1:
            say(f"task {number + 1} of {count}: {stage.title}", self.relay.inlet)

    def _start_script(self, phase: str) -> None:
        script, text = self._stage.script(phase)
        if text.strip():
            self._running = script, self._stage.start(phase, self.relay.inlet)
            self._began_at = time.monotonic()
        if phase == "run" and self._stage.service:
            self._is_probing = True
            self._helper = self._fork(partial(readiness.await_ready, self._stage.service, self._plan["head_address"]))
        if not self._running:
            self._report_exit(0)

    def _fork(self, chore: Callable[[], object]) -> Helper:
        return Helper(chore, self._job.marker, self.relay.inlet)

    def _look_after_helper(self) -> None:
        if self._verdict or not self._helper or not self._helper.has_ended():
            return
        failure, self._helper = self._helper.failure, None
        self.relay.drain()
        if failure:
            self._fail(self.relay.mask(failure).rstrip("."))
        elif self._is_probing:
            self._is_probing = False
            self._update(ready_at=timestamp())
        else:
            self._link.send(rc=0)

    def _look_after_script(self) -> None:
        if not self._running or (status := self._running[1].poll()) is None:
            return
        script, self._running = self._running[0], None
        self.relay.drain()
        if began(script).exists() or self._verdict:
            self._report_exit(status if status >= 0 else 128 - status)
        else:
            self._fail("the job never ran: a login script such as ~/.profile ended the shell, or the disk is full")

    def _report_exit(self, rc: int) -> None:
        self._update(rc=rc)
        if self._is_probing and not rc and not self._verdict:
            self._fail("the service's script ended before it was ready. It must stay in the foreground")
        else:
            self._link.send(rc=rc)

    def _reason_to_halt(self) -> Json | None:
        name = self._record["node"]
        if (failure := read(self._job.cancel_request)) is not None:
            return verdict("failed", failure) if failure else verdict("cancelled", "The job was cancelled.")
        if self._is_abandoned():
            return verdict("lost", "The job's recovery has ended this attempt.")
        if time.monotonic() > self._cap:
            return verdict("timed_out", "The job reached its cap on total time or cost.")
        if self.was_signalled:
            return verdict("lost", f"{name} is shutting down, or its supervisor was ended.", self._record["rank"])
        if time.monotonic() <= self._deadline:
            return None
        if self._record["state"] == "starting":
            return verdict("failed", f"The job did not start: {name} got no word from the head.")
        return verdict("timed_out", f"The job reached its time limit of {self._plan['time_limit']:g}s.")

    def _is_abandoned(self) -> bool:
        return self._job.is_abandoned(self._plan["attempt"])

    def _fail(self, cause: str) -> None:
        self._halt(verdict("failed", f"{self._record['node']}: {cause}.", self._record["rank"]))

    def _halt(self, outcome: Json) -> None:
        self._verdict = outcome
        self._link.send(halt=outcome)

    def _stop(self) -> None:
        """A container first, so that its scripts get their grace. What they wrote as they stopped is uploaded too."""
        stage, stop = self._stage, partial(processes.stop, self._job.marker, pause=self._wait)
        has_container = self._job.container_record.exists()
        if self._helper and has_container and not self._running:
            stop(None, 0)  # Or it could start a container behind our back.
        if has_container:
            self._see_through(stage.stop_container)
        stop(self._script_pid, self._plan["stop_grace"])
        self._look_after_script()
        was_uploading_in_vain = self._record["rank"] == (self._verdict or {})["failed_rank"] and self._record["rc"] == 0
        if stage.mounts and stage.takes_part and not was_uploading_in_vain:
            self._see_through(stage.flush)

    def _see_through(self, chore: Callable[[], object]) -> None:
        with contextlib.suppress(OSError):
            helper = self._fork(chore)
            while not helper.has_ended():
                self._link.send(tidying=True)
                self._wait(HEARTBEAT_SECONDS, helper)
            if helper.failure:
                say(helper.failure, self.relay.inlet)

    def _update(self, **fields: object) -> None:
        self._record.update(fields)
        with contextlib.suppress(OSError):
            self._job.save(self._record)

    def _wait(self, seconds: float, *wakers: Any) -> None:
        """Relays output meanwhile, since a process that cannot write cannot end."""
        deadline, awaited = time.monotonic() + seconds, [one for one in wakers if one]
        while (left := deadline - time.monotonic()) > 0:
            writers = [self._link.socket] if self._link.unsent else []
            readable = select.select([self.relay, *awaited], writers, [], left)[0]
            self._link.flush()
            self.relay.carry()
            if any(one in readable for one in awaited):
                return
