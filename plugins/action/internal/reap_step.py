"""Internal: the thinking between the reap playbook's tasks. `step` names the method."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError
from ...module_utils.base.values import Json
from ...module_utils.reconciler.deletion import idleness
from ...module_utils.spec import settings
from ...plugin_utils import reap_webhook
from ...plugin_utils.action import Action
from ...plugin_utils.inventory import direct
from ...plugin_utils.inventory.ssh_command import login
from ...plugin_utils.reap_webhook import WARN_BEFORE, Message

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
        return {
            "clusters": clusters,
            "hosts": [
                {"name": host.variables["gpufleet_id"], "groups": [GROUP], "variables": host.variables}
                for host in direct.running_hosts(self, clusters)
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

    def _notify(self, found: Json, outcome: Json) -> dict[str, Any]:
        """Comes after all deletions, and no slip in its settings fails the run."""
        try:
            given = self.given("reap_", ["webhook", "warn_before", "every"])
            url = settings.setting({"reap_webhook": given.get("webhook")}, "reap_webhook")
            messages = _messages(found, outcome, given) if url and not self.check_mode else []
            problem = reap_webhook.post(url, messages) if url and messages else None
        except AnsibleError:
            problem = "reap_webhook, reap_warn_before or reap_every cannot be templated, so nothing was posted."
        if problem:
            Display().warning(problem)
        return {}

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


def _messages(found: Json, outcome: Json, given: Json) -> list[Message]:
    staying = {(one["name"], one["cloud"]): one for one in found["clusters"]}
    messages = [Message("deleted", one, f"it expired at {one['expires_at']}") for one in outcome["expired"]]
    for one in outcome["idle"]:
        key = one["name"], one["cloud"]
        if one["action"] == "stop":
            messages.append(Message("stopped", staying[key], one["reason"]))
        else:
            messages.append(Message("deleted", staying.pop(key), one["reason"]))
    try:
        before = values.duration_or_off("reap_warn_before", given.get("warn_before", WARN_BEFORE))
        every = values.duration("reap_every", given["every"]) if "every" in given else None
    except FleetError as error:
        Display().warning(f"No expiry was announced: {error}")
        return messages
    return messages + reap_webhook.expiry_warnings(list(staying.values()), before, every, time.time())
