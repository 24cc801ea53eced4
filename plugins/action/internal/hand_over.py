"""Internal: tells a job's recovery how this node is reached. With `awaits_permit`, waits until ranks may start."""

from __future__ import annotations

from typing import Any

from ...module_utils.base.errors import FleetError, Kind
from ...plugin_utils.action import Action
from ...plugin_utils.inventory.ssh_command import login, ssh_command
from ...plugin_utils.recovery.handover import Handover


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        handover = Handover(self.args["folder"])
        python = self.given("", ["ansible_python_interpreter"])
        handover.put_login(
            self.task_vars["gpufleet_id"], login({**self.task_vars, **python}, ssh_command(self), self.become_user)
        )
        if self.args.get("awaits_permit") and not handover.await_permit():
            raise FleetError(Kind.TIMEOUT, "the job's record could not be written, so no rank was started")
        return {}
