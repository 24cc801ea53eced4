"""Internal: refuses bad variables of the node role on the controller, and says whether any of them needs root."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.errors import FleetError
from ..module_utils.node import wishes


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            wanted = wishes.parse(self._task.args["wishes"])
        except FleetError as error:
            return {"failed": True, "msg": str(error), "error_kind": error.kind.value}
        limits_access = bool(wanted.rules.get("ssh_cidrs") or wanted.rules.get("allowed_cidrs"))
        return {
            "changed": False,
            "idle": wanted.idle,
            "needs_root": limits_access or bool(wanted.idle.get("timeout") or wanted.volumes),
        }
