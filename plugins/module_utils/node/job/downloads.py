"""Programs that a job needs and that no package gives. They are kept in the login user's home."""

from __future__ import annotations

import shutil
import urllib.request
from http.client import HTTPException
from pathlib import Path

from ...base.files import atomic_write
from ..system.machine import NodeError
from .helper import say
from .store import base_folder

SILENCE_SECONDS = 60


def tools_folder() -> Path:
    folder = base_folder() / "tools"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def download(url: str, path: Path, variable: str) -> None:
    """`variable` is the one that names another address."""
    say(f"downloading {url.rpartition('/')[2].partition('?')[0]}")
    try:
        with urllib.request.build_opener().open(url, timeout=SILENCE_SECONDS) as reply, atomic_write(path) as draft:
            shutil.copyfileobj(reply, draft, 1 << 20)
            if getattr(reply, "length", None):
                raise NodeError(f"the download of {variable} was cut short")
    except (OSError, HTTPException, ValueError) as error:
        raise NodeError(f"the download failed ({error}); {variable} can name a mirror") from None
