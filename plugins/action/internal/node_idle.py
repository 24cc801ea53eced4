"""Internal: runs the module of this name, and tells how to ask the node again just before its delete."""

from __future__ import annotations

from typing import Any

from ...plugin_utils.action import Action
from ...plugin_utils.inventory.ssh_command import ssh_command


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        try:
            return {**self.run_module("gpufleet.cloud.internal.node_idle", self.args), "ssh_command": ssh_command(self)}
        finally:
            self.remove_remote_folder()
