"""Internal: prints a report as plain lines, which `debug` would wrap in JSON."""

from __future__ import annotations

from typing import Any

from ...plugin_utils import output
from ...plugin_utils.action import Action
from ...plugin_utils.reports.overviews import OVERVIEWS
from ...plugin_utils.reports.reports import REPORTS


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        arguments = dict(self.args)
        lines = (
            arguments["lines"] if "lines" in arguments else (REPORTS | OVERVIEWS)[arguments.pop("kind")](**arguments)
        )
        if lines and not self.no_log:
            output.show(lines)
        return {"lines": lines}
