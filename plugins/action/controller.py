"""Runs a cloud module with the controller's Python, and shows its progress while it waits."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.plugins.action.normal import ActionModule as NormalAction
from ansible.utils.display import Display

from ..module_utils import progress
from ..module_utils.options import argument_spec
from ..plugin_utils.login_key import public_half
from ..plugin_utils.variables import cluster_variables

# The cluster role sets this variable on its tasks. Every option not listed in it then comes from `cluster_<option>`.
FIXED_OPTIONS = "_cluster_fixed_options"
# The folder that holds ansible_collections. Not resolved: in a clone, the way there leads through a link.
COLLECTIONS = Path(__file__).parents[5]


class ActionModule(NormalAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Any:
        task_vars = dict(task_vars or {})
        if FIXED_OPTIONS in task_vars:
            self._take_options_from_variables(task_vars)
        if not self._is_local:
            return super().run(tmp, task_vars)
        self._use_controller_python(task_vars)
        if self._task.async_val or self._task.no_log:
            return super().run(tmp, task_vars)
        with _shown_as_written() as path:
            self._add_to_environment({progress.FILE_VARIABLE: path})
            return super().run(tmp, task_vars)

    def _execute_module(self, module_name: str | None = None, *args: Any, **kwargs: Any) -> Any:
        """Another user may be unable to read the collection, and an async job outlives a project's checkout."""
        if module_name is None and self._is_local and not (self._task.async_val or self._connection.become):
            module_name = "gpufleet.cloud.run_in_place"
            self._add_to_environment({"_GPUFLEET_COLLECTIONS": str(COLLECTIONS), "_GPUFLEET_MODULE": self._module})
        return super()._execute_module(module_name, *args, **kwargs)

    @property
    def _module(self) -> str:
        return str(self._task.action).rpartition(".")[2]

    @property
    def _is_local(self) -> bool:
        return self._connection.transport in ("local", "ansible.builtin.local")

    def _add_to_environment(self, variables: dict[str, str]) -> None:
        self._task.environment = [*(self._task.environment or []), variables]

    def _take_options_from_variables(self, task_vars: dict[str, Any]) -> None:
        options = argument_spec(self._module).keys() - set(task_vars[FIXED_OPTIONS])
        arguments = self._task.args
        arguments.update(cluster_variables(self._templar, task_vars, options))
        if arguments.get("state") == "present" and not arguments.get("ssh_public_keys"):
            chosen = cluster_variables(self._templar, task_vars, ["ssh_private_key_file"])
            arguments["ssh_public_keys"] = public_half(chosen.get("ssh_private_key_file"))

    def _use_controller_python(self, task_vars: dict[str, Any]) -> None:
        """A localhost listed in an inventory would get the system's Python, which lacks our libraries."""
        host_vars = task_vars
        if delegate := self._task.delegate_to:
            host_vars = dict(task_vars["ansible_delegated_vars"][delegate])
            task_vars["ansible_delegated_vars"] = {delegate: host_vars}
        host_vars["ansible_python_interpreter"] = sys.executable


@contextlib.contextmanager
def _shown_as_written() -> Iterator[str]:
    finished = threading.Event()
    with tempfile.NamedTemporaryFile("r", prefix="gpufleet-progress-", encoding="utf-8", errors="replace") as file:

        def follow() -> None:
            partial_line, is_last_look = "", False
            while not is_last_look:
                is_last_look = finished.wait(0.1)
                *lines, partial_line = (partial_line + file.read()).split("\n")
                for line in lines:
                    Display().display(f"  {line}")

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield file.name
        finally:
            finished.set()
            follower.join()
