"""Internal: says what became of a cluster that the run playbook rented, or was told to tear down."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.utils.display import Display

from ...module_utils.reconciler.view import still_rented
from ...plugin_utils.action import Action

Json = Mapping[str, Any]


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        if line := _farewell(**self.args, planned=self.check_mode):
            Display().display(line)
        return {}


def _farewell(name: str, outcome: Json, launch: Json, teardown: Json, planned: bool) -> str | None:
    if planned:
        is_new = any(attempt["outcome"] == "planned" for attempt in launch.get("attempts", []))
        return (
            "Check mode: what is rented would be deleted after the job." if outcome["down_after"] and is_new else None
        )
    if not outcome["has_rented"]:
        has_run = outcome["down_after"] and outcome["job"]["id"]
        return f"{name} stays, and bills: job_down_after deletes only what the same run rents." if has_run else None
    if "cluster" in teardown and not (teardown.get("failed") or teardown["kept"]):
        is_gone = teardown["cluster"]["state"] == "absent"
        return f"{name} is gone." if is_gone else f"The nodes added to {name} for this job are gone. The others stay."
    cluster = teardown.get("cluster") or launch.get("cluster", {})
    reason = "the teardown failed" if teardown.get("failed") else teardown.get("kept")
    has_grown = any(node["launch_id"] != launch["launch_id"] for node in cluster.get("nodes", []))
    return still_rented(name, cluster.get("hourly_cost"), reason, launch["launch_id"] if has_grown and reason else None)
