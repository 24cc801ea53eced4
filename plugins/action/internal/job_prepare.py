"""Internal: checks the job's variables, finds this host's place in the gang, and sends it the files that it lacks."""

from __future__ import annotations

from typing import Any

from ...module_utils.base.errors import invalid
from ...module_utils.node.job import bundle
from ...module_utils.node.system.packing import unpack
from ...modules.internal import job_prepare
from ...plugin_utils import misspellings
from ...plugin_utils.buckets.job_buckets import JobBuckets
from ...plugin_utils.inventory.members import Members
from ...plugin_utils.job import sending, work
from ...plugin_utils.job.step import Step
from ...plugin_utils.recovery import policy

# From this size on, a login costs less than compression does.
BULK_BYTES = 16 << 20


class ActionModule(Step):
    def act(self) -> None:
        names = self.args.get("names") or Members(self, **self.args["members"]).names()
        rank = names.index(self.host)
        self.result.update(rank=rank, head=names[0], takes_part=True, **({} if rank else {"names": names}))
        self._is_head, self._in_playbook = rank == 0, bool(self.args["in_playbook"])
        self.refuse_misspellings(misspellings.with_prefix("job_"))
        if not self._in_playbook:
            self._refuse_renting()
        if self.settings.action != "run":
            return
        job = self.read_job(self._in_playbook)
        works = job.assemble()
        if self._is_head and not self._in_playbook and any(task.resources or task.volumes for task in job.tasks):
            self.warn(
                f"The role runs {job.tasks[0].path.name} on the hosts as they are, without applying its resources."
            )
        counts = self._node_counts(job, len(names))
        self.result.update(takes_part=rank < max(counts), counts=counts, in_playbook=self._in_playbook)
        if self._is_head:
            self.result["names"] = names[: max(counts)]
        if rank < max(counts):
            self._prepare(works)

    def _refuse_renting(self) -> None:
        if self.settings.down_after or self.settings.launch:
            raise invalid("job_down_after and job_launch belong to the run playbook: the role rents nothing")
        if policy.parse(self.variables("job_", policy.NAMES), None):
            raise invalid("job_recovery belongs to the run playbook: the role rents nothing")

    def _node_counts(self, job: work.Job, size: int) -> list[int]:
        is_tpu = str(self.facts.get("accelerator")).lower().startswith("tpu")
        counts = [one or size for one in job.node_counts(self.variables("cluster_", ["count"]).get("count"), is_tpu)]
        if (count := max(counts)) > size:
            raise invalid(f"the job needs {count} nodes, and the cluster has {size}", "Grow it, or lower job_nodes.")
        if count < size and self._is_head:
            self.show(f"  {self.host}: the job takes {count} of the {size} nodes; job_nodes changes that")
        return counts

    def _prepare(self, works: list[work.Work]) -> None:
        shipment = self.shipment(list(dict.fromkeys(mount for one in works for mount in one.mounts)))
        if self._is_head and self.args["announces"]:
            self.announce(works, shipment)
        elif self._is_head and not self._in_playbook:
            self.name_outward_links(shipment)
        request = {
            "id": self.settings.id,
            "attempt": self.attempt_number,
            "queue": self.settings.queue,
            "mounts": shipment.packed,
            "address": self.settings.address,
            "private_ip": self.facts.get("private_ip"),
            "public_ip": self.facts.get("public_ip"),
            "gpus": self.facts.get("accelerator_count"),
        }
        found = self.call(job_prepare, request)
        self.result.update(
            {key: found[key] for key in ("address", "interface", "gpus", "login", "open_ports", "changes")}
        )
        if self._is_head and not found["is_repeat"] and not self.args["has_set_up_buckets"]:
            buckets = JobBuckets(self, lambda cloud: cloud == self.facts.get("cloud"))
            buckets.set_up(works, str(self.facts["cluster"]) if "id" in self.facts else "")
        others = [one for one in found["running"] if one != self.settings.id]
        if self._is_head and others and not self.settings.queue:
            self.warn(f"Still running on {self.host}: {', '.join(others)}. The new job shares its GPUs and files.")
        if "doubtful" in found:
            self._send(shipment, unpack(found["doubtful"]), {**request, "parks": "parks" in found})

    def _send(self, shipment: sending.Shipment, doubtful: dict[str, str | None], request: dict[str, Any]) -> None:
        changed, unchanged = shipment.sort_out(doubtful)
        size = shipment.size_of(changed)
        if changed:
            self.result["changed"] = True
            amount = sending.describe(len(changed), size)
            self.show(f"  {self.host}: {'would send' if self.check_mode else 'sending'} {amount}")
        if self.check_mode:
            return
        request |= {"unchanged": unchanged} | ({} if request["parks"] else {"mounts": shipment.packed_part(doubtful)})
        with self.keepalive(f"still sending to {self.host}"):
            found = self.send_files(job_prepare, request, bundle.of_files(changed.items()), is_bulk=size >= BULK_BYTES)
        self.result["parked"] = found.get("parked")
