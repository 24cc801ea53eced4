"""Internal: waits for SSH, and reads who may log in."""

from __future__ import annotations

from typing import Any

from ...plugin_utils import bytecode

with bytecode.kept():
    from ...plugin_utils import misspellings
    from ...plugin_utils.action import Action

    # The workers of the next tasks find on_node loaded.
    from . import await_ssh, node_keys, on_node  # noqa: F401  # pylint: disable=unused-import


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        timeout = self.cluster_options(["ssh_timeout"]).get(
            "ssh_timeout", misspellings.defaults()["cluster_ssh_timeout"]
        )
        login = self.as_action(
            await_ssh.ActionModule, {"name": self.task_vars["inventory_hostname"], "timeout": timeout}
        )
        if (result := login.execute()).get("failed"):
            return result
        return result | self.as_action(node_keys.ActionModule, {"step": "read"}).execute()
