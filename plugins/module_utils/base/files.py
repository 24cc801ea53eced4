"""Our own files: where they lie, and writing one so that no reader sees half of it."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def atomic_write(path: Path, mode: int = 0o600, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """The draft replaces `path` if the block ends without an error. A `durable` one survives a power cut."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".gpufleet-", delete=False) as draft:
        try:
            yield draft
            draft.flush()
            os.fchmod(draft.fileno(), mode)
            if durable:
                os.fsync(draft.fileno())
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


def state_folder() -> Path:
    """What the controller remembers between runs."""
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "gpufleet")
