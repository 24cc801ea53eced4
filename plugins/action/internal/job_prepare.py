"""Internal: checks the job's variables, finds this host's place in the gang, and sends it the files that it lacks."""

from __future__ import annotations

import tempfile
from typing import Any

from ...module_utils.base.errors import invalid
from ...module_utils.node.job.packing import unpack
from ...plugin_utils import misspellings
from ...plugin_utils.job import resources, sending, work
from ...plugin_utils.job.step import Step
from ...plugin_utils.job.task_file import Task, ValidationErrors


class ActionModule(Step):
    def act(self) -> None:
        names = [str(member["name"]) for member in self.args["members"]]
        rank = names.index(self.host)
        self.result.update(rank=rank, head=names[0], takes_part=True, **({} if rank else {"names": names}))
        self._is_head, self._in_playbook = rank == 0, bool(self.args["in_playbook"])
        self.refuse_misspellings(misspellings.with_prefix("job_"))
        if (self.settings.down_after or self.settings.launch) and not self._in_playbook:
            raise invalid("job_down_after and job_launch belong to the run playbook: the role rents nothing")
        if self.settings.action != "run":
            return
        task, errors = work.read_task(self.wanted, self.folders)
        self._check_task(task, errors)
        count = self._node_count(task, len(names))
        self.result["takes_part"] = rank < count
        if self._is_head:
            self.result["names"] = names[:count]
        if rank < count:
            self._prepare(work.assemble(self.wanted, task, self.folders))

    def _check_task(self, task: Task | None, errors: ValidationErrors) -> None:
        if task and task.resources and not self._in_playbook:
            resources.translate(task.resources, ["infra"], errors)
            if self._is_head:
                self.warn(f"The role runs {task.path.name} on the hosts as they are, without applying its resources.")
        errors.raise_any()

    def _node_count(self, task: Task | None, size: int) -> int:
        is_tpu = str(self.facts.get("accelerator")).lower().startswith("tpu")
        count = work.node_count(self.wanted, task, self.variables("cluster_", ["count"]).get("count"), is_tpu) or size
        if count > size:
            raise invalid(f"the job needs {count} nodes, and the cluster has {size}", "Grow it, or lower job_nodes.")
        if count < size and self._is_head:
            self.show(f"  {self.host}: the job takes {count} of the {size} nodes; job_nodes changes that")
        return count

    def _prepare(self, job: work.Work) -> None:
        shipment = self.shipment(job)
        request = {
            "id": self.settings.id,
            "mounts": shipment.listing(),
            "address": self.settings.address,
            "private_ip": self.facts.get("private_ip"),
            "public_ip": self.facts.get("public_ip"),
            "gpus": self.facts.get("accelerator_count"),
        }
        found = self.call("job_prepare", request)
        self.result.update({key: found[key] for key in ("address", "interface", "gpus", "changes")})
        if self._is_head and (others := [one for one in found["running"] if one != self.settings.id]):
            self.warn(f"Still running on {self.host}: {', '.join(others)}. The new job shares its GPUs and files.")
        if "doubtful" in found:
            self._send(shipment, unpack(found["doubtful"]), request)

    def _send(self, shipment: sending.Shipment, doubtful: dict[str, str | None], request: dict[str, Any]) -> None:
        changed, unchanged = shipment.sort_out(doubtful)
        request = {**request, "unchanged": unchanged, "archive": None}
        if changed:
            self.result["changed"] = True
            amount = sending.describe(len(changed), sum(path.stat().st_size for path in changed.values()))
            self.show(f"  {self.host}: {'would send' if self.check_mode else 'sending'} {amount}")
        if self.check_mode:
            return
        if not changed:
            self.call("job_prepare", request)
            return
        with tempfile.NamedTemporaryFile(suffix=".tar.gz") as archive, self.remote_folder() as folder:
            sending.write_archive(archive.name, changed)
            remote = self.put_file(archive.name, folder, "files.tar.gz")
            self.call("job_prepare", {**request, "archive": remote})
