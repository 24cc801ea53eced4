"""Keeping to a cloud's rate limit, together with the other runs on this machine that use the same key."""

from __future__ import annotations

import contextlib
import fcntl
import json
import threading
from collections.abc import Iterator, Mapping

from ..base.clock import Clock
from ..base.files import state_folder


class Pace:
    def __init__(self, key: str, clock: Clock) -> None:
        self._file = state_folder() / "pace" / key
        self._clock = clock
        self._lock = threading.Lock()
        self._last: dict[str, float] = {}

    @contextlib.contextmanager
    def turn(self, gaps: Mapping[str, float]) -> Iterator[None]:
        """`gaps` are the seconds that must have passed since the last call of each kind that this one counts as."""
        while wait := self._take_turn(gaps):
            self._clock.sleep(wait)
        try:
            yield
        finally:
            # The cloud counts from the request's arrival, which is known only to lie before the reply.
            with self._shared_times() as last:
                last.update(dict.fromkeys(gaps, self._clock.now()))

    def _take_turn(self, gaps: Mapping[str, float]) -> float:
        """0 if the turn is taken, and otherwise the seconds to wait."""
        with self._shared_times() as last:
            now = self._clock.now()
            # A time in the future is from before the clock was set back.
            waits = [last[kind] + gap - now for kind, gap in gaps.items() if 0 < last.get(kind, 0) <= now]
            if (wait := max([0, *waits])) == 0:
                last.update(dict.fromkeys(gaps, now))
            return wait

    @contextlib.contextmanager
    def _shared_times(self) -> Iterator[dict[str, float]]:
        """Where the file cannot be used, this process still keeps its own pace."""
        with self._lock, contextlib.ExitStack() as stack:
            file = None
            with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context(self._file.open("a+b", buffering=0))
                fcntl.flock(file, fcntl.LOCK_EX)
                file.seek(0)
                self._last |= {kind: float(moment) for kind, moment in json.loads(file.read()).items()}
            yield self._last
            with contextlib.suppress(OSError):
                if file:
                    file.truncate(0)
                    file.write(json.dumps(self._last).encode())
