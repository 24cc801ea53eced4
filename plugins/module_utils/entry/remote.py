"""Calling a node-side function over SSH, for a module on the controller that needs an answer between two requests."""

from __future__ import annotations

import contextlib
import inspect
import json
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from ..base.parallel import map_keeping_errors
from ..base.values import Json

ANSWER_SECONDS = 120
NODES_AT_ONCE = 32
_NODE_CODE = tuple(f"{__name__.rsplit('.', 2)[0]}.{package}." for package in ("base", "model", "node"))
# A recovery asks every few seconds, all night.
_source_of = cache(inspect.getsource)
_MARKER = "gpufleet-answer:"
_PROGRAM = """
import importlib.machinery, json, sys

SOURCES = {sources!r}

class Importer:
    def find_spec(self, name, *_):
        is_package = any(one.startswith(name + ".") for one in SOURCES)
        if is_package or name in SOURCES:
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        exec(SOURCES.get(module.__name__, ""), vars(module))

sys.meta_path.insert(0, Importer())
print("\\n" + {marker!r} + json.dumps(importlib.import_module({module!r}).{function}(*{arguments!r})))
"""


def _sources() -> dict[str, str]:
    """Whatever a function imports has been loaded here with it."""
    loaded = {name: module for name, module in list(sys.modules.items()) if name.startswith(_NODE_CODE)}
    return {name: _source_of(module) for name, module in loaded.items() if not hasattr(module, "__path__")}


def call(
    login: Mapping[str, Any], function: Callable[..., Json], *arguments: object, timeout: float = ANSWER_SECONDS
) -> Json | None:
    """None if the node gives no answer. `login` has the ssh `command`, its `folder`, and the node's `python`."""
    program = _PROGRAM.format(
        sources=_sources(),
        marker=_MARKER,
        module=function.__module__,
        function=function.__name__,
        arguments=arguments,
    )
    output = run_script(login, f"{login['python']} -I -", program, timeout) or ""
    with contextlib.suppress(ValueError, TypeError, IndexError):
        return dict(json.loads(output.rpartition(_MARKER)[2].splitlines()[0]))
    return None


def run_script(login: Mapping[str, Any], script: str, text: str = "", timeout: float = ANSWER_SECONDS) -> str | None:
    """Its output, or None if it failed. `text` is its input."""
    # Shaped like a visit of Ansible's, which the idle probe does not take for a person's.
    remote = shlex.join(["/bin/sh", "-c", f"{script} && sleep 0"])
    with contextlib.suppress(OSError, subprocess.SubprocessError, TypeError):
        done = subprocess.run(
            [*login["command"], remote],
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
