"""Internal: judges the nodes' answers and prints the report."""

from __future__ import annotations

from typing import Any

from ...module_utils.base import values
from ...plugin_utils import output
from ...plugin_utils.action import Action
from ...plugin_utils.health import diagnosis, node_reports, verdict
from ...plugin_utils.health.settings import DEFAULTS, Settings
from ...plugin_utils.inventory import hosts


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        everyone = node_reports.from_results(self.args["node_list"], self.args["results"])
        everyone += node_reports.vanished(everyone)
        problems = diagnosis.problems(everyone, Settings.parse(self.given("health_", DEFAULTS)).clock_tolerance)
        # No credential is among these, since the command is printed.
        names = ("name", "clouds", *hosts.OPTIONS)
        given = self.cluster_options(names)
        given["clouds"] = ",".join(values.items(given.get("clouds")))
        outcome = verdict.outcome(
            everyone, problems, {f"cluster_{name}": values.text(given.get(name)) for name in names}
        )
        output.show(verdict.lines(everyone, outcome))
        return {"outcome": outcome, "conclusion": verdict.conclusion(outcome)}
