"""Runs a cloud module with the controller's Python, and shows its progress while it waits."""

from __future__ import annotations

import contextlib
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleUndefinedVariable
from ansible.utils.display import Display

from ..module_utils.entry import progress
from ..module_utils.entry.options import argument_spec
from ..module_utils.node.idle import idle
from ..module_utils.spec import settings
from ..plugin_utils.action import Action
from ..plugin_utils.compat import ModuleAction
from ..plugin_utils.inventory.login_key import public_half

# The cluster role sets this variable on its tasks. Every option not listed in it then comes from `cluster_<option>`.
FIXED_OPTIONS = "_cluster_fixed_options"
# Dropping one of these would widen a teardown. No other slip may block one.
TEARDOWN_GUARDS = {"name", "workers_only", "only_launch", "only_expired", "owner", "expect_account", "clouds"}
# The folder that holds ansible_collections. Not resolved: in a clone, the way there leads through a link.
COLLECTIONS = Path(__file__).parents[5]


class ActionModule(Action, ModuleAction):
    def execute(self) -> dict[str, Any]:
        if FIXED_OPTIONS in self.task_vars:
            self._take_options_from_variables()
        if not self.is_local:
            return self.run_own_module()
        # A localhost listed in an inventory would get the system's Python, which lacks our libraries.
        self.use_python(sys.executable)
        if self.is_async or self.no_log:
            return self._run_here()
        with _shown_as_written() as path:
            self.add_to_environment({progress.FILE_VARIABLE: path})
            return self._run_here()

    def _run_here(self) -> dict[str, Any]:
        # Another user may be unable to read the collection, and an async job outlives a project's checkout.
        if self.is_async or self.becomes or not settings.switch({}, "run_in_place", default=True):
            return self.run_own_module()
        self.add_to_environment({"_GPUFLEET_COLLECTIONS": str(COLLECTIONS), "_GPUFLEET_MODULE": self.module_name})
        return self.run_own_module(stand_in="gpufleet.cloud.internal.run_in_place")

    def _take_options_from_variables(self) -> None:
        options = argument_spec(self.module_name).keys() - set(self.task_vars[FIXED_OPTIONS])
        is_renting = self.args.get("state") == "present"
        if self.module_name != "internal.auto_teardown":
            is_teardown = self.args.get("state") in ("absent", "stopped")
            checked = options & TEARDOWN_GUARDS if is_teardown else options
            self.refuse_misspellings(f"cluster_{name}" for name in checked if not self.args.get(name))
        self.args.update(self.cluster_options(options))
        if is_renting and not self.args.get("ssh_public_keys"):
            key_file = self.cluster_options(["ssh_private_key_file"]).get("ssh_private_key_file")
            self.args["ssh_public_keys"] = public_half(key_file)
        if (is_renting or self.module_name == "offer_info") and self._stops_when_idle():
            self.args["stoppable"] = True

    def _stops_when_idle(self) -> bool:
        of_task = self.given("_node_", ["fallbacks"]).get("fallbacks", {})
        try:
            given = {**of_task, **self.given("node_", ["idle_timeout", "idle_action"])}
        except AnsibleUndefinedVariable:
            return False  # It depends on a node's own variables.
        policy = idle.parse(given.get("idle_timeout"), given.get("idle_action"))
        return policy.get("action") == "stop" and policy.get("timeout", True) is not None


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
