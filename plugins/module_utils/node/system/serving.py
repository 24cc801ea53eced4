"""Running our modules without Ansible's wrapper: one line of JSON on standard input for each call."""

from __future__ import annotations

import gc
import importlib
import json
import sys

from .machine import perform

# Each starts a line. What a login script prints comes before the first.
READY, ANSWER, FILES = b"gpufleet-ready", b"gpufleet-answer:", b"gpufleet-files"


def say(line: bytes) -> None:
    sys.stdout.buffer.write(b"\n" + line + b"\n")
    sys.stdout.buffer.flush()


def collect_garbage_seldom() -> None:
    """A workdir's listing is many small lists, and Python would spend a third of its time looking through them."""
    gc.set_threshold(200_000)


def serve() -> None:
    collect_garbage_seldom()
    say(READY)
    while line := sys.stdin.buffer.readline():
        call = json.loads(line)
        result = perform(importlib.import_module(call["module"]).work, call["params"], call["check_mode"])
        say(ANSWER + json.dumps(result).encode())
        if result.get("failed"):
            return  # What is left of the input may be the middle of a file.
