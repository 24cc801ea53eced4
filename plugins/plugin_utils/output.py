"""Printing lines, so that AWX's output page shows them all and a silent job does not look dead."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator

from ansible.utils.display import Display

from ..module_utils.base import awx_job
from ..module_utils.base.clock import span

# Each call is one event in AWX, whose page cuts an event at 1,024 characters. A call for each line would flood it.
PIECE_LENGTH = 990
_LINE_END = len("\r\n")
_shown_at = time.monotonic()


def show(lines: Iterable[str]) -> None:
    global _shown_at  # noqa: PLW0603 - there is one screen
    texts = [line for text in lines for line in text.split("\n")]
    for piece in pieces(texts, breaks_lines=awx_job.is_running()):
        # With its own line end, or a piece that ends in a blank line would lose it.
        Display().display(f"{piece}\n")
    _shown_at = time.monotonic()


def pieces(lines: Iterable[str], *, breaks_lines: bool) -> Iterator[str]:
    piece: list[str] = []
    length, most = 0, PIECE_LENGTH - _LINE_END
    for whole in lines:
        for line in [whole[at : at + most] for at in range(0, len(whole), most)] if breaks_lines and whole else [whole]:
            if piece and length + len(line) > most:
                yield "\n".join(piece)
                piece, length = [], 0
            piece.append(line)
            length += len(line) + _LINE_END
    if piece:
        yield "\n".join(piece)


@contextlib.contextmanager
def keepalive(what: str, seconds: float) -> Iterator[None]:
    """Says that `what` goes on, after each silence of that long. Kubernetes drops a log stream that stays idle."""
    finished, began = threading.Event(), time.monotonic()

    def remind() -> None:
        while not finished.wait(max(_shown_at, began) + seconds - time.monotonic()):
            if time.monotonic() - max(_shown_at, began) >= seconds:
                show([f"  {what} ({span(time.monotonic() - began)})"])

    reminder = threading.Thread(target=remind, daemon=True)
    reminder.start()
    try:
        yield
    finally:
        finished.set()
        reminder.join()
