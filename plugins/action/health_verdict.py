"""Internal: judges the nodes' answers and prints the report."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils import values
from ..plugin_utils import hosts
from ..plugin_utils.health import diagnosis, patients, verdict
from ..plugin_utils.health.settings import Settings
from ..plugin_utils.variables import cluster_variables


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        everyone = patients.from_results(self._task.args["roster"], task_vars["hostvars"])
        everyone += patients.vanished(everyone)
        problems = diagnosis.problems(everyone, Settings.read(self._templar, task_vars).clock_tolerance)
        # No credential is among these, since the command is printed.
        names = ("name", "clouds", *hosts.OPTIONS)
        given = cluster_variables(self._templar, task_vars, names)
        given["clouds"] = ",".join(values.items(given.get("clouds")))
        outcome = verdict.outcome(
            everyone, problems, {f"cluster_{name}": values.text(given.get(name)) for name in names}
        )
        Display().display("\n".join(verdict.lines(everyone, outcome)))
        return {"changed": False, "outcome": outcome, "conclusion": verdict.conclusion(outcome)}
