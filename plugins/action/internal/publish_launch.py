"""Internal: tells the later jobs of a workflow what the cluster module's `result` rented, also where it failed.

In check mode it shows the plan.
"""

from __future__ import annotations

from typing import Any

from ...plugin_utils import compat, failures, output
from ...plugin_utils.action import Action
from ...plugin_utils.reports import reports


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        result = failures.whole(self.args["result"])
        if "launch_id" not in result:
            return {}
        if self.check_mode and not result.get("failed"):
            output.show(reports.outcome(result, planned=True))
        return compat.as_stats({key: result.get(key) for key in ("cluster", "launch_id", "created")})
