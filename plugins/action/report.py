"""Internal: prints a report as plain lines, which `debug` would wrap in JSON."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.overviews import OVERVIEWS
from ..plugin_utils.reports import REPORTS


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        arguments = dict(self._task.args)
        lines = (
            arguments["lines"] if "lines" in arguments else (REPORTS | OVERVIEWS)[arguments.pop("kind")](**arguments)
        )
        if lines and not self._task.no_log:
            Display().display("\n".join(lines))
        return {"changed": False, "lines": lines}
