"""Internal: runs the module of this name, and logs in anew if the limits changed: sshd sets them once a connection."""

from __future__ import annotations

from typing import Any

from ...module_utils.base.values import Json
from ...modules.internal import node_configure
from ...plugin_utils import layers
from ...plugin_utils.inventory.members import Members
from . import on_node


class ActionModule(on_node.ActionModule):
    def execute(self) -> dict[str, Any]:
        given = dict(self.args)
        members, spec = Members(self, **given["members"]), given.pop("up_spec")
        # What the up playbook is to put on the nodes next.
        chosen = members.summary("layers", lambda found: layers.choose(spec, found)) if spec else None
        has_mesh = chosen["is_meshed"] if chosen else given["mesh_follows"] or members.summary("mesh", _has_mesh)
        try:
            result = self.work_on_node(node_configure, {**given, "mesh_follows": has_mesh})
        finally:
            self.remove_remote_folder()
        if result.pop("has_new_limits", False) and not self.check_mode:
            self.reset_connection()
        return {**result, "layers": chosen}


def _has_mesh(members: list[Json]) -> bool:
    return any(member["mesh_state"] == "present" for member in members)
