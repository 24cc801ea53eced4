"""Internal: starts this host's rank. The head's result tells the workers how to join it."""

from __future__ import annotations

import secrets
import time
from typing import Any

from ...plugin_utils.job import environment, work
from ...plugin_utils.job.step import Step

# Ansible starts the workers a few at a time.
JOIN_SECONDS, JOIN_SECONDS_A_NODE = 120, 10


class ActionModule(Step):
    def act(self) -> None:
        self._node = self.args["node"]
        if self._node["rank"] == 0:
            self._start_head()
        elif self._node["takes_part"]:
            head = self.args["head"]
            if head.get("state") == "starting" or (head.get("state") == "planned" and self.check_mode):
                self._start(dict(head["gang"]))

    def _start_head(self) -> None:
        nodes = [self.args["gang"][name]["node"] for name in self._node["names"]]
        if any(node["problem"] for node in nodes) or self.settings.action != "run":
            return
        gang = {
            "id": self.settings.id or f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}",
            "addresses": [node["address"] for node in nodes],
            "master_port": self.settings.master_port,
            "token": secrets.token_hex(16),
        }
        # Known before the call, so that a job whose start got no answer can still be cancelled.
        self.result["id"] = gang["id"]
        job = self._start({**gang, "names": list(self._node["names"])})
        gang.update({key: job[key] for key in ("master_port", "port", "token") if key in job})
        self.result.update(gang=gang, state=job["state"])

    def _start(self, gang: dict[str, Any]) -> dict[str, Any]:
        task, __ = work.read_task(self.wanted, self.folders)
        job = work.assemble(self.wanted, task, self.folders)
        addresses = list(gang.pop("addresses"))
        plan = {
            **gang,
            "rank": self._node["rank"],
            "head_address": addresses[0],
            "title": job.title,
            "is_task": task is not None,
            "setup": job.setup,
            "run": job.run,
            "workdir": job.workdir,
            "variables": {**environment.of_rank(gang["id"], self._node, addresses, self.facts), **job.env},
            "secrets": job.secrets,
            "time_limit": self.settings.time_limit,
            "stop_grace": self.settings.stop_grace,
            "join_seconds": JOIN_SECONDS + JOIN_SECONDS_A_NODE * len(addresses),
        }
        return dict(self.call("job_start", plan)["job"])
