"""Internal: starts this host's rank. The head's result tells the workers how to join it."""

from __future__ import annotations

import ipaddress
import secrets
import time
from dataclasses import asdict
from typing import Any

from ...module_utils.base.values import Json
from ...modules.internal import job_start
from ...plugin_utils.buckets.job_buckets import JobBuckets
from ...plugin_utils.job import environment, needs, settings, work
from ...plugin_utils.job.step import Step
from ...plugin_utils.recovery.handover import Handover

# Ansible starts the workers a few at a time.
JOIN_SECONDS, JOIN_SECONDS_A_NODE = 120, 10
_SETTINGS = ("time_limit", "stop_grace", "upload_timeout", "torchrun_variables", "rclone_url", "queue")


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
            "id": self.settings.id or settings.new_id(),
            "addresses": [node["address"] for node in nodes],
            "master_port": self.settings.master_port,
            "token": secrets.token_hex(16),
        }
        # Known before the call, so that a job whose start got no answer can still be cancelled.
        self.result["id"] = gang["id"]
        names = list(self._node["names"])
        job = self._start({**gang, "names": names, "peers": self._peers(names, nodes)})
        gang.update({key: job[key] for key in ("master_port", "port", "token", "ssh_key") if key in job})
        self.result.update(gang=gang, state=job["state"])

    def _peers(self, names: list[str], nodes: list[Json]) -> list[Json]:
        """Those that the head can log in to. Hosts that share the loopback address cannot be told apart."""
        if not self.settings.ssh or len(nodes) == 1 or ipaddress.ip_address(nodes[0]["address"]).is_loopback:
            return []
        pairs = zip(names, nodes, strict=True)
        return [{"name": name, "address": node["address"], **node["login"]} for name, node in pairs if node["login"]]

    def _start(self, gang: dict[str, Any]) -> dict[str, Any]:
        job = self.read_job(self._node["in_playbook"])
        works, addresses = job.assemble(), list(gang.pop("addresses"))
        self._buckets = JobBuckets(self, lambda cloud: cloud == self.facts.get("cloud"))
        stages = [
            self._stage(one, gang["id"], addresses[:count], self._gpus(job, number))
            for number, (one, count) in enumerate(zip(works, self._node["counts"], strict=True))
        ]
        notes: Json = {"service_port": works[-1].service.port} if works[-1].service else {}
        if any(bucket.mode != "COPY" and not bucket.read_only for one in works for bucket in one.buckets):
            notes["writes_to_buckets"] = True
        plan = {
            **gang,
            **{name: getattr(self.settings, name) for name in _SETTINGS},
            "rank": self._node["rank"],
            "attempt": self.attempt_number,
            "seconds_to_cap": self._seconds_to_cap(),
            "parked": self._node.get("parked"),
            "head_address": addresses[0],
            "title": works[0].title if len(works) == 1 else job.tasks[0].path.name,
            "is_task": bool(job.tasks),
            "stages": stages,
            "notes": notes,
            "volumes": [volume["path"] for volume in self.facts.get("volumes", [])],
            "join_seconds": JOIN_SECONDS + JOIN_SECONDS_A_NODE * len(addresses),
        }
        return dict(self.call(job_start, plan)["job"])

    def _seconds_to_cap(self) -> float | None:
        """The nodes keep a recovered job's caps themselves, since nobody may be watching."""
        ends_at = self.attempt and Handover(self.attempt["folder"]).permit().get("ends_at")
        return max(1.0, ends_at - time.time()) if ends_at else None

    def _gpus(self, job: work.Job, number: int) -> int:
        """Where a task's resources are applied, it gets as many as it asks for, as in SkyPilot."""
        is_applied = job.tasks and self._node["in_playbook"] and self.settings.launch is not False
        if not is_applied or self.variables("cluster_", ["accelerators"]):
            return int(self._node["gpus"])
        return needs.gpus_asked(job.needs[number].resources, self.facts.get("accelerator"), self._node["gpus"])

    def _stage(self, task: work.Work, job_id: str, addresses: list[str], gpus: int) -> Json:
        node = {**self._node, "gpus": gpus, "attempt": self.attempt_number}
        variables = environment.of_rank(job_id, node, addresses, self.facts, torchrun=self.settings.torchrun_variables)
        if gpus < self._node["gpus"]:
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(gpus)))
        password = [task.image.login["password"]] if task.image and task.image.login else []
        return {
            **{name: getattr(task, name) for name in ("title", "setup", "run", "workdir", "tools", "secrets")},
            "nodes": len(addresses),
            "variables": {**variables, **task.env},
            "sent": [mount.destination for mount in task.mounts],
            "container": task.image and asdict(task.image),
            "service": task.service and asdict(task.service),
            "buckets": self._buckets.for_node(task, self.facts.get("cloud")),
            "masked": [*password, *(self._buckets.access.secrets() if task.buckets else [])],
        }
