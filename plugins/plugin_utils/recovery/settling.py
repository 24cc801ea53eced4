"""What follows a recovered job's last attempt: its results are fetched, and what it rented is deleted."""

from __future__ import annotations

import shutil
from pathlib import Path

from ...module_utils.base.values import Json
from ...module_utils.model.cluster import live
from ...module_utils.reconciler.deletion.reasons import JobEnded, OwnCluster
from . import decisions, playbooks
from .files import JobFiles
from .record import Attempt, JobRecord, Node
from .watch import Watch


def unfetched(watch: Watch, attempt: Attempt) -> list[Node]:
    is_wanted = watch.orders.fetch is not None and attempt.has_started
    return [node for node in attempt.nodes if is_wanted and node.id not in attempt.fetched]


def fetch(watch: Watch, attempt: Attempt) -> str | None:
    """From the nodes that are there. Gives the error, if any."""
    record = watch.record
    present = [node for node in attempt.nodes if decisions.may_answer(node, watch.units)]
    if attempt.nodes[0] not in present or not set(present) & set(unfetched(watch, attempt)):
        return None
    variables = {"cluster_name": record.cluster, "job_id": record.id, "job_action": "fetch", "job_down_after": False}
    with playbooks.start(watch.invocation, playbooks.RUN, variables, {"number": attempt.number}, watch.show) as run:
        while not run.has_ended(within=0.2):
            watch.lease.confirm()
            if not watch.seconds_to_next_look and watch.try_look() and (cause := decisions.loss(present, watch.units)):
                return cause
        done = run.handover.run()
        watch.nodes.learn(run.handover.logins())
    outcome = done.get("outcome")
    if not outcome or not outcome["job"]["id"] or done["failure"]:
        return str(done.get("failure") or "The results could not be fetched. See the errors above.")
    reached = {node["id"] for node in done["cluster"]["nodes"] if node["state"] == "running"}
    attempt.fetched = sorted({*attempt.fetched, *(reached - set(outcome["reason"]["unfetched"]))})
    attempt.unmatched, record.fetched_to = outcome["reason"]["unmatched"], outcome["job"]["fetched_to"]
    watch.has_acted = True
    watch.save()
    return None if outcome["error"] is None else str(outcome["error"])


def copy_output(files: JobFiles, record: JobRecord, fetch_to: str) -> None:
    for attempt in record.attempts:
        if (output := files.output(attempt.number)).exists():
            Path(fetch_to, record.id).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(output, Path(fetch_to, record.id, output.name))


def release(watch: Watch, *, may_be_running: bool) -> Json:
    """Deletes what the job rented, unless work would be lost. Gives `removed`, and `kept` or `msg`."""
    record, attempt = watch.record, watch.record.last
    standing = live(watch.look())
    ran_on = (
        [node.id for node in attempt.nodes if decisions.may_answer(node, standing)]
        if attempt and attempt.has_started
        else []
    )
    answers = watch.nodes.reports(ran_on, len(record.attempts)) if attempt and attempt.state != "succeeded" else {}
    writes = any(one["job"] and one["job"].get("writes_to_buckets") for one in answers.values())
    reason = JobEnded(
        watch.nodes.running_jobs if any(one.may_run or one.has_started for one in record.attempts) else None,
        record.launches,
        may_be_running,
        [node.id for node in unfetched(watch, attempt)] if attempt else [],
        attempt.unmatched if attempt else [],
        [one for one in ran_on if answers.get(one, {"has_unsent_writes": writes}).get("has_unsent_writes")],
    )
    watch.disown({unit.cloud_id for unit in standing if unit.mark.launch_id in record.launches})
    if decisions.is_own(record, standing):
        results = [watch.cluster.tear_down(OwnCluster(record.launches, reason))]
    else:
        # A node that replaces one of the user's is the user's.
        shared = {unit.mark.launch_id for unit in standing if unit.mark.rank < record.borrowed}
        own = {unit.mark.launch_id for unit in standing}.intersection(record.launches) - shared
        results = [watch.cluster.tear_down(reason, launch_id) for launch_id in sorted(own, reverse=True)]
    outcome = {key: next(filter(None, (one.get(key) for one in results)), None) for key in ("kept", "msg")}
    return {**outcome, "removed": [node_id for one in results for node_id in one["removed"]]}
