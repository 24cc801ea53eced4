"""Internal: refuses bad variables of the node role on the controller, and says whether any of them needs root."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleUndefinedVariable

from ...module_utils.base.errors import invalid
from ...module_utils.node import spec
from ...module_utils.spec import ssh_keys
from ...plugin_utils.action import Action
from ...plugin_utils.inventory.login_key import public_half
from ...plugin_utils.keys.wanted import Wanted


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        wanted = spec.parse(self.args["spec"])
        self._check_keys()
        limits_access = bool(wanted.rules.get("ssh_cidrs") or wanted.rules.get("allowed_cidrs"))
        return {
            "idle": wanted.idle,
            "needs_root": limits_access or bool(wanted.idle.get("timeout") or wanted.volumes),
        }

    def _check_keys(self) -> None:
        try:
            revoked = Wanted.read(self).revoked
        except AnsibleUndefinedVariable:
            return  # They depend on a node's own variables.
        if not revoked:
            return
        given = self.cluster_options(["ssh_public_keys", "ssh_private_key_file"])
        named = given.get("ssh_public_keys") or public_half(given.get("ssh_private_key_file"))
        keys = ssh_keys.load(named) if named else [ssh_keys.find_default()]
        if all(key.fingerprint in revoked for key in keys):
            problem = f"node_revoked_keys names {keys[0].fingerprint}, the key that this run gives to new nodes"
            raise invalid(problem, "Name another key of yours in cluster_ssh_private_key_file, or ask a colleague.")
