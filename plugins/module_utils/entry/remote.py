"""Calling a node-side function over SSH, for a module on the controller that needs an answer between two requests."""

from __future__ import annotations

import contextlib
import json
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..base.parallel import map_keeping_errors
from ..base.values import Json
from . import node_code

ANSWER_SECONDS = 120
NODES_AT_ONCE = 32
_MARKER = "gpufleet-answer:"


def call(
    login: Mapping[str, Any], function: Callable[..., Json], *arguments: object, timeout: float = ANSWER_SECONDS
) -> Json | None:
    """None if the node gives no answer. `login` has the ssh `command`, its `folder`, and the node's `python`."""
    program = f"{node_code.program(function, *arguments)}import json; print('\\n{_MARKER}' + json.dumps(result))\n"
    output = run_script(login, f"{login['python']} -I -", program, timeout) or ""
    with contextlib.suppress(ValueError, TypeError, IndexError):
        return dict(json.loads(output.rpartition(_MARKER)[2].splitlines()[0]))
    return None


def as_visit(script: str) -> str:
    """Shaped like a visit of Ansible's, which the idle probe does not take for a person's."""
    return shlex.join(["/bin/sh", "-c", f"{script} && sleep 0"])


def run_script(login: Mapping[str, Any], script: str, text: str = "", timeout: float = ANSWER_SECONDS) -> str | None:
    """Its output, or None if it failed. `text` is its input."""
    with contextlib.suppress(OSError, subprocess.SubprocessError, TypeError):
        done = subprocess.run(
            [*login["command"], as_visit(script)],
            input=text.encode(),
            cwd=login["folder"],
            capture_output=True,
            timeout=timeout,
            check=True,
        )
        return done.stdout.decode(errors="replace")
    return None


def ask_each(logins: Mapping[str, Json], question: Callable[[Json, str], Json | None], ids: Sequence[str]) -> Json:
    known = [node_id for node_id in ids if node_id in logins]
    answers = map_keeping_errors(lambda node_id: question(logins[node_id], node_id), known, NODES_AT_ONCE)
    return {node_id: answer for node_id, answer in zip(known, answers, strict=True) if isinstance(answer, dict)}
