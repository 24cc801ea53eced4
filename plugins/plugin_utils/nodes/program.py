"""The program that runs our modules on a node, and the lines that it reads and writes.

Ansible would pack each module anew in every run, with its own library, which the node then has to compile. That takes
several times as long as the work of most of ours.
"""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ...module_utils.base.errors import printable
from ...module_utils.base.values import Json
from ...module_utils.entry import node_code
from ...module_utils.node.system import serving

_NOT_STARTED = (126, 127)
_READ_AND_RUN = "import sys; i = sys.stdin.buffer; exec(i.read(int(i.readline())))"


def command(python: str) -> str:
    return f"{python} -I -S -c {shlex.quote(_READ_AND_RUN)}"


def code(*modules: ModuleType) -> bytes:
    """The start of the command's input."""
    text = node_code.program(serving.serve, modules=modules).encode()
    return b"%d\n%s" % (len(text), text)


def call(module: ModuleType, params: Mapping[str, Any], check_mode: bool) -> bytes:
    return json.dumps({"module": module.__name__, "params": params, "check_mode": check_mode}).encode() + b"\n"


def answer_in(line: bytes) -> Json | None:
    is_whole = line.startswith(serving.ANSWER) and line.endswith(b"\n")
    return dict(json.loads(line[len(serving.ANSWER) :])) if is_whole else None


def silence(status: int | None, errors: str) -> str:
    """Why no answer came."""
    lines = [line for line in errors.splitlines() if line.strip() and not line.startswith("debug")]
    said = printable(lines[-1]).rstrip(".") if lines else f"the connection ended with status {status}"
    if status in _NOT_STARTED:
        return f"Python could not be started ({said}). Install 3.9 or later, or set ansible_python_interpreter."
    return f"{said}."
