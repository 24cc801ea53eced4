"""Internal: adds what a step found to the run playbook's `record`, and says which step is `next`.

With the nodes' `results` it sums the job up. Unless a teardown is due, it then reports and publishes the outcome.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...module_utils.base.values import Json
from ...plugin_utils import compat, failures, output
from ...plugin_utils.action import Action
from ...plugin_utils.inventory.ssh_command import login
from ...plugin_utils.recovery.handover import Handover
from ...plugin_utils.run import outcome, summary
from ...plugin_utils.run.record import NextStep, Record, next_step


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        news = dict(self.args)
        if "failure" in news:  # The result of the task that failed.
            news["failure"] = self._failure(news["failure"])
        before, results = news.pop("record", {}), news.pop("results", None)
        news |= {step: failures.whole(news[step]) for step in ("launch", "teardown") if step in news}
        record = Record.load({**before, **news, "check_mode": self.check_mode})
        if results is None:
            return self.answer(record)
        record = replace(record, outcome=record.outcome or self._outcome(record, results))
        answer = self.answer(record)
        return answer | self._report(record) if next_step(record) is NextStep.REPORT else answer

    def _failure(self, result: Json) -> str:
        """A recovery reads the whole message from the record. A person has just seen it."""
        found = failures.whole(result) if "_job_attempt" in self.task_vars else result
        return str(found.get("msg") or "See the error above.")

    def answer(self, record: Record) -> Json:
        if attempt := self.given("_job_", ["attempt"]).get("attempt"):
            Handover(attempt["folder"]).put_run(record.dump())
        return {**record.dump(), "next": next_step(record).value}

    def _report(self, record: Record) -> Json:
        if "_job_attempt" in self.task_vars:
            return {"error": record.failure or (record.outcome and record.outcome.error)}
        output.show([*(record.outcome.details if record.outcome else []), *summary.lines(record)])
        error = record.failure or (record.outcome and record.outcome.error)
        return {**compat.as_stats(summary.published(record)), "error": error and failures.told(error)}

    def _outcome(self, record: Record, results: Json) -> outcome.Outcome:
        if record.recovery and "job" in record.recovery:
            return outcome.Outcome(record.recovery["job"], record.recovery["error"], {})
        nodes = [self._node(name, found, record) for name, found in results.items()]
        is_planned = record.check_mode and not nodes and not record.failure
        return outcome.sum_up(nodes, fetches=bool(record.plan and record.plan.fetches), is_planned=is_planned)

    def _node(self, name: str, found: Json, record: Record) -> outcome.Node:
        host, ssh_command = self.task_vars["hostvars"][name], found["login"].get("ssh_command")
        return outcome.Node(
            id=host["gpufleet_id"],
            rank=host["gpufleet_rank"],
            # A playbook that is imported twice finds the first run's results on the hosts.
            takes_part=bool(record.plan and found["run_id"] == record.plan.run_id),
            result=found["result"],
            start=found["start"],
            login=ssh_command and login(host, ssh_command),
        )
