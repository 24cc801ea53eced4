"""Internal: says what became of a cluster that the run playbook rented, or was told to tear down."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.formatting import dollars

Json = Mapping[str, Any]


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        if line := _farewell(**self._task.args, planned=self._task.check_mode):
            Display().display(line)
        return {"changed": False}


def _farewell(name: str, outcome: Json, launch: Json, teardown: Json, planned: bool) -> str | None:
    if planned:
        is_new = any(attempt["outcome"] == "planned" for attempt in launch.get("attempts", []))
        return (
            "Check mode: what is rented would be given back after the job."
            if outcome["down_after"] and is_new
            else None
        )
    if not outcome["has_rented"]:
        has_run = outcome["down_after"] and outcome["job"]["id"]
        return f"{name} stays, and bills: job_down_after gives back only what the same run rents." if has_run else None
    if "cluster" in teardown and not teardown.get("failed"):
        is_gone = teardown["cluster"]["state"] == "absent"
        return f"{name} is gone." if is_gone else f"The nodes added to {name} for this job are gone. The others stay."
    reason = "the teardown failed" if teardown.get("failed") else outcome["reason_to_keep"]
    cost = dollars(launch.get("cluster", {}).get("hourly_cost"))
    return (
        f"{name} is still rented and billing ({cost}){f', because {reason}' if reason else ''}. "
        f"To give it back: ansible-playbook gpufleet.cloud.down -e cluster_name={name}"
    )
