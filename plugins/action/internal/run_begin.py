"""Internal: takes the steps of a run that need no task of their own: checking the job, and finding its cluster."""

from __future__ import annotations

from typing import Any

from ...plugin_utils import bytecode

with bytecode.kept():
    from ...module_utils.base.errors import FleetError, Kind
    from ...module_utils.base.values import Json
    from ...plugin_utils.action import Action
    from ...plugin_utils.run.record import NextStep, Plan, Record, next_step
    from . import job_plan, run_record, select_nodes, with_variables


class _StepError(Exception):
    """With the message of a step that failed."""


class ActionModule(run_record.ActionModule):
    def execute(self) -> dict[str, Any]:
        stored: Json = {**self.args.get("record", {}), "check_mode": self.check_mode}
        self._hosts: list[Json] = []
        try:
            if next_step(Record.load(stored)) is NextStep.PLAN:
                stored["plan"] = self._step(job_plan.ActionModule)["plan"]
            if next_step(record := Record.load(stored)) is NextStep.FIND and record.plan:
                stored |= self._find(record.plan)
        except (FleetError, _StepError) as error:
            stored["failure"] = str(error)
        return {**self.answer(Record.load(stored)), "hosts": self._hosts}

    def _step(self, kind: type[Action], **arguments: object) -> Json:
        result = self.as_action(kind, arguments).execute()
        if result.get("failed"):
            raise _StepError(result["msg"])
        return result

    def _find(self, plan: Plan) -> Json:
        left_out = ["owner", "labels", "include_ports"]
        clusters = self._step(with_variables.ActionModule, module="cluster_info", without=left_out, whole_failure=True)[
            "clusters"
        ]
        # The logs are wanted most when a node has died.
        options = {"own_groups": True, "allow_degraded": plan.action != "run", "fallbacks": {}}
        found = self._step(select_nodes.ActionModule, clusters=clusters, planned=self.check_mode, **options)
        if plan.action != "run" and not any(host["variables"]["gpufleet_role"] == "head" for host in found["hosts"]):
            problem = (
                f"The head of {plan.cluster_name} keeps its jobs, and is not ready ({'; '.join(found['problems'])})"
            )
            raise FleetError(Kind.UNAVAILABLE, problem, "Run up first.")
        self._hosts = found["hosts"]
        return {"cluster": clusters[0] if found["group"] else None, "group": found["group"] or ""}
