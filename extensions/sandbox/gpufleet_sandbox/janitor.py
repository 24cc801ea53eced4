"""A separate process that removes what the sandbox made once the sandbox is gone, even after SIGKILL.

It runs as a script, so it imports the standard library only.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

# Set, to the sandbox's folder or one below it, in the environment of every process that the sandbox starts.
MARKER_VARIABLE = "GPUFLEET_SANDBOX_FOLDER"


class Janitor:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__], stdin=subprocess.PIPE, text=True, start_new_session=True
        )

    def watch(self, kind: str, path: Path) -> None:
        """Have a `folder`, with the processes marked by it, or a `cgroup` removed at the end."""
        print(json.dumps([kind, str(path)]), file=self._process.stdin, flush=True)

    def close(self) -> None:
        self._process.communicate()


def end_marked_processes(folder: Path) -> None:
    """End our descendants, which the marker finds even after they have detached. Needs Linux's /proc."""
    marker = f"{MARKER_VARIABLE}={folder}".encode()
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if any(entry == marker or entry.startswith(marker + b"/") for entry in environ.read_bytes().split(b"\0")):
                os.kill(int(environ.parent.name), signal.SIGKILL)


def remove_cgroup(cgroup: Path) -> None:
    deadline = time.monotonic() + 30
    while cgroup.exists() and time.monotonic() < deadline:
        for folder, __, __ in os.walk(cgroup, topdown=False):
            with contextlib.suppress(OSError):
                for pid in map(int, Path(folder, "cgroup.procs").read_text().split()):
                    if pid > 0:
                        os.kill(pid, signal.SIGKILL)
                Path(folder).rmdir()
        time.sleep(0.01)


def _clean_up_after_parent() -> None:
    watched = [json.loads(line) for line in sys.stdin]
    for kind, path in reversed(watched):
        if kind == "cgroup":
            remove_cgroup(Path(path))
        else:
            end_marked_processes(Path(path))
            shutil.rmtree(path, ignore_errors=True)


if __name__ == "__main__":
    _clean_up_after_parent()
