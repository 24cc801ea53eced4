"""Internal: checks a job before anything is rented, and says what cluster it needs.

Called again with `clusters`, what exists under that name, it gives the options for renting.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.clock import Clock
from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.entry import opt_in, registry
from ...module_utils.reconciler import takedowns
from ...module_utils.spec.request import MAX_COUNT
from ...module_utils.spec.settings import setting
from ...plugin_utils import misspellings
from ...plugin_utils.action import CLOUD_DEFAULTS
from ...plugin_utils.buckets.access import IDENTITY_OPTIONS
from ...plugin_utils.buckets.job_buckets import JobBuckets
from ...plugin_utils.job import needs, resources, work
from ...plugin_utils.job.needs import HARDWARE
from ...plugin_utils.job.step import Step
from ...plugin_utils.recovery import policy
from ...plugin_utils.recovery.files import RECORD
from ...plugin_utils.run.record import Plan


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
        self._options = self.variables("cluster_", {"name", "count", *HARDWARE, *resources.OPTION_OF.values()})
        if "name" not in self._options:
            raise invalid("cluster_name is not set", "Name the cluster that runs the job, or is rented for it.")
        settings, self._name = self.settings, str(self._options["name"]).strip()
        self._clusters: Sequence[Mapping[str, Any]] = self.args.get("clusters", [])
        self._recovery: Json | None = None
        launch = settings.action == "run" and self._check_run()
        if settings.action != "run" and not self.attempt and self._may_have_records():
            self._recovery = {}
        fetches = settings.fetch is not None
        places = self.cluster_options(["infra", "alternatives"], self.result.get("cluster_fallbacks"))
        plan = Plan(
            secrets.token_hex(8),
            self._name,
            settings.action,
            launch,
            settings.down_after,
            fetches,
            self._recovery,
            opt_in.as_switches(places, registry.OPT_IN),
        )
        self.result["plan"] = asdict(plan)

    def _may_have_records(self) -> bool:
        folder = takedowns.jobs_folder() / self._name
        return bool(self.variables("job_", ["records"])) or any(folder.glob(f"{self.settings.id or '*'}/{RECORD}"))

    def _choose_recovery(self, wanted: resources.Resources) -> None:
        settings, chosen = self.settings, policy.parse(self.variables("job_", policy.NAMES), wanted.recovery)
        self._recovery = asdict(chosen) if chosen else None
        if settings.down_after and settings.detach and not (chosen and settings.id):
            problem = "job_down_after cannot go with job_detach: nobody would be there to tear the cluster down"
            by_schedule = "With job_recovery and a job_id, a later run of the same command does it."
            raise invalid(problem, f"Drop one, or let cluster_ttl or node_idle_timeout end the cluster. {by_schedule}")
        if chosen and settings.detach:
            self.show("  nothing watches a detached job: it is recovered when the same command runs again")
        if chosen and chosen.max_total_cost and not settings.down_after:
            self.warn("job_max_total_cost ends the job. Its nodes go on billing, unless job_down_after is set.")

    def _check_run(self) -> bool:
        """Returns whether the run launches its cluster."""
        settings, options = self.settings, self._options
        is_described = settings.down_after and any(name in options for name in HARDWARE)
        launch = bool("task" in self.wanted or is_described) if settings.launch is None else settings.launch
        launch = self.attempt.get("describes_cluster", launch)
        overridden = {*options, *(() if launch else ["infra"])}
        job = work.Job(
            self.wanted,
            self.folders,
            needs.Setting(overridden, self._name, lambda cloud: launch and self._may_use(cloud), self.dormant_clouds),
        )
        wanted, self.dormant_clouds = job.resources(), job.dormant_clouds
        works = [] if self.postponed & {"env", "secrets"} else job.assemble()
        job.errors.raise_any()
        if "clusters" not in self.args and not self.attempt:
            self._choose_recovery(wanted)
            self._check_work(works, rents=launch or self._recovery is not None)
            self._advise(job, wanted, launch)
        elif "clusters" in self.args and works:
            wanted = self._set_up_buckets(works, wanted)
        accelerators = options.get("accelerators") or wanted.candidates[0].get("accelerators")
        is_tpu = "".join(values.items(accelerators)).lower().startswith("tpu")
        count = max(one or 0 for one in job.node_counts(options.get("count"), is_tpu))
        self._ask_for_cluster(wanted, count, has_task=bool(job.tasks))
        if self.attempt:
            self._ask_as_recovery_does()
        return bool(self.attempt.get("launches", launch))

    def _ask_as_recovery_does(self) -> None:
        if not self.attempt["describes_cluster"]:
            self.result.update(cluster_fallbacks={}, node_fallbacks={})
        own, recorded = self.result["cluster_fallbacks"], self.attempt["options"]
        replaced = ["ttl"] * self.attempt["has_expiry"] + list(HARDWARE) * ("instance_type" in recorded)
        kept = {name: value for name, value in own.items() if name not in replaced}
        size = max([own.get("count", 0), recorded.get("count", 0), *(one["count"] for one in self._clusters)])
        self.result["cluster_fallbacks"] = (
            self.attempt["fallbacks"] | kept | recorded | ({"count": size} if recorded else {})
        )

    def _may_use(self, cloud: str) -> bool:
        if self._clusters:
            return any(cluster["cloud"] == cloud for cluster in self._clusters)
        named = [one.lower() for one in values.items(self.connection_options.get("clouds"))]
        if not needs.allows(self._options.get("infra"), cloud) or (named and cloud not in named):
            return False
        (driver,) = registry.connect_all({**self.connection_options, "clouds": [cloud]}, Clock())
        return bool(named or getattr(driver, "has_credentials", True))

    def _set_up_buckets(self, works: Sequence[work.Work], wanted: resources.Resources) -> resources.Resources:
        """Before the launch, so that no GPU waits for an upload."""

        def has_identity(cloud: str) -> bool:
            option = IDENTITY_OPTIONS.get(cloud)
            has_account = not option or self._clusters or setting(self.connection_options, option)
            is_allowed = any(needs.allows(one.get("infra"), cloud) for one in wanted.candidates)
            return bool(cloud not in self.dormant_clouds and has_account and is_allowed and self._may_use(cloud))

        for cloud in JobBuckets(self, has_identity).set_up(works, self._name):
            wanted = needs.only_on(wanted, cloud)
        if not wanted.candidates:
            raise invalid("the buckets need the identities of two clouds", "Name a credential in job_bucket_access.")
        self.result["has_set_up_buckets"] = True
        return wanted

    def _ask_for_cluster(self, wanted: resources.Resources, count: int, has_task: bool) -> None:
        """A job can grow a cluster, and never shrinks one."""
        existing = max((cluster["count"] for cluster in self._clusters), default=1)
        size = max(existing, count)
        if "count" in self._options:
            size = values.whole_number("cluster_count", self._options["count"], 1, MAX_COUNT)
        if count > size:
            raise invalid(f"job_nodes is {count}, but cluster_count is {size}")
        if has_task and not self._clusters:
            wanted = needs.for_new_cluster(wanted, {*self._options, *self.module_defaults(CLOUD_DEFAULTS)})
        # Ansible takes plain strings alone.
        fallbacks = json.loads(json.dumps(wanted.options(size)))
        ports = {"ports": fallbacks["ports"], "keep_ports": True} if "ports" in fallbacks else {}
        fallbacks |= {
            **ports,
            **({"count": size} if size > existing else {}),
            **({"allow_larger": True} if has_task else {}),
        }
        self.result.update(cluster_fallbacks=fallbacks, node_fallbacks={**wanted.idle, **ports})

    def _check_work(self, works: Sequence[work.Work], *, rents: bool) -> None:
        if rents:  # Otherwise nothing is at stake, and the files are listed once, when they are sent.
            self.announce(works, self.shipment(list(dict.fromkeys(mount for one in works for mount in one.mounts))))
        if works and works[-1].service and self.settings.down_after:
            raise invalid(
                "job_down_after cannot go with a service, which never ends", "Let cluster_ttl end the cluster."
            )

    def _advise(self, job: work.Job, wanted: resources.Resources, launch: bool) -> None:
        for warning in wanted.warnings if launch else ():
            self.warn(warning)
        if launch and "idle_action" in wanted.idle:
            self.warn("The task's autostop takes effect only when the reap playbook runs: run that on a schedule.")
        if not launch and any(task.resources or task.volumes for task in job.tasks):
            self.warn(f"With job_launch off, the resources of {job.tasks[0].path.name} are not applied.")
        names_container = any(resources.CONTAINER in str(task.resources) for task in job.tasks)
        if names_container and "image" in self._options and "image" not in self.wanted:
            self.warn("cluster_image replaces the task's image_id, its container too. For both, set job_image as well.")
