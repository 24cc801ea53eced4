"""A note that a cluster was deleted or stopped on purpose, for the jobs whose recovery would bring it back."""

from __future__ import annotations

import contextlib
import secrets
from pathlib import Path

from ..base.files import atomic_write, state_folder
from .run import Run

NOTE = "_taken-down"  # No job's id starts like this.


def jobs_folder() -> Path:
    return state_folder() / "jobs"


def new_note() -> bytes:
    """A job compares it with the one that it found at its start, which takes no clock."""
    return secrets.token_hex(8).encode()


def note(run: Run) -> None:
    request, folder = run.request, jobs_folder() / run.request.name
    is_partial = request.workers_only or request.only_launch or request.only_expired
    if not (run.check_mode or is_partial or (run.reason and not run.reason.ends_recovery)) and folder.is_dir():
        with contextlib.suppress(OSError), atomic_write(folder / NOTE) as draft:
            draft.write(new_note())
