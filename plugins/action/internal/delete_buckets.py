"""Internal: once `cluster` is gone, deletes the buckets that were made for its tasks with `persistent: false`."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ...plugin_utils.action import Action
from ...plugin_utils.buckets import scratch


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        access = self.given("job_", ["bucket_access"]).get("bucket_access")
        outcomes = list(scratch.delete_all(str(self.args["cluster"]), access, self.check_mode))
        for is_deleted, line in outcomes:
            (Display().display if is_deleted else Display().warning)(line)
        return {"changed": any(is_deleted for is_deleted, __ in outcomes)}
