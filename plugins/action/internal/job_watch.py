"""Internal: on a cluster's head, picks the job, shows its output as it comes, and returns how it stands."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence

from ansible.errors import AnsibleError

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.node.job.store import LIVE_STATES
from ...modules.internal import job_watch
from ...plugin_utils.inventory.ssh_command import ssh_command
from ...plugin_utils.job import services
from ...plugin_utils.job.step import NodeTroubleError, Step
from ...plugin_utils.reports.formatting import table

# Bytes of earlier output to show, on attaching to a job and while following it.
BACKLOG_ON_ATTACHING, BACKLOG = 1 << 17, 1 << 22
PAUSE_SECONDS, RETRY_SECONDS = 0.5, 5


class ActionModule(Step):
    def execute(self) -> Json:
        result = super().execute()
        # Whatever ended the watch, the job's last known state is stale.
        if result["problem"] and result.get("id") and result.get("state") in (None, *LIVE_STATES):
            result["state"] = "unknown"
        return result

    def act(self) -> None:
        head, gang = self.args["head"], self.args["gang"]
        self.result["id"] = head.get("id")
        problems = [results[step].get("problem") for step in ("node", "start") for results in gang.values()]
        if causes := list(dict.fromkeys(filter(None, [*problems, head["problem"]]))):
            self._call_off(head.get("id"), causes)
            return
        with self.keepalive("still following the job"):
            if self.settings.action == "run":
                self._follow(head["id"], head["state"], is_new=head["changed"], size=len(gang))
            else:
                self._attach()

    def _call_off(self, job_id: str | None, causes: Sequence[str]) -> None:
        more = f" And {len(causes) - 3} more." if len(causes) > 3 else ""
        problem = f"The job did not start. {' '.join(causes[:3])}{more}"
        self.result.update(id=job_id, state="not_started", problem=problem)
        if job_id and self.settings.action == "run":
            try:
                self.call(job_watch, {"id": job_id, "cancel": problem, "while": LIVE_STATES, "offset": None})
            except (AnsibleError, NodeTroubleError):
                self.warn(f"Could not call the job {job_id} off. A gang that is not whole gives up by itself.")

    def _follow(self, job_id: str, state: str, is_new: bool, size: int) -> None:
        self.result.update(id=job_id, state=state)
        nodes = f"{size} node{'s' * (size != 1)}"
        if state == "planned":
            self.show(f"  {self.host}: would start a job on {nodes}")
            return
        if is_new:
            self.show(f"Job {job_id} starts on {nodes}. It goes on if this run ends; job_action=cancel stops it.")
        else:
            self.show(f"Job {job_id} exists, and is not started again. For a new run, change job_id.")
        if self.settings.detach or self.settings.queue:
            self._watch(["starting"])
            if self._job["state"] == "queued":
                self.show(f"Job {job_id} is queued, and starts by itself when the earlier jobs have ended.")
        if not self.settings.detach:
            self._watch(LIVE_STATES, backlog=BACKLOG if is_new else BACKLOG_ON_ATTACHING, until_ready=True)
        self._show_service()

    def _show_service(self) -> None:
        port = self._job.get("service_port")
        if not port or self._job["state"] not in LIVE_STATES:
            return
        node = self.args["gang"][self.host]["node"]
        opened = node.get("open_ports") or self.variables("_gpufleet_", ["firewall"]).get("firewall", {}).get("ports")
        address = self.facts.get("public_ip") or self.facts.get("private_ip") or self.connection_option("host")
        state = "is ready" if "ready_at" in self._job else "is not ready yet. It will be"
        if address and any(one.first <= port <= one.last for one in values.ports(opened or [])):
            self.result["url"] = f"http://{f'[{address}]' if ':' in address else address}:{port}"
            self.show(f"The service {state} at {self.result['url']}", services.NOT_APPLIED)
        else:
            *ssh, __, host = ssh_command(self)
            self.result["tunnel"] = shlex.join([*ssh, "-N", "-L", f"{port}:127.0.0.1:{port}", host])
            where = f"The service {state} at http://127.0.0.1:{port} through this tunnel, since its port is not open:"
            self.show(where, f"  {self.result['tunnel']}", services.NOT_APPLIED)

    def _attach(self) -> None:
        action, jobs = self.settings.action, self.call(job_watch, {})["jobs"]
        if action == "status":
            columns = ("id", "title", "state", "started_at", "ended_at", "reason")
            rows = [[job.get(column) or None for column in columns] for job in jobs]
            listing = table(("ID", "NAME", "STATE", "STARTED", "ENDED", "REASON"), rows)
            self.show(*([f"Jobs on {self.host}:", *listing] if jobs else [f"No job has run on {self.host}."]))
            self.result["jobs"] = [{column: job.get(column) for column in columns} for job in jobs]
        if (job := self._choose(jobs)) is None:
            return
        self._note(job)
        if action == "follow":
            self._watch(LIVE_STATES, backlog=BACKLOG_ON_ATTACHING)
        elif action == "cancel" and job["state"] not in LIVE_STATES:
            self.show(f"  {self.host}: nothing to cancel")
        elif action == "cancel":
            self.show(f"  {self.host}: {'would cancel' if self.check_mode else 'cancelling'} job {job['id']}")
            self._watch([] if self.check_mode else LIVE_STATES, cancel="")
        elif action == "status":
            self._show_service()

    def _choose(self, jobs: list[Json]) -> Json | None:
        """The one named, else the one that runs, else the latest."""
        action, wanted = self.settings.action, self.settings.id
        running = [job for job in jobs if job["state"] in LIVE_STATES]
        if action != "cancel":
            running = [job for job in running if job["state"] != "queued"] or running
        candidates = [job for job in jobs if job["id"] == wanted] if wanted else running or jobs
        if len(running) > 1 and not wanted and action != "status":
            ids = ", ".join(job["id"] for job in running)
            raise FleetError(Kind.CONFLICT, f"several jobs run or wait on {self.host}: {ids}", "Pick one with job_id.")
        if not candidates and (wanted or action in ("follow", "fetch")):
            raise invalid(f"{self.host} has no job {wanted or 'yet'}", "job_action=status lists the jobs.")
        return candidates[-1] if candidates else None

    def _watch(
        self, states: Sequence[str], backlog: int | None = None, cancel: str | None = None, until_ready: bool = False
    ) -> None:
        """For as long as the job is in one of the states. Output is shown if `backlog` is given."""
        offset = 0 if backlog else None
        while True:
            request = {"id": self.result["id"], "while": states, "cancel": cancel, "until_ready": until_ready}
            news = self._call_with_retry({**request, "offset": offset, "max_backlog": backlog})
            self._note(news["job"])
            if backlog:
                gap = [f"({news['bytes_left_out']:,} bytes not shown; job_action=fetch gets the whole log)"]
                self.show(*(gap if news["bytes_left_out"] else []), *news["text"].split("\n")[:-1])
                offset, backlog = news["offset"], BACKLOG
            if until_ready and "ready_at" in news["job"] and news["job"]["state"] in states:
                return
            if news.get("is_last", True):
                if news["job"]["state"] not in states:
                    return
                time.sleep(PAUSE_SECONDS)

    def _call_with_retry(self, request: Json) -> Json:
        waited = 0.0
        while True:
            began = time.monotonic()
            try:
                return self.call(job_watch, request)
            except (AnsibleError, NodeTroubleError) as error:
                if waited >= self.settings.reconnect_timeout:
                    raise NodeTroubleError(
                        f"Lost contact with {self.host}: {printable(error).rstrip('.')}. "
                        f"The job {request['id']} may still be running: try job_action=follow."
                    ) from None
                if not waited:
                    self.show(f"  {self.host}: no contact; trying again for {self.settings.reconnect_timeout:g}s")
            time.sleep(min(RETRY_SECONDS, self.settings.reconnect_timeout))
            waited += time.monotonic() - began

    def _note(self, job: Json) -> None:
        self._job = job
        self.result["writes_to_buckets"] = bool(job.get("writes_to_buckets"))
        self.result.update({key: job.get(key) for key in ("id", "state", "reason", "failed_rc", "last_lines")})
        self.result["failed_node"] = None if job.get("failed_rank") is None else job["names"][job["failed_rank"]]
