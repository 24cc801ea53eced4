"""How many requests may be under way to one host at a time."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class Throttle:
    """Halves its limit when the cloud says "too many", and creeps back up while it does not."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._under_way = 0
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._under_way < int(self._limit))
            self._under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._limit = min(self._most, self._limit + 1 / self._most)
                self._changed.notify_all()

    def fall_back(self) -> None:
        with self._changed:
            self._limit = max(1, min(self._limit, self._under_way + 1) / 2)
