"""Seeing a job through: attempt after attempt, from whatever point its record shows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...module_utils.base.errors import FleetError, Kind
from ...module_utils.base.values import Json
from . import decisions, settling
from .decisions import End
from .following import NOTICE_SECONDS, Follow
from .record import OPEN, Attempt
from .starting import Start
from .stopping import Stop
from .stores import StoreError
from .watch import JobOver, Watch


@dataclass
class Findings:
    """What this run knows beyond the record."""

    job: Json = field(default_factory=dict)  # The head's record of the last attempt.
    errors: list[str] = field(default_factory=list)
    teardown: Json | None = None


class Recovery:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._record = watch, watch.record
        self._findings = Findings()
        self._stop: Stop | None = None
        self._has_tried = False

    def see_through(self) -> Findings:
        watch, record = self._watch, self._record
        with self._noting_errors():
            try:
                while record.state == OPEN and self._take_step():
                    pass
            except JobOver as over:
                self._finish(over.end)
        if record.last:
            watch.files.push_output(record.last.number)
        if record.state == OPEN:
            watch.save()
        with self._noting_errors():
            self._settle()
        return self._findings

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """But not the store's: without the record, nothing more may be done."""
        try:
            yield
        except StoreError:
            raise
        except FleetError as error:
            self._findings.errors.append(str(error))

    def _take_step(self) -> bool:
        """False if the job runs, and this run is not to wait for it."""
        watch, attempt = self._watch, self._record.last
        if watch.orders.action == "cancel":
            watch.refuse_to_go_on()
        if attempt is None:
            self._begin()
        elif attempt.state != OPEN:
            self._go_on_from(attempt)
        elif not attempt.has_started:
            self._has_tried = True
            Start(watch, attempt).carry_out()
        else:
            follow = Follow(watch, attempt)
            follow.carry_out()
            self._findings.job = follow.job
            return attempt.state != OPEN
        return True

    def _begin(self) -> None:
        self._record.attempts.append(Attempt(len(self._record.attempts) + 1, self._watch.clock.now()))
        self._findings.job, self._stop = {}, None

    def _go_on_from(self, attempt: Attempt) -> None:
        watch, record = self._watch, self._record
        if attempt.state != "succeeded":
            watch.say(f"attempt {attempt.number} has ended. {attempt.cause}")
        if not watch.has_looked:
            watch.try_look()
        stop = self._stop_ranks(attempt)
        if attempt.state == "succeeded" and not attempt.has_lost_results:
            self._fetch_results(attempt)
        if end := decisions.end_after(attempt, record, watch.policy):
            raise JobOver(end)
        watch.files.push_output(attempt.number)
        stop.make_sure()
        attempt.may_run = False
        watch.save()
        # What keeps a job from starting is seldom cured by trying at once, unless the job has run before.
        may_pass = (
            len(record.attempts) > 1 and record.attempts[-2].has_started and record.attempts[-2].state != "not_started"
        )
        if attempt.state == "not_started" and self._has_tried and not may_pass:
            raise FleetError(Kind.UNAVAILABLE, attempt.cause, "The same command makes another attempt.")
        self._begin()

    def _stop_ranks(self, attempt: Attempt, *, is_cancelled: bool = False) -> Stop:
        """The nodes may know that the job had ended already."""
        watch = self._watch
        stop = self._stop = Stop(watch, attempt, is_cancelled=is_cancelled)
        if attempt.state == "succeeded":
            attempt.may_run = False
            return stop
        stop.stop_those_that_answer()
        if attempt.nodes and stop.answers.get(attempt.nodes[0].id, {}).get("job"):
            Follow(watch, attempt).read_the_rest()
        end = decisions.final_word(answer["job"] for answer in stop.answers.values() if answer["job"])
        if end and attempt.state in (OPEN, "lost"):
            attempt.end(*end, watch.clock.now())
            attempt.has_started = True
            watch.save()
        return stop

    def _fetch_results(self, attempt: Attempt) -> None:
        """Results that went with their node are made again."""
        watch = self._watch
        if not (watch.orders.fetch and settling.unfetched(watch, attempt)):
            return
        watch.look()
        if error := settling.fetch(watch, attempt):
            watch.await_loss(NOTICE_SECONDS)
        if cause := decisions.loss(settling.unfetched(watch, attempt), watch.units):
            attempt.has_lost_results, attempt.cause = True, f"Its results were not fetched in time: {cause}"
            watch.say(f"attempt {attempt.number} succeeded. {attempt.cause}")
            watch.save()
        elif error:
            self._findings.errors.append(error)

    def _finish(self, end: End) -> None:
        watch, record, attempt = self._watch, self._record, self._record.last
        if attempt and attempt.may_run and self._stop is None:
            watch.try_look()
            self._stop_ranks(attempt, is_cancelled=end.state == "cancelled")
        if attempt and attempt.state == OPEN:
            attempt.end(
                end.state if end.state in ("cancelled", "timed_out") else "not_started", end.reason, watch.clock.now()
            )
        if attempt and self._stop:
            attempt.may_run = bool(self._stop.unconfirmed)
        has_succeeded = attempt is not None and attempt.state == "succeeded"
        record.state, record.reason = End("succeeded", attempt.cause) if attempt and has_succeeded else end
        watch.has_acted = True
        watch.save()

    def _settle(self) -> None:
        watch, record, attempt = self._watch, self._record, self._record.last
        is_over = record.state != OPEN
        if attempt is None or (attempt.may_run and not is_over):
            return
        if attempt.may_run and self._stop is None:
            watch.look()
            attempt.may_run = bool(self._stop_ranks(attempt, is_cancelled=record.state == "cancelled").unconfirmed)
            watch.save()
        if attempt.may_run and record.state == "cancelled":
            self._findings.errors.append(
                "The job is not restarted, but a node could not be asked to stop it. Cancel again."
            )
        if is_over and settling.unfetched(watch, attempt) and not (record.is_released or self._findings.errors):
            watch.look()
            self._findings.errors += filter(None, [settling.fetch(watch, attempt)])
        if is_over and watch.orders.fetch is not None:
            settling.copy_output(watch.files, record, watch.orders.fetch_to)
        # A recovery that could not get its nodes keeps the rest only where they hold something.
        if (
            watch.orders.down_after
            and record.launches
            and not record.is_released
            and (is_over or not _holds_work(watch))
        ):
            teardown = self._findings.teardown = settling.release(watch, may_be_running=attempt.may_run)
            self._findings.errors += filter(None, [teardown["msg"]])
            record.is_released = is_over and not (teardown["kept"] or teardown["msg"])
            if not is_over and attempt.state == OPEN and not (teardown["kept"] or teardown["msg"]):
                attempt.nodes = []
            watch.look()
            watch.save()


def _holds_work(watch: Watch) -> bool:
    return any(one.has_started for one in watch.record.attempts) and bool(
        decisions.why_it_stays(watch.record, watch.units)
    )
