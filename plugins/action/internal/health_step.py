"""Internal: asks a node one step's question. A node that cannot answer is a finding, so the task never fails."""

from __future__ import annotations

import time
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils.base.values import Json
from ...plugin_utils.action import Action
from ...plugin_utils.health import diagnosis, node_reports
from ...plugin_utils.health.settings import DEFAULTS, Settings


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        step, name = self.args["step"], self.task_vars["inventory_hostname"]
        question = self._question(step, name)
        if question is None:
            return {}
        arguments, asked_at = {"name": name, "step": step, "given": question}, time.time()
        try:
            result = self.run_module("gpufleet.cloud.internal.node_health", arguments)
        except AnsibleError as error:
            return {"failure": str(error)}
        if "answer" not in result:
            said = (result.get("module_stderr") or result.get("msg") or "no answer").strip().rpartition("\n")[2]
            return {"failure": f"the check could not run: {said.removeprefix(f'{name}: ')}"}
        answer = dict(result["answer"])
        if step == "local_checks":
            answer["clock_offset"] = [answer["ended_at"] - time.time(), answer["started_at"] - asked_at]
        elif step == "start":
            answer["backend"] = question["backend"]
        # The facts hold the Python that was discovered, which the next step would otherwise look for again.
        return {"answer": answer, "ansible_facts": result.get("ansible_facts", {})}

    def _question(self, step: str, name: str) -> dict[str, Any] | None:
        settings = Settings.parse(self.given("health_", DEFAULTS))
        if step == "local_checks":
            return _local_question(self.task_vars["hostvars"][name], name, settings)
        everyone = node_reports.from_results(self.args["node_list"], self.args["results"])
        me, timeout = next(one for one in everyone if one.name == name), {"timeout": settings.all_reduce_timeout}
        if me.failure:
            return None
        if step == "peers":
            return node_reports.peers_question(me, everyone)
        if step == "start":
            part = node_reports.all_reduce_parts(diagnosis.gang(everyone)).get(name)
            return part and part | timeout
        return {"folder": me.answers["start"]["folder"], **timeout} if "start" in me.answers else None


def _local_question(host: Json, name: str, settings: Settings) -> dict[str, Any]:
    return {
        "accelerator": host.get("gpufleet_accelerator"),
        "gpus": host.get("node_gpu_count", host.get("gpufleet_accelerator_count")),
        "volumes": host.get("node_volumes", host.get("gpufleet_volumes")),
        "private_ip": host.get("gpufleet_private_ip"),
        "public_ip": host.get("gpufleet_public_ip"),
        "ansible_host": host.get("ansible_host", name),
        "ansible_port": int(host.get("ansible_port", 22)),
        "least_free_gib": settings.min_free_disk,
        "all_reduce": settings.all_reduce,
        "python": settings.python,
    }
