"""Internal: how the run playbook's job went, over all its nodes, and whether what was rented for it may go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.node.job.store import LIVE_STATES

Json = Mapping[str, Any]


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        arguments, hostvars = self._task.args, (task_vars or {})["hostvars"]
        plan, launch = arguments["plan"], arguments["launch"]
        # A playbook that is imported twice finds the first run's results on the hosts.
        hosts = [hostvars[name] for name in arguments["hosts"]]
        results = [host.get("job_result") for host in hosts if host.get("_run_id") == plan.get("run_id")]
        job, error = _job(results if len(results) == len(hosts) and all(results) else [])
        if self._task.check_mode and not hosts and not arguments["failure"]:
            job["state"], error = "planned", None
        has_rented = bool(launch.get("created")) or any(
            node["launch_id"] == launch["launch_id"] for node in launch.get("still_billing", [])
        )
        is_due = bool(plan.get("down_after") and has_rented) and not self._task.check_mode
        keep = _reason_to_keep(job, results) if is_due else None
        return {
            "changed": False,
            "job": job,
            "error": arguments["failure"] or error,
            "down_after": bool(plan.get("down_after")),
            "has_rented": has_rented,
            "tears_down": is_due and not keep,
            "is_in_doubt": is_due and job["state"] == "unknown",
            "reason_to_keep": keep,
        }


def _job(results: Sequence[Json]) -> tuple[dict[str, Any], str | None]:
    """For AWX's artifacts, so it holds nothing that the job printed."""
    if not results:
        nothing = dict.fromkeys(("id", "rc", "failed_node", "fetched_to"))
        return {
            **nothing,
            "state": "not_started",
        }, "The job did not start, since a node is not ready. See the errors above."
    head = min(results, key=lambda result: result["rank"])
    # The workers may know what became of a job whose head does not answer.
    state = next((one["state"] for one in (head, *results) if one["state"] != "unknown"), "unknown")
    rc = 0 if state == "succeeded" else head["failed_rc"]
    job = {"id": head["id"], "state": state, "rc": rc, **{key: head[key] for key in ("failed_node", "fetched_to")}}
    error = next((one["error"] for one in (head, *results) if one["error"]), None)
    return job, error and error.partition(" Its last lines:")[0]


def _reason_to_keep(job: Json, results: Sequence[Any]) -> str | None:
    if job["state"] in ("unknown", *LIVE_STATES):
        return "its job may still be running"
    if any(result and result.get("is_unfetched") for result in results):
        return "the job's results could not be fetched, and would be lost"
    return None
