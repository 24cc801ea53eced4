"""What is mounted where."""

from __future__ import annotations

import re
from pathlib import Path

from .machine import read


def mounted() -> dict[str, str]:
    """File system types by path. Nothing is asked of the mounts themselves, which may hang."""
    rows = (line.split() for line in (read(Path("/proc/self/mounts")) or "").split("\n") if line)
    return {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]): row[2] for row in rows}
