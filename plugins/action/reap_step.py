"""Internal: the thinking between the reap playbook's tasks. `step` names the method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.errors import FleetError
from ..plugin_utils import hosts, idleness
from ..plugin_utils.formatting import Json
from ..plugin_utils.variables import cluster_variables

GROUP = "_gpufleet_reap"
ANSWER = "_reap_answer"


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        arguments = dict(self._task.args)
        step = getattr(self, f"_{arguments.pop('step')}")
        try:
            return {"changed": False, **step(task_vars or {}, **arguments)}
        except FleetError as error:
            return {"failed": True, "msg": str(error), "error_kind": error.kind.value}

    def _hosts(self, task_vars: Json, clusters: Sequence[Json]) -> dict[str, Any]:
        """Called by their ids, so that they clash with nothing: not with a twin, and not with the user's hosts."""
        access = hosts.Access.parse(cluster_variables(self._templar, task_vars, hosts.OPTIONS))
        found = (
            host
            for cluster in clusters
            for node in cluster["nodes"]
            for host in hosts.inventory_hosts([{**cluster, "nodes": [node]}], access)
        )
        return {
            "hosts": [
                {"name": host.variables["gpufleet_id"], "groups": [GROUP], "variables": host.variables}
                for host in found
                if not host.not_ready
            ]
        }

    def _verdicts(self, task_vars: Json, clusters: Sequence[Json]) -> dict[str, Any]:
        answers = {name: task_vars["hostvars"][name].get(ANSWER) for name in task_vars["groups"].get(GROUP, [])}
        idle, left_alone, orders = [], [], []
        for cluster in clusters:
            verdict = idleness.judge(cluster, answers)
            entry = {"name": cluster["name"], "cloud": cluster["cloud"], "reason": verdict.reason}
            if verdict.action:
                idle.append({**entry, "action": verdict.action})
                orders += idleness.orders(cluster, verdict.action)
            elif verdict.reason:
                left_alone.append(entry)
        return {"idle": idle, "left_alone": left_alone, "orders": orders}

    def _outcome(self, __: Json, found: Json, verdicts: Json, done: Sequence[Json]) -> dict[str, Any]:
        failures: Mapping[tuple[str, str], Json] = {
            (result["item"]["name"], result["item"]["cloud"]): result for result in done if result.get("failed")
        }
        errors = [f"{name} is idle, but still bills: {result['msg']}" for (name, __), result in failures.items()]
        return {
            "outcome": {
                **{key: found[key] for key in ("expired", "leftovers", "still_billing")},
                "idle": [one for one in verdicts["idle"] if (one["name"], one["cloud"]) not in failures],
                "left_alone": verdicts["left_alone"],
                "errors": [*found["errors"], *errors],
            }
        }
