"""Internal: checks a job before anything is rented, and says what cluster it needs.

Called again with `clusters`, what exists under that name, it gives the options for renting.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.spec.request import MAX_COUNT
from ...plugin_utils import misspellings
from ...plugin_utils.job import resources, work
from ...plugin_utils.job.step import Step
from ...plugin_utils.job.task_file import Task
from ...plugin_utils.run.record import Plan

HARDWARE = ("accelerators", "instance_type", "cpus", "memory", "alternatives")


class ActionModule(Step, connects=False):
    stand_ins: Mapping[str, str | None] = {"command": "true", **dict.fromkeys(("setup", "env", "secrets", "address"))}

    def execute(self) -> Json:
        result = super().execute()
        problem = result.pop("problem")
        return {**result, "failed": True, "msg": problem} if problem else result

    def act(self) -> None:
        # The other cluster_ variables are checked if there is a launch. These decide whether there is one.
        deciding = ("name", *HARDWARE) if self.settings.down_after else ("name",)
        self.refuse_misspellings([*misspellings.with_prefix("job_"), *(f"cluster_{name}" for name in deciding)])
        options = self.variables("cluster_", {"name", "count", *HARDWARE, *resources.OPTION_OF.values()})
        if "name" not in options:
            raise invalid("cluster_name is not set", "Name the cluster that runs the job, or is rented for it.")
        settings = self.settings
        launch = settings.action == "run" and self._check_run(options)
        name, fetches = str(options["name"]).strip(), settings.fetch is not None
        plan = Plan(secrets.token_hex(8), name, settings.action, launch, settings.down_after, fetches)
        self.result["plan"] = asdict(plan)

    def _check_run(self, options: Json) -> bool:
        """Returns whether the run launches its cluster."""
        settings = self.settings
        task, errors = work.read_task(self.wanted, self.folders)
        is_described = settings.down_after and any(name in options for name in HARDWARE)
        launch = bool(task or is_described) if settings.launch is None else settings.launch
        overridden = {*options, *(() if launch else ["infra"])}
        wanted = resources.translate(task.resources if task else {}, overridden, errors)
        errors.raise_any()
        accelerators = options.get("accelerators") or wanted.candidates[0].get("accelerators")
        is_tpu = "".join(values.items(accelerators)).lower().startswith("tpu")
        count = work.node_count(self.wanted, task, options.get("count"), is_tpu)
        self._ask_for_cluster(wanted, count, options, self.args.get("clusters", []))
        if "clusters" not in self.args:
            self._check_work(task)
            self._advise(task, wanted, launch)
        return launch

    def _ask_for_cluster(
        self, wanted: resources.Resources, count: int | None, options: Json, clusters: Sequence[Mapping[str, Any]]
    ) -> None:
        """A job can grow a cluster, and never shrinks one."""
        existing = max((cluster["count"] for cluster in clusters), default=1)
        size = max(existing, count or 1)
        if "count" in options:
            size = values.whole_number("cluster_count", options["count"], 1, MAX_COUNT)
        if count and count > size:
            raise invalid(f"job_nodes is {count}, but cluster_count is {size}")
        fallbacks = {**wanted.options(size), **({"count": size} if size > existing else {})}
        ports = {"ports": fallbacks["ports"]} if "ports" in fallbacks else {}
        self.result.update(cluster_fallbacks=fallbacks, node_fallbacks={**wanted.idle, **ports})

    def _check_work(self, task: Task | None) -> None:
        if self.postponed & {"env", "secrets"}:
            return
        job = work.assemble(self.wanted, task, self.folders)
        self.show(*(f"  {line}" for line in self.shipment(job).summary()))
        if job.inherited:
            self.show(f"  the task takes {', '.join(job.inherited)} from this environment")

    def _advise(self, task: Task | None, wanted: resources.Resources, launch: bool) -> None:
        for warning in wanted.warnings:
            self.warn(warning)
        if launch and "idle_action" in wanted.idle:
            self.warn("The task's autostop takes effect only when the reap playbook runs: run that on a schedule.")
        if task and task.resources and not launch:
            self.warn(f"With job_launch off, the resources of {task.path.name} are not applied.")
