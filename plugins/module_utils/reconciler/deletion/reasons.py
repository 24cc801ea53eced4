"""The reasons for an automatic deletion, each with the facts that it stands on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ...base.clock import Clock, iso_time
from ...base.errors import printable
from ...base.values import Json
from ...model.cluster import State, Unit, cluster_expiry, live
from ...model.marks import launched_at
from .. import view
from ..run import name_nodes
from . import idleness
from .guard import Progress, Reason

# Asks the nodes with these ids, now. A node that gives no answer is left out.
Ask = Callable[[Sequence[str]], Mapping[str, Json]]


@dataclass(frozen=True)
class Expired(Reason):
    clock: Clock

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        if not units:
            return None
        if skew := self.clock.describe_skew(units[0].place.cloud):
            return skew
        expires_at = cluster_expiry(units)
        if expires_at is None:
            return "it has no expiry any more"
        return f"its expiry has moved to {iso_time(expires_at)}" if expires_at > self.clock.now() else None


class Abandoned(Reason):
    """For a cluster's rules, networks and disks, which a new launch of its name takes over."""

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        return "a new launch uses what it left" if units else None


@dataclass(frozen=True)
class NoLateNodes(Reason):
    """For the same, on a cloud that lists late: a node from before the teardown may yet show up."""

    teardown_id: str

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        is_late = any(launched_at(unit.mark.launch_id) <= launched_at(self.teardown_id) for unit in units)
        return "a node was listed late" if is_late else None


@dataclass(frozen=True)
class LaunchFailed(Reason):
    """It holds until the cluster is whole after all, since another run may then have put work on it."""

    launch_id: str
    is_rival: Callable[[Unit], bool]  # Made by another run, on top of this launch's nodes.
    count: int = 1
    was_only_late: bool = False
    # A run can build on these nodes only through a listing, so an outage hides no such run.
    needs_listing = False

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        standing = [unit for unit in live(units) if unit.cloud_id not in progress.accepted]
        ranks = sorted(rank for unit in standing for rank in unit.ranks)
        is_whole = ranks == list(range(max(self.count, len(ranks)))) and len({one.place for one in standing}) == 1
        needs_ours = any(unit.mark.launch_id == self.launch_id for unit in standing)
        if not (is_whole and needs_ours and all(unit.is_ready for unit in standing)):
            return None
        if any(map(self.is_rival, standing)):
            return "another run has completed the cluster with these nodes"
        return "its nodes have come up after all" if self.was_only_late else None


@dataclass(frozen=True)
class Idle(Reason):
    ask: Ask
    action: str
    ends_recovery = True

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        left = [node for unit in live(units) if unit.cloud_id not in progress.accepted for node in view.nodes(unit)]
        answers = self.ask([node["id"] for node in left if node["state"] == "running"])
        nodes = [node for node in left if node["id"] in answers or node["cloud_id"] not in progress.tried]
        verdict = idleness.judge({"nodes": nodes}, answers)
        if not nodes or verdict.action in (self.action, "down"):
            return None
        return "its idle policy has changed" if verdict.action or not verdict.reason else verdict.reason


@dataclass(frozen=True)
class JobEnded(Reason):
    """For the nodes that were rented for one job."""

    ask: Ask | None  # None if the run never logged in to the head, and so handed no node to any job.
    launch_ids: Collection[str]
    may_be_running: bool
    unfetched: Collection[str]  # Ids of the nodes that may hold results.
    unmatched: Sequence[str]  # Patterns of job_fetch that matched nothing on any node.
    unsent: Collection[str] = ()  # Ids of the nodes that may hold writes to a bucket.

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        standing = [unit for unit in live(units) if unit.cloud_id not in progress.accepted]
        rented = [unit for unit in standing if unit.mark.launch_id in self.launch_ids]
        if not rented:
            return None
        # The head keeps every job of its cluster, and a gang ends with its head.
        heads = [unit for unit in standing if unit.mark.rank == 0 and unit.state not in (State.STOPPED, State.FAILED)]
        if heads and self.may_be_running:
            return "its job may still be running"
        holders = {node_id for unit in rented if not unit.is_disposable for node_id in unit.node_ids}
        if holders.intersection(self.unfetched):
            return "the job's results could not be fetched, and would be lost"
        if holders.intersection(self.unsent):
            return "what the job wrote to a bucket may not all be uploaded, and would be lost"
        if self.unmatched:
            return f"nothing on any node matches {printable(', '.join(self.unmatched))} of job_fetch"
        return self._other_job(heads[0], min(unit.mark.rank for unit in rented), progress) if heads else None

    def _other_job(self, head: Unit, first_rank: int, progress: Progress) -> str | None:
        if self.ask is None:
            return None
        answer = self.ask(head.node_ids[:1]).get(head.node_ids[0])
        if answer is None:
            is_going = head.cloud_id in progress.tried
            return None if is_going else f"{name_nodes([head])} could not be asked whether another job runs there"
        others = [job["id"] for job in answer["running"] if job["nodes"] > first_rank]
        return f"the job {printable(', '.join(others))} is running there" if others else None


@dataclass(frozen=True)
class OwnCluster(Reason):
    """For a whole cluster, which goes only while every node of it was rented by one job."""

    launch_ids: Collection[str]
    reason: Reason

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        if strangers := [unit for unit in live(units) if unit.mark.launch_id not in self.launch_ids]:
            return f"another run has rented {name_nodes(strangers)}"
        return self.reason.why_keep(units, progress)


@dataclass(frozen=True)
class Moving(Reason):
    """For what is left of a job's cluster, in a place that has no stock for the rest."""

    ask: Ask
    count: int

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        running = [unit for unit in units if unit.is_ready and unit.cloud_id not in progress.accepted]
        if sum(len(unit.ranks) for unit in running) >= self.count:
            return "it is whole again"
        answers = self.ask([node_id for unit in running for node_id in unit.node_ids])
        for unit in running:
            for answer in map(answers.get, unit.node_ids):
                if answer is None and unit.cloud_id not in progress.tried:
                    return f"{name_nodes([unit])} could not be asked whether another job runs there"
                if answer and answer["others"]:
                    return f"the job {printable(', '.join(answer['others']))} is running there"
                if answer and answer.get("has_unsent_writes"):
                    return "what the job wrote to a bucket is not all uploaded, and would be lost"
        return None


@dataclass(frozen=True)
class NodesLost(Reason):
    """For nodes of a job that the cloud shows as failed, or that neither the controller nor their peers hear."""

    cloud_ids: Collection[str]
    is_missed: Callable[[Unit], bool]

    def why_keep(self, units: list[Unit], progress: Progress) -> str | None:
        chosen = [unit for unit in live(units) if unit.cloud_id in set(self.cloud_ids) - progress.accepted]
        back = [unit for unit in chosen if unit.state is not State.FAILED and not self.is_missed(unit)]
        return f"{name_nodes(back)} may be back" if back else None
