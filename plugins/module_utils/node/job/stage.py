"""One rank's part in one task of a job: what is done before and after its two scripts."""

from __future__ import annotations

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from ...base.values import Json
from ..buckets import attach, mounts
from ..shared_folder import shared_folder
from ..system.machine import NodeError
from ..system.mount_table import mounted
from . import container, container_options, parking, peer_ssh, readiness, tools
from .container import Container
from .downloads import tools_folder
from .launcher import Shell
from .receiving import on_node
from .store import Job, jobs

# After setup too, writes are uploaded, so that what one rank has put in a bucket is there when the others run.
PHASES = ("prepare", "setup", "sync", "run", "finish")


class Stage:
    def __init__(self, job: Job, plan: Json, number: int) -> None:
        self._job = job
        self._plan = plan
        self._wanted: Json = plan["stages"][number]
        self._suffix = f"-{number + 1}" if number else ""
        self.title: str = self._wanted["title"]
        self.takes_part: bool = plan["rank"] < self._wanted["nodes"]
        self.workdir = on_node(self._wanted["workdir"])
        self.service: Json | None = self._wanted["service"] if plan["rank"] == 0 else None
        self.mounts = [one for one in self._wanted["buckets"] if one["mode"] != "COPY" and not one["read_only"]]
        self._has_container = bool(self._wanted["container"])

    @property
    def needs_preparing(self) -> bool:
        wanted = (self._wanted[key] for key in ("container", "buckets", "tools"))
        is_parked = self._job.parked_files.exists()
        return any(wanted) or bool(is_parked or self.service or self._plan["ssh_key"] or shared_folder.read_record())

    @property
    def needs_finishing(self) -> bool:
        return self._has_container or bool(self.mounts)

    def prepare(self) -> None:
        wanted, job = self._wanted, self._job
        if self.service:
            readiness.refuse_taken_port(self.service)
        shared = shared_folder.await_mounted()
        is_alone = not any(other.is_at_work() for other in jobs(self._plan["node"]) if other.id != job.id)
        parking.unpark(job, may_delete=is_alone)
        if wanted["buckets"]:
            attach.attach(wanted["buckets"], self._plan["rclone_url"], is_alone)
        if self._has_container:
            copied = [one["destination"] for one in wanted["buckets"] if one["mode"] == "COPY"]
            attached = [one["destination"] for one in wanted["buckets"] if one["mode"] != "COPY"]
            sent = [wanted["workdir"], *wanted["sent"], *copied]
            own = [job.folder.parent, tools_folder()]
            container.start(job, wanted["container"], sent, [*attached, *self._plan["volumes"], *shared], own)
        if self._plan["ssh_key"]:
            peer_ssh.admit(job, self._plan["ssh_key"], self._container())
        tools.provide(wanted["tools"], self._shell().startup, self._run_to_its_end)

    def script(self, phase: str) -> tuple[Path, str]:
        return self._job.folder / f"{phase}{self._suffix}.sh", self._wanted[phase]

    def start(self, phase: str, output: int) -> subprocess.Popen[bytes]:
        return self._shell().start(*self.script(phase), output, self._job.output_pipe)

    def flush(self) -> None:
        for bucket in self.mounts:
            cache = mounts.cache_of(bucket)
            if cache.log.exists():
                cache.flush(bucket["address"], self._plan["upload_timeout"])

    def finish(self) -> None:
        if running := self._container():
            running.release()
        self.flush()
        # A script that ignores a failed write must not pass for one whose checkpoints are safe.
        for bucket in self.mounts:
            if not mounts.cache_of(bucket).pid() or os.path.realpath(on_node(bucket["destination"])) not in mounted():
                raise NodeError(f"the mount of {bucket['address']} ended while the job ran")

    def stop_container(self) -> None:
        if running := self._container():
            running.stop(self._plan["stop_grace"])

    def _container(self) -> Container | None:
        return Container.of(self._job) if self._has_container else None

    def _shell(self) -> Shell:
        wanted, running = self._wanted, self._container()
        return Shell(
            container_options.inside(wanted["workdir"], running.home) if running else str(self.workdir),
            {**self._plan["variables"], **wanted["variables"], **wanted["secrets"]},
            self._plan["is_task"],
            self._job.marker,
            self._job.folder / f"tools{self._suffix}.sh",
            peer_ssh.programs(self._job),
            running,
        )

    def _run_to_its_end(self, code: str) -> int:
        shell = self._shell()
        # Installers have no use for secrets.
        plain = replace(shell, variables=self._wanted["variables"])
        return plain.start(self._job.folder / "probe.sh", code, 1, self._job.output_pipe).wait()
