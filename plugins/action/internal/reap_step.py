"""Internal: the thinking between the reap playbook's tasks. `step` names the method."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.values import Json
from ...module_utils.reconciler.deletion import idleness
from ...plugin_utils.action import Action
from ...plugin_utils.inventory import hosts
from ...plugin_utils.inventory.ssh_command import login

GROUP = "_gpufleet_reap"


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        arguments = dict(self.args)
        step = getattr(self, f"_{arguments.pop('step')}")
        return dict(step(**arguments))

    def _hosts(self, clusters: Sequence[Json]) -> dict[str, Any]:
        """Called by their ids, so that they clash with nothing: not with a twin, and not with the user's hosts."""
        self.refuse_misspellings(["reap_idle"])
        if not values.boolean("reap_idle", self.given("reap_", ["idle"]).get("idle", True)):
            clusters = []
        access = hosts.Access.parse(self.cluster_options(hosts.OPTIONS))
        found = (
            host
            for cluster in clusters
            for node in cluster["nodes"]
            for host in hosts.inventory_hosts([{**cluster, "nodes": [node]}], access)
        )
        return {
            "clusters": clusters,
            "hosts": [
                {"name": host.variables["gpufleet_id"], "groups": [GROUP], "variables": host.variables}
                for host in found
                if not host.not_ready
            ],
        }

    def _verdicts(self, clusters: Sequence[Json], results: Json) -> dict[str, Any]:
        asked = {name: self.task_vars["hostvars"][name] for name in results}
        answers = {name: found["answer"] for name, found in results.items()}
        idle, left_alone, orders = [], [], []
        for cluster in clusters:
            verdict = idleness.judge(cluster, answers)
            target = {"name": cluster["name"], "cloud": cluster["cloud"]}
            entry = {**target, "reason": verdict.reason, "hourly_cost": cluster["hourly_cost"]}
            if verdict.action:
                idle.append({**entry, "action": verdict.action})
                ids = (node["id"] for node in cluster["nodes"])
                logins = {one: login(asked[one], answers[one]["ssh_command"]) for one in ids}
                state = "stopped" if verdict.action == "stop" else "absent"
                orders.append({**target, "state": state, "reason": {"kind": "idle", "logins": logins}})
            elif verdict.reason:
                left_alone.append(entry)
        return {"idle": idle, "left_alone": left_alone, "orders": orders}

    def _outcome(self, found: Json, verdicts: Json, done: Sequence[Json]) -> dict[str, Any]:
        idle, left_alone, errors = [], list(verdicts["left_alone"]), list(found["errors"])
        for entry, result in zip(verdicts["idle"], done, strict=True):
            if result.get("failed"):
                errors.append(f"{entry['name']} is idle, but still bills: {result['msg']}")
            elif result["kept"]:
                left_alone.append({key: entry[key] for key in entry if key != "action"} | {"reason": result["kept"]})
            else:
                idle.append(entry)
        removed = {key: found[key] for key in ("expired", "leftovers", "still_billing")}
        return {"outcome": {**removed, "idle": idle, "left_alone": left_alone, "errors": errors}}
