"""Waiting for capacity: launching in rounds, until one succeeds or the time is up."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence

from ..base.clock import Clock, iso_time, span
from ..base.errors import FleetError
from ..base.values import Json
from ..driver import Driver
from . import operations
from .run import Run

FIRST_PAUSE, LONGEST_PAUSE = 10, 300
REMINDER_SECONDS = 240
MAX_ACTIONS_KEPT = 200


class Backoff:
    """Pauses that grow, with jitter, so that those who wait for the same GPUs do not all ask at once."""

    def __init__(self, clock: Clock, say: Callable[[str], None]) -> None:
        self._clock, self._say = clock, say
        self._pause: float = FIRST_PAUSE
        self._said_at = -math.inf
        self.began = clock.now()
        self.rounds = 0

    def next_pause(self, until: float) -> float | None:
        """After a round has failed. None once the time is up."""
        now = self._clock.now()
        self.rounds += 1
        if now >= until:
            return None
        if now - self._said_at >= REMINDER_SECONDS:
            self._said_at = now
            self._say(f"no capacity in round {self.rounds}; trying again until {iso_time(until)}")
        pause, self._pause = self._pause * random.uniform(0.5, 1), min(2 * self._pause, LONGEST_PAUSE)
        return min(pause, until - now)

    @property
    def summary(self) -> str:
        return f"Tried {self.rounds} times in {span(self._clock.now() - self.began)}."


def converge_patiently(run: Run, connect: Callable[[], Sequence[Driver]]) -> Json:
    """Each round has new drivers, which remember no offer, and a launch id of its own."""
    clock, request = run.clock, run.request
    backoff, actions = Backoff(clock, run.progress), list[str]()
    patience = 0 if run.check_mode else request.wait_for_capacity or 0
    until = min(clock.now() + patience, (request.expires_at or math.inf) - LONGEST_PAUSE)
    while True:
        try:
            result = operations.converge(run, connect())
        except FleetError as error:
            return {**operations.failure(error), "still_billing": []} | ({"changed": True} if actions else {})
        actions = [*actions[-MAX_ACTIONS_KEPT:], *run.actions]
        result |= {"actions": actions, "changed": bool(actions)}
        if not (patience and result.get("retryable")):
            return result
        if (pause := backoff.next_pause(until)) is None:
            return {**result, "msg": f"{result['msg']} {backoff.summary}"}
        if backoff.rounds == 1:
            run.progress(result["msg"])
        clock.sleep(pause)
        run = Run(request, clock, False, run.show_progress, budget_drivers=run.budget_drivers, warnings=run.warnings)
