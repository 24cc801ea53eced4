"""Internal: hands a job that has a record, or is to get one, to its recovery, and shows what that says."""

from __future__ import annotations

import json
import os
import re
import subprocess
from dataclasses import asdict

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, Kind
from ...module_utils.base.values import Json
from ...plugin_utils import compat, misspellings, own_process
from ...plugin_utils.job import settings
from ...plugin_utils.job.step import Step
from ...plugin_utils.recovery import location, main
from ...plugin_utils.recovery.playbooks import Invocation, as_variable
from ...plugin_utils.recovery.watch import Orders

# What Ansible and our own playbooks have set on the controller.
_NOT_THE_USERS = re.compile(r"ansible_|discovered_|_(run|cluster|up|job|node|reap|health|gpufleet)(_|$)")
_QUIET = ("LOCALHOST_WARNING", "INVENTORY_UNPARSED_WARNING", "FORCE_COLOR", "SHOW_CUSTOM_STATS")
_NEVER_ASK = ("ASK_VAULT_PASS", "ASK_PASS", "BECOME_ASK_PASS")


class ActionModule(Step, connects=False):
    def execute(self) -> Json:
        result = super().execute()
        problem = result.pop("problem")
        return {**result, "failed": True, "msg": problem} if problem else result

    def act(self) -> None:
        plan, wanted = self.args["plan"], self.settings
        given = self.variables("job_", ["records", "bucket_access"])
        request = {
            "cluster": values.cluster_name(plan["cluster_name"]),
            "id": wanted.id or (settings.new_id() if wanted.action == "run" else None),
            "check_mode": self.check_mode,
            "records": location.locate(given.get("records"), given.get("bucket_access")),
            "policy": plan["recovery"],
            "orders": asdict(self._orders(plan["launch"])),
            "connection": plan["switches"] | self.connection_options,
            "invocation": asdict(self._invocation()),
        }
        command = own_process.command(main.__name__)
        with (
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="ascii") as process,
            self.keepalive("still following the job"),
        ):
            if process.stdin and process.stdout:
                with process.stdin:
                    json.dump(request, process.stdin, default=str)
                for message in map(json.loads, process.stdout):
                    if "result" in message:
                        self.result.update(message["result"])
                        return
                    self.show(*message["show"].split("\n"))
        raise FleetError(Kind.UNAVAILABLE, "the job's recovery was killed", "Run the same command again to go on.")

    def _orders(self, launches: bool) -> Orders:
        wanted, wait = self.settings, self.cluster_options(["wait_for_capacity"]).get("wait_for_capacity")
        return Orders(
            wanted.action,
            launches,
            wanted.detach,
            wanted.down_after,
            None if wanted.fetch_at_end is None or wanted.action == "cancel" else list(wanted.fetch_at_end),
            str(wanted.fetch_to),
            wanted.stop_grace,
            wanted.reconnect_timeout,
            None if wait is None else values.duration_or_off("cluster_wait_for_capacity", wait),
        )

    def _invocation(self) -> Invocation:
        of_play, facts, extra = self.variables_beside_inventory()
        facts = {
            name: one for name, one in facts.items() if not (_NOT_THE_USERS.match(name) or name in misspellings.RESULTS)
        }
        flags = compat.connection_flags()
        environment = {
            **{f"ANSIBLE_{name}": "false" for name in (*_QUIET, *_NEVER_ASK)},
            "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(own_process.COLLECTIONS), *compat.collection_paths()]),
            "ANSIBLE_STDOUT_CALLBACK": "default" if "-v" in flags else "gpufleet.cloud.attempt",
            "ANSIBLE_CALLBACKS_ENABLED": "gpufleet.cloud.attempt",
            # Merely loading ansible-runner's would put its event markers into the output.
            "ANSIBLE_CALLBACK_PLUGINS": os.devnull,
            "PYTHONUNBUFFERED": "1",
        }
        compat.run_folder().mkdir(parents=True, exist_ok=True)
        variables = as_variable(of_play | facts | extra, compat.is_template)
        return Invocation(flags, environment, str(compat.run_folder()), variables, self.vault_passwords)
