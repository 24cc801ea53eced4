"""Internal: waits for a login. Unlike `wait_for_connection` it needs no Python, and stops at lasting errors."""

from __future__ import annotations

import time
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils.errors import printable

# sshd can answer before the first boot has installed the key.
KEY_GRACE_SECONDS = 90
REMINDER_SECONDS = 30


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        name = self._task.args["name"]
        started = reminded = time.monotonic()
        deadline = started + int(self._task.args["timeout"])
        # Ansible calls no sudo for a user who is root already.
        skips_sudo = self._get_remote_user() == "root" and not constants.BECOME_ALLOW_SAME_USER
        become_root = "true" if skips_sudo else "sudo -n true"
        while True:
            try:
                root = self._low_level_execute_command(become_root, sudoable=False)
                return {"changed": False, "has_root": root["rc"] == 0}
            except AnsibleConnectionFailure as error:
                reason, now = str(error), time.monotonic()
            if "Host key verification failed" in reason:
                return _failure(name, "its host key has changed", "If you did not change it, replace the node.")
            next_step = "Check the address and the network."
            if "Permission denied" in reason:
                deadline = min(deadline, now + KEY_GRACE_SECONDS)
                next_step = "Put the key that rented it in the SSH agent, or in cluster_ssh_private_key_file."
            if now >= deadline:
                return _failure(name, printable(reason), next_step)
            if now - reminded >= REMINDER_SECONDS:
                reminded = now
                Display().display(f"  {name}: waiting for SSH ({now - started:.0f}s)")
            time.sleep(min(5, 0.5 + (now - started) / 10))


def _failure(name: str, cause: str, next_step: str) -> dict[str, Any]:
    return {"failed": True, "msg": f"Could not log in to {name}: {cause.rstrip('.')}. {next_step}"}
