"""Progress lines travel from a running module to the action plugin through a file."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

FILE_VARIABLE = "_GPUFLEET_PROGRESS_FILE"


def write(line: str) -> None:
    if path := os.environ.get(FILE_VARIABLE):
        # A line that cannot be shown must not fail a launch.
        with contextlib.suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")
