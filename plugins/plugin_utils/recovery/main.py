"""The process in which a job's recovery runs. It reads one request, and writes lines to show and then its result."""

from __future__ import annotations

import json
import sys
import threading

from ...module_utils.base.clock import Clock
from ...module_utils.entry import lifeline
from ...module_utils.reconciler import operations
from .commands import Commands

_WRITING = threading.Lock()


def _send(**message: object) -> None:
    with _WRITING:
        print(json.dumps(message), flush=True)


def main() -> None:
    lifeline.end_with_reader()
    try:
        result = Commands(json.load(sys.stdin), Clock(), lambda text: _send(show=text)).carry_out()
    except Exception as error:  # noqa: BLE001 - a user gets a message, never a traceback
        result = operations.failure(error)
    _send(result=result)
