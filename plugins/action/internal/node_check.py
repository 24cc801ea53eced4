"""Internal: refuses bad variables of the node role on the controller, and says whether any of them needs root."""

from __future__ import annotations

from typing import Any

from ...module_utils.node import spec
from ...plugin_utils.action import Action


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        wanted = spec.parse(self.args["spec"])
        limits_access = bool(wanted.rules.get("ssh_cidrs") or wanted.rules.get("allowed_cidrs"))
        return {
            "idle": wanted.idle,
            "needs_root": limits_access or bool(wanted.idle.get("timeout") or wanted.volumes),
        }
