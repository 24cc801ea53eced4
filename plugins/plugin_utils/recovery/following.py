"""Following one attempt: its output is shown and kept, until it ends or loses a node."""

from __future__ import annotations

from ...module_utils.base.errors import FleetError, Kind
from ...module_utils.base.values import Json
from ...module_utils.node.job.store import LIVE_STATES
from . import decisions
from .record import OPEN, Attempt
from .watch import Watch

NOTICE_SECONDS = 10
PUSH_SECONDS = 300
SHORTEST_RETRY, LONGEST_RETRY = 1, 10
# Of output that is left when a run attaches to a job, or when the job has lost a node.
MAX_CATCH_UP_READS = 8


class Follow:
    def __init__(self, watch: Watch, attempt: Attempt) -> None:
        self._watch, self._attempt = watch, attempt
        self._silent_since: float | None = None
        self._pushed_at = watch.clock.now()
        self.job: Json = {}  # The head's record.

    def carry_out(self) -> None:
        """Returns with the attempt still open if the run is detached, or the job is a service that is ready."""
        watch, attempt = self._watch, self._attempt
        reads = 0
        while attempt.state == OPEN:
            if cause := watch.patrol(now=self._silent_since is not None):
                self._end("lost", cause)
                return
            news = self.read(wait=0 if watch.orders.detach or not self.job else watch.seconds_to_next_look)
            reads += 1
            if news is None:
                self._miss_head()
            elif news["job"] is None:
                self._end("lost", f"{attempt.nodes[0].name} has no trace of the job.")
            elif not news.get("output", {}).get("is_last", True) and not (
                watch.orders.detach and reads > MAX_CATCH_UP_READS
            ):
                continue
            elif self.job["state"] not in LIVE_STATES:
                self._conclude(self.job)
            elif watch.orders.detach or "ready_at" in self.job:
                return

    def read(self, wait: float = 0) -> Json | None:
        watch, attempt, path = self._watch, self._attempt, self._watch.output()
        offset = (path.stat().st_size if path.exists() else 0) + attempt.bytes_left_out
        news = watch.nodes.news(attempt.nodes[0].id, attempt.number, offset, wait)
        if news is None:
            return None
        self._silent_since = None
        if news["job"]:
            self._note(news["job"])
        if output := news.get("output"):
            self._keep(output)
        if watch.clock.now() >= self._pushed_at + PUSH_SECONDS:
            self._pushed_at = watch.clock.now()
            watch.files.push_output(attempt.number)
        return news

    def read_the_rest(self) -> None:
        for __ in range(MAX_CATCH_UP_READS):
            if (self.read() or {}).get("output", {}).get("is_last", True):
                return

    def _note(self, job: Json) -> None:
        watch, attempt = self._watch, self._attempt
        if job.get("attempt", 1) > attempt.number:
            problem = (
                f"the nodes have attempt {job['attempt']} of the job, and the record in {watch.files.address} has not"
            )
            raise FleetError(Kind.CONFLICT, problem, "Give every run of this job the same job_records.")
        self.job = job
        if len(job["names"]) < len(attempt.nodes):
            del attempt.nodes[len(job["names"]) :]
            watch.save()

    def _keep(self, output: Json) -> None:
        watch, left_out = self._watch, output["bytes_left_out"]
        gap = f"({left_out:,} bytes not shown; job_action=fetch gets the whole log)\n" if left_out else ""
        if not (text := gap + output["text"]):
            return
        watch.lease.confirm()
        with watch.output().open("ab") as file:
            file.write(text.encode())
        if left_out:
            self._attempt.bytes_left_out += left_out - len(gap)
            watch.save()
        if not watch.orders.detach:
            watch.show(text.removesuffix("\n"))

    def _miss_head(self) -> None:
        """Only the cloud or a worker can say that the head is lost. Our own silence may be our own network's."""
        watch, attempt = self._watch, self._attempt
        head, *workers = attempt.nodes
        if cause := watch.patrol(now=True):
            self._end("lost", cause)
            return
        if self._silent_since is None:
            self._silent_since = watch.clock.now()
            watch.show(f"  {head.name}: no contact; trying again for {watch.orders.reconnect_timeout:g}s")
        reports = watch.nodes.reports([one.id for one in workers[:3]], attempt.number).values()
        if ended := [one["job"] for one in reports if one["job"] and one["job"]["state"] not in LIVE_STATES]:
            self._conclude(ended[0])
            return
        silence = watch.clock.now() - self._silent_since
        if silence >= watch.orders.reconnect_timeout:
            raise watch.unknown(f"lost contact with {head.name}. The job may still be running")
        watch.clock.sleep(min(LONGEST_RETRY, SHORTEST_RETRY + silence / 5))

    def _conclude(self, job: Json) -> None:
        attempt, (state, cause) = self._attempt, decisions.end_of_attempt(job)
        # A rank that loses its peer usually fails before anything else shows that.
        loss = (
            self._watch.await_loss(NOTICE_SECONDS if state == "failed" else 0) if state in ("failed", "lost") else None
        )
        if state == "failed" and not loss:
            attempt.rc, attempt.failed_node = job["failed_rc"], attempt.nodes[job["failed_rank"]].name
        self._end("lost" if loss else state, loss or cause)

    def _end(self, state: str, cause: str) -> None:
        self._attempt.end(state, cause, self._watch.clock.now())
        self._watch.save()
