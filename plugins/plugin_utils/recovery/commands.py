"""What each `job_action` does with a job that has a record, or is to get one."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable

from ...module_utils.base.clock import Clock
from ...module_utils.base.errors import FleetError, Kind, invalid
from ...module_utils.base.values import Json
from ...module_utils.model.cluster import Unit, live
from ...module_utils.node.job.store import LIVE_STATES
from ...module_utils.reconciler.view import still_rented
from . import files, playbooks, report, settling
from .cluster import Cluster, nodes_of
from .files import JobFiles
from .lease import Lease, LeaseLostError
from .nodes import Nodes
from .playbooks import Invocation
from .policy import Policy
from .record import OPEN, JobRecord
from .recovery import Findings, Recovery
from .stores import StoreError, open_store
from .watch import Orders, Watch

# Two runs that ask for the lease at the same moment both give way, so one refusal proves nothing.
TRIES_WHEN_DETACHED = 3
LONGEST_LEASE_PAUSE = 5
READ_BYTES = 1 << 20


class Commands:
    def __init__(self, request: Json, clock: Clock, show: Callable[[str], None]) -> None:
        self._clock, self._show = clock, show
        self._id: str | None = request["id"]
        self._is_planning: bool = request["check_mode"]
        self._orders, self._policy = Orders(**request["orders"]), Policy(**request["policy"])
        self._invocation = Invocation(**request["invocation"])
        self._store = open_store(request["records"])
        self._cluster = Cluster(request["cluster"], request["connection"], clock, show)
        self._shown_up_to: dict[int, int] = {}

    def carry_out(self) -> Json:
        """With `job`, the run has its outcome. Without, it goes on to the nodes as for any job."""
        if self._orders.action == "run" and not self._is_planning:
            return self._look_after(self._files(str(self._id)))
        records = self._records()
        if self._orders.action == "cancel":
            return self._cancel([one for one in records if self._id or one.state == OPEN])
        if not records:
            return {}
        return self._plan(records[0]) if self._orders.action == "run" else self._tell(records)

    def _files(self, job_id: str) -> JobFiles:
        return JobFiles(self._store, self._cluster.name, job_id)

    def _records(self) -> list[JobRecord]:
        """Oldest first."""
        records: list[JobRecord] = []
        for job_id in [self._id] if self._id else files.job_ids(self._store, self._cluster.name):
            try:
                records += filter(None, [self._files(job_id).load()])
            except FleetError as error:
                if self._id or self._orders.action == "cancel":
                    raise
                self._show(str(error))
        return sorted(records, key=lambda one: one.created_at)

    def _plan(self, record: JobRecord) -> Json:
        doing = "follow it, and recover it if it is lost" if record.state == OPEN else "report its result"
        self._show(f"Job {record.id} exists. This run would {doing}.")
        return {"job": report.job(record), "error": None}

    def _tell(self, records: list[JobRecord]) -> Json:
        """For status, follow and fetch, which change nothing."""
        action, latest = self._orders.action, records[-1]
        for record in records if action == "status" else ():
            self._show("\n".join(report.lines(record, self._files(record.id).address)))
        units = self._cluster.units_anywhere()
        heads = [node for node in nodes_of([unit for unit in units if unit.is_ready]) if node.rank == 0]
        has_the_job = bool(latest.last and latest.last.has_started and latest.last.nodes[:1] == heads)
        if action == "fetch" and (self._id or has_the_job or not heads) and not self._is_planning:
            settling.copy_output(self._files(latest.id), latest, self._orders.fetch_to)
        # The head knows more than the record, unless the record has the last word.
        if heads and (not self._id or (has_the_job and (latest.state == OPEN or action == "fetch"))):
            return {"recorded": {one.id: report.job(one) for one in records}}
        if action == "follow":
            self._show_new_output(latest)
        job = report.job(latest)
        job["state"] = "lost" if job["state"] == "running" else job["state"]
        hint = " The command that started it goes on from there." * (latest.state == OPEN)
        self._show(f"Job {latest.id}: {job['state'].replace('_', ' ')}. {latest.reason}".rstrip() + hint)
        has_failed = action == "follow" and latest.state != "succeeded"
        error = (latest.reason or f"The job is {job['state']}.") if has_failed else None
        return {"job": job, "error": error, "cluster": self._cluster.describe(units)}

    def _cancel(self, records: list[JobRecord]) -> Json:
        if not records:
            return {}
        running = {record.id for record in records}
        if not self._id:
            nodes = Nodes("", self._find_logins)
            nodes.notice(units := self._cluster.units_anywhere())
            heads = nodes.running_jobs([node.id for node in nodes_of(units) if node.rank == 0])
            running |= {job["id"] for answer in heads.values() for job in answer["running"]}
        if len(running) > 1:
            problem = f"several jobs run or wait on {self._cluster.name}: {', '.join(sorted(running))}"
            raise FleetError(Kind.CONFLICT, problem, "Pick one with job_id.")
        if self._is_planning:
            self._show(
                f"Job {records[0].id}: {'would cancel it' if records[0].state == OPEN else 'nothing to cancel'}."
            )
            return {"job": report.job(records[0]), "error": None}
        job_files = self._files(records[0].id)
        if records[0].state == OPEN:
            job_files.cancel()
        return {**self._look_after(job_files), "changed": records[0].state == OPEN}

    def _look_after(self, job_files: JobFiles) -> Json:
        job_files.load()  # A damaged record is left as it is, with nothing beside it.
        lease, nodes = Lease(job_files, self._clock), Nodes(job_files.id, self._find_logins)
        cut_off_at: float | None = None
        has_held = False
        while True:
            try:
                if left_to_another := self._await_lease(job_files, lease):
                    return self._result(left_to_another, job_files, Findings(), None)
                has_held, cut_off_at = True, None
                watch = self._watch(job_files, lease, nodes)
                findings = Recovery(watch).see_through()
                return self._result(watch.record, job_files, findings, watch)
            except LeaseLostError:
                self._show(f"Job {job_files.id}: this run was out of touch with the record, and reads it again.")
            except StoreError as error:
                cut_off_at = cut_off_at or self._clock.now()
                if not has_held or self._clock.now() - cut_off_at >= self._orders.reconnect_timeout:
                    raise
                self._show(f"Job {job_files.id}: {error.problem}; trying again.")
            finally:
                lease.release()
            self._clock.sleep(LONGEST_LEASE_PAUSE)

    def _await_lease(self, job_files: JobFiles, lease: Lease) -> JobRecord | None:
        """Gives the record instead if this run need not wait for the one that has the lease."""
        tries = 0
        while not lease.take():
            tries += 1
            record = job_files.load()
            if tries == TRIES_WHEN_DETACHED:
                self._show(f"Job {job_files.id}: another run is looking after it, or was until a minute ago.")
            if record and self._orders.action == "cancel":
                if record.state != OPEN:
                    return record
            elif record and self._orders.detach:
                if tries >= TRIES_WHEN_DETACHED and lease.has_live_rival:
                    return record
            elif record:
                self._show_new_output(record)
            self._clock.sleep(random.uniform(0.2, 1) * min(tries, LONGEST_LEASE_PAUSE))
        if self._shown_up_to and (record := job_files.load()):
            self._show_new_output(record)
        return None

    def _show_new_output(self, record: JobRecord) -> None:
        for attempt in record.attempts:
            with (
                contextlib.suppress(FileNotFoundError),
                self._files(record.id).output(attempt.number).open("rb") as file,
            ):
                file.seek(max(self._shown_up_to.get(attempt.number, 0), file.seek(0, 2) - READ_BYTES))
                if text := file.read().decode(errors="replace"):
                    self._show(text.removesuffix("\n"))
                self._shown_up_to[attempt.number] = file.tell()

    def _watch(self, job_files: JobFiles, lease: Lease, nodes: Nodes) -> Watch:
        record = job_files.load()
        if record is None:
            if self._orders.action != "run":
                raise invalid(f"the record in {job_files.address} has been deleted")
            job_files.forget_earlier_job()
            record = JobRecord(
                job_files.id, job_files.cluster, self._clock.now(), old_takedowns=job_files.takedown_notes()
            )
            self._show(
                f"Job {record.id} has its record in {job_files.address}. "
                f"If this run ends, run it again with job_id={record.id}."
            )
        parts = (self._cluster, nodes, self._invocation, self._policy, self._orders, self._clock, self._show)
        return Watch(record, job_files, lease, *parts)

    def _find_logins(self) -> dict[str, Json]:
        variables = {"cluster_name": self._cluster.name}
        with playbooks.start(self._invocation, playbooks.LOGINS, variables, {}, self._show) as run:
            run.has_ended(within=self._orders.reconnect_timeout + 60)
            return run.handover.logins()

    def _result(self, record: JobRecord, job_files: JobFiles, findings: Findings, watch: Watch | None) -> Json:
        job, errors, teardown = report.job(record), findings.errors, findings.teardown or {}
        if record.state == OPEN and findings.job.get("state") in LIVE_STATES:
            job["state"] = findings.job["state"]
        elif record.state == OPEN and errors and record.last and record.last.may_run:
            job["state"] = "unknown"
        has_failed = record.state not in (OPEN, "succeeded") or (record.state != OPEN and record.reason)
        if has_failed and self._orders.action == "run":
            errors = [record.reason, *errors]
        described = self._describe(watch.units if watch and watch.has_looked else None)
        lines = report.lines(record, job_files.address) if record.state != OPEN else []
        lines.append(f"Job {record.id}: {job['state'].replace('_', ' ')}.")
        if described and described["state"] == "absent" and teardown.get("removed"):
            lines.append(f"{record.cluster} is gone.")
        elif described and (record.state != OPEN or errors):
            is_ours = any(
                node["launch_id"] in record.launches and node["rank"] >= record.borrowed for node in described["nodes"]
            )
            lines += [still_rented(record.cluster, described["hourly_cost"], teardown.get("kept"))] * is_ours
        return {
            "changed": bool(watch and watch.has_acted),
            "job": job,
            "error": " ".join(errors) or None,
            "lines": lines,
            "cluster": described,
            "launch_id": record.launches[-1] if record.launches else None,
            "created": list(
                {n.id: None for one in record.attempts for n in one.nodes if n.launch_id in record.launches}
            ),
            "removed": teardown.get("removed", []),
            "kept": teardown.get("kept"),
            "is_released": record.is_released and not record.borrowed,
        }

    def _describe(self, units: list[Unit] | None) -> Json | None:
        """A job's result stands without the cloud."""
        with contextlib.suppress(FleetError):
            return self._cluster.describe(live(self._cluster.units_anywhere() if units is None else units))
        return None
