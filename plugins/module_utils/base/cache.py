"""Keeping a cloud's large catalogues on the controller for a day. A run never depends on the files."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .clock import Clock
from .files import atomic_write

T = TypeVar("T")

CACHE_SECONDS = 86400


class Cached:
    def __init__(self, clock: Clock, kind: str, endpoint: str | None, *key: object) -> None:
        folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        digest = hashlib.sha256(repr((endpoint, key)).encode()).hexdigest()[:16]
        self._file = Path(folder, "gpufleet", f"{kind}-2-{digest}.json")
        self._key, self._clock = repr(key), clock

    def load(self, read: Callable[[Any], T]) -> T | None:
        """None if the file is missing or old, or if `read` cannot make sense of it."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            saved = json.loads(self._file.read_bytes())
            if saved["key"] == self._key and 0 <= self._clock.now() - saved["read_at"] < CACHE_SECONDS:
                return read(saved["content"])
        return None

    def save(self, content: object) -> None:
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._file) as draft:
                draft.write(json.dumps({"key": self._key, "read_at": self._clock.now(), "content": content}).encode())
