"""Reading a text file that a person has saved."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .errors import invalid, printable

MAX_BYTES = 1 << 20


def read_text(path: Path | str, errors: str = "strict") -> str:
    """UTF-8, with or without a byte-order mark, and with plain newlines. The caller deals with an OSError."""
    with open(os.path.expanduser(path), "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise invalid(f"{printable(path)} is over 1 MiB", "Keep data in files of its own.")
    try:
        return re.sub("\r+\n|\r", "\n", data.decode("utf-8-sig", errors))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"{printable(path)}, line {line}: this is not UTF-8 text"
        raise invalid(problem, "Save the file as UTF-8, not as UTF-16 or in a code page.") from None
