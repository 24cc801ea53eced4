"""A rank's output on its way to the logs: secrets masked, then cut into lines."""

from __future__ import annotations

import codecs
import json
import re
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

MASK = b"********"
SHORTEST_MASKED_PART = 4
MAX_LINE_LENGTH = 1 << 14
UNFINISHED_LINE_SECONDS = 5
TAIL_BYTES = 1 << 18


class Masker:
    """Masks a secret even when it arrives in pieces."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form.encode(errors="surrogateescape") for secret in secrets for form in _forms(secret)}
        self._forms = sorted(forms, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._forms)))
        self._held = b""

    def mask(self, whole: bytes) -> bytes:
        return self._pattern.sub(MASK, whole) if self._forms else whole

    def feed(self, data: bytes, is_last: bool = False) -> bytes:
        if not self._forms:
            return data
        data = self._held + data
        cut = len(data) if is_last else min(_start_of_unfinished(form, data) for form in self._forms)
        parts, done = [], 0
        for match in self._pattern.finditer(data):
            if match.start() >= cut:
                break
            parts += [data[done : match.start()], MASK]
            done = match.end()
        self._held = data[max(done, cut) :]
        return b"".join(parts) + data[done:cut]


def _forms(secret: str) -> set[str]:
    """As `echo`, `set -x`, JSON and a URL would show it, and each of its lines."""
    secret = secret.strip()
    escaped = {secret.replace("'", "'\\''"), json.dumps(secret)[1:-1], quote(secret, "", errors="surrogateescape")}
    lines = {line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_MASKED_PART}
    return {secret, " ".join(secret.split()), *escaped, *lines} - {""}


def _start_of_unfinished(form: bytes, data: bytes) -> int:
    start = max(0, len(data) - len(form) + 1)
    while (start := data.find(form[:1], start)) >= 0:
        if form.startswith(data[start:]):
            return start
        start += 1
    return len(data)


class LineCutter:
    """A line that stays unfinished, such as a progress bar, is given out as it stands every few seconds."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""
        self._since = time.monotonic()

    def feed(self, data: bytes, is_last: bool = False) -> list[str]:
        now, was_between_lines = time.monotonic(), not self._unfinished
        *lines, rest = (self._unfinished + self._decoder.decode(data, is_last)).split("\n")
        if lines or was_between_lines:
            self._since = now
        if rest and (is_last or len(rest) > MAX_LINE_LENGTH or now - self._since > UNFINISHED_LINE_SECONDS):
            lines, rest = [*lines, rest], ""
        self._unfinished = rest
        return [line.rstrip("\r").rpartition("\r")[2] for line in lines]


def last_lines(log: Path, count: int) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        return LineCutter().feed(file.read(TAIL_BYTES), is_last=True)[-count:] if count else []
