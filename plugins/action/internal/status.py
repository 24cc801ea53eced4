"""Internal: shows the `listing` of the clouds as the status playbook's variables ask."""

from __future__ import annotations

from functools import partial

from ...module_utils.base import values
from ...module_utils.base.values import Json
from ...module_utils.entry import remote
from ...module_utils.node.idle import usage
from ...module_utils.spec.selection import Selection
from ...plugin_utils import misspellings, output
from ...plugin_utils.action import Action
from ...plugin_utils.inventory import direct
from ...plugin_utils.status import rows, screen
from ...plugin_utils.status.activity import with_activity

USUAL: Json = {"owner": None, "labels": None, "live": False, "timeout": 10, "file": None}


class ActionModule(Action, connects=False):
    def execute(self) -> Json:
        self.refuse_misspellings(misspellings.with_prefix("status_"))
        given = USUAL | self.given("status_", USUAL)
        selection = Selection.parse(given["owner"], given["labels"])
        is_live = values.boolean("status_live", given["live"])
        timeout = values.seconds("status_timeout", given["timeout"], 1)
        path = given["file"] and rows.check_file(given["file"])
        listing = self.args["listing"]
        clusters = list(filter(selection.includes, listing["clusters"]))
        if is_live:
            answers = direct.ask_all(self, clusters, partial(_ask, timeout))
            clusters = [with_activity(cluster, answers) for cluster in clusters]
        lines = screen.lines(clusters, listing["leftovers"], is_filtered=bool(selection))
        if path and not self.check_mode:
            rows.write(path, clusters, is_live=is_live)
        if not self.no_log:
            output.show([*lines, *([f"{'Would write' if self.check_mode else 'Wrote'} {path}."] if path else [])])
        outcome = {"clusters": clusters, "leftovers": listing["leftovers"], "owners": rows.by_owner(clusters)}
        return {"outcome": outcome}


def _ask(timeout: float, login: Json, node_id: str) -> Json | None:
    return remote.call(login, usage.snapshot, node_id, timeout=timeout)
