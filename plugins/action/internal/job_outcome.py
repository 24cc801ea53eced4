"""Internal: how the run playbook's job went, over all its nodes, and whether what was rented for it may go."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.node.job.store import LIVE_STATES
from ...plugin_utils.action import Action
from ...plugin_utils.inventory.ssh_command import login

Json = Mapping[str, Any]


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        plan, launch, hostvars = self.args["plan"], self.args["launch"], self.task_vars["hostvars"]
        hosts = [hostvars[name] for name in self.args["hosts"]]
        # A playbook that is imported twice finds the first run's results on the hosts.
        taking_part = [host for host in hosts if host.get("_run_id") == plan.get("run_id")]
        results = [host.get("job_result") or {} for host in taking_part]
        is_complete = bool(hosts) and len(results) == len(hosts) and all("rank" in result for result in results)
        job, error = _job(results) if is_complete else _unfinished_job(taking_part)
        if self.check_mode and not hosts and not self.args["failure"]:
            job["state"], error = "planned", None
        has_rented = bool(launch.get("created")) or any(
            node["launch_id"] == launch["launch_id"] for node in launch.get("still_billing", [])
        )
        return {
            "job": job,
            "error": self.args["failure"] or error,
            "down_after": bool(plan.get("down_after")),
            "has_rented": has_rented,
            "tears_down": bool(plan.get("down_after") and has_rented) and not self.check_mode,
            "reason": _reason(job, hosts, taking_part, fetches=bool(plan.get("fetches"))),
        }


def _unfinished_job(hosts: Sequence[Json]) -> tuple[dict[str, Any], str]:
    """A task failed outright. Once the head was asked to start the job, nothing says that it did not."""
    job = dict.fromkeys(("id", "rc", "failed_node", "fetched_to"))
    starts = [host["_job_head"] for host in hosts if host["gpufleet_rank"] == 0 and host.get("_job_head")]
    if not starts:
        error = "The job did not start, since a node is not ready. See the errors above."
        return {**job, "state": "not_started"}, error
    error = "The job may still be running: see the errors above, and try job_action=follow."
    return {**job, "id": starts[0].get("id"), "state": "unknown"}, error


def _job(results: Sequence[Json]) -> tuple[dict[str, Any], str | None]:
    """For AWX's artifacts, so it holds nothing that the job printed."""
    head = min(results, key=lambda result: result["rank"])
    # The workers may know what became of a job whose head does not answer.
    state = next((one["state"] for one in (head, *results) if one["state"] not in (None, "unknown")), "unknown")
    rc = 0 if state == "succeeded" else head["failed_rc"]
    job = {"id": head["id"], "state": state, "rc": rc, **{key: head[key] for key in ("failed_node", "fetched_to")}}
    error = next((one["error"] for one in (head, *results) if one["error"]), None)
    return job, error and error.partition(" Its last lines:")[0]


def _reason(job: Json, hosts: Sequence[Json], taking_part: Sequence[Json], *, fetches: bool) -> dict[str, Any]:
    """The facts on which the module auto_teardown decides."""
    results = {host["gpufleet_id"]: host.get("job_result") or {} for host in taking_part}
    unfetched = [node for node, result in results.items() if result.get("is_unfetched") or "rank" not in result]
    unmatched = [result["unmatched"] for result in results.values() if "unmatched" in result]
    nowhere = sorted(set.intersection(*map(set, unmatched))) if unmatched and job["state"] == "succeeded" else []
    heads = [host for host in hosts if host["gpufleet_rank"] == 0 and "ssh_command" in host.get("_cluster_login", {})]
    return {
        "kind": "job_ended",
        "may_be_running": job["state"] in ("unknown", *LIVE_STATES),
        "unfetched": unfetched if fetches and job["state"] != "not_started" else [],
        "unmatched": nowhere,
        "was_reached": bool(heads) or job["state"] != "not_started",
        "logins": {host["gpufleet_id"]: login(host, host["_cluster_login"]["ssh_command"]) for host in heads},
    }
