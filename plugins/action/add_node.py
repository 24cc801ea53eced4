"""Internal: `add_host` for a host from `select_nodes`. Listing its variables in YAML would turn numbers into text."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.add_host import ActionModule as AddHost


class ActionModule(AddHost):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Any:
        host = self._task.args["host"]
        self._task.args = {"name": host["name"], "groups": list(host["groups"]), **host["variables"]}
        return super().run(tmp, task_vars)
