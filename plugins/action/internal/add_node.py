"""Internal: `add_host` for a host from `select_nodes`. Listing its variables in YAML would turn numbers into text."""

from __future__ import annotations

from typing import Any

from ...plugin_utils.compat import InventoryAction


class ActionModule(InventoryAction):
    def run_task(self) -> dict[str, Any]:
        return self.put_in_inventory(**self.args["host"])
