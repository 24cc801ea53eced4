"""Internal: keeps a cluster's ssh config as `cluster_ssh_config` asks. With no hosts it removes the entries."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ...module_utils.base import awx_job, values
from ...plugin_utils.action import Action
from ...plugin_utils.inventory import ssh_config


class ActionModule(Action, connects=False):
    def execute(self) -> dict[str, Any]:
        setting = self.cluster_options(["ssh_config"]).get("ssh_config")
        cluster, hosts = self.args["cluster"], self.args["hosts"]
        entries, label = ssh_config.host_entries(hosts), f"cluster {cluster}"
        own_file, named_file = ssh_config.own_folder() / f"{cluster}.conf", ssh_config.named_file(setting)
        is_asked_for = values.as_boolean(setting)
        try:
            # A file that an earlier run wrote is kept true, since addresses change.
            is_kept = own_file.exists() if is_asked_for is None else is_asked_for
            blocks: list[tuple[Path, str, str]] = [(own_file, label, entries if is_kept else "")]
            if named_file:
                blocks.append((named_file, label, entries))
            if is_asked_for and entries:
                blocks.append((ssh_config.users_file(), "include", ssh_config.include_line()))
            changes = [ssh_config.put_block(*block, check_mode=self.check_mode) for block in blocks]
            has_login = bool(entries) and is_asked_for is not False and not awx_job.is_running()
            self._keep_login(label, entries if has_login else "")
        except OSError as error:
            # The cluster is rented by now, and is of use without this.
            Display().warning(f"Could not write the ssh config: {error}")
            return {"login": None, "notes": []}
        flags = ["-F", str(named_file)] if named_file and named_file != ssh_config.users_file() else []
        is_usable = hosts and (is_kept or named_file)
        notes = [f"By name:    {shlex.join(['ssh', *flags, hosts[0]['name']])}"] if is_usable else []
        login = f"ssh -F {ssh_config.LOGIN_FILE}" if has_login else None
        return {"changed": any(changes), "login": login, "notes": notes}

    def _keep_login(self, label: str, entries: str) -> None:
        """Like the known hosts, it counts as no change: `up` from a fresh home must still report none."""
        put = partial(ssh_config.put_block, ssh_config.login_file(), check_mode=self.check_mode)
        if entries:
            put("usual files", ssh_config.usual_files())
        put(label, entries)
