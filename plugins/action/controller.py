"""Runs a cloud module with the controller's Python, and shows its progress while it waits."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import Any

from ..module_utils.entry import progress
from ..module_utils.spec import settings
from ..plugin_utils import output
from ..plugin_utils.action import Action
from ..plugin_utils.compat import ModuleAction
from ..plugin_utils.own_process import COLLECTIONS


class ActionModule(Action, ModuleAction):
    def execute(self) -> dict[str, Any]:
        return self.run_cloud_module(self.module_name)

    def run_cloud_module(self, module: str) -> dict[str, Any]:
        if not self.is_local:
            return self.run_as_task(module)
        # A localhost listed in an inventory would get the system's Python, which lacks our libraries.
        self.use_python(sys.executable)
        if self.is_async or self.no_log:
            return self._run_here(module)
        with _shown_as_written() as path:
            self.add_to_environment({progress.FILE_VARIABLE: path})
            return self._run_here(module)

    def _run_here(self, module: str) -> dict[str, Any]:
        # Another user may be unable to read the collection, and an async job outlives a project's checkout.
        if self.is_async or self.becomes or not settings.switch({}, "run_in_place", default=True):
            return self.run_as_task(module)
        self.add_to_environment({"_GPUFLEET_COLLECTIONS": str(COLLECTIONS), "_GPUFLEET_MODULE": module})
        return self.run_as_task("internal.run_in_place")


@contextlib.contextmanager
def _shown_as_written() -> Iterator[str]:
    finished = threading.Event()
    with tempfile.NamedTemporaryFile("r", prefix="gpufleet-progress-", encoding="utf-8", errors="replace") as file:

        def follow() -> None:
            partial_line, is_last_look = "", False
            while not is_last_look:
                is_last_look = finished.wait(0.1)
                *lines, partial_line = (partial_line + file.read()).split("\n")
                if lines:
                    output.show(f"  {line}" for line in lines)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield file.name
        finally:
            finished.set()
            follower.join()
