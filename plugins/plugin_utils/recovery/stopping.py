"""Never two attempts at once: every rank of one is known to have stopped before the next begins."""

from __future__ import annotations

from ...module_utils.base.values import Json
from ...module_utils.model.cluster import State, Unit
from ...module_utils.reconciler.deletion.reasons import NodesLost
from ...module_utils.reconciler.run import name_nodes
from . import cluster, decisions
from .record import Attempt, Node
from .watch import Watch

POLL_SECONDS = 2
# For a rank that uploads its last writes, or a cloud that takes its time over a delete.
LONGEST_STOP_SECONDS = 3600
# A longer gap between two questions means that the controller slept, and has missed nobody meanwhile.
LONGEST_GAP_SECONDS = 180


class Stop:
    def __init__(self, watch: Watch, attempt: Attempt, *, is_cancelled: bool = False) -> None:
        self._watch, self._attempt, self._is_cancelled = watch, attempt, is_cancelled
        self.answers: dict[str, Json] = {}
        self._silent: set[str] = set()
        self._missed_since: dict[str, float] = {}
        self._asked_at = 0.0

    @property
    def unconfirmed(self) -> list[Node]:
        """The nodes on which a rank may still run. One that is shutting down can go on writing for a while."""

        def may_run(node: Node) -> bool:
            unit = cluster.unit_of(node, self._watch.units)
            is_off = not self._watch.outage and (unit is None or unit.state is State.STOPPED)
            return not (is_off or self.answers.get(node.id, {}).get("is_stopped"))

        return list(filter(may_run, self._attempt.nodes)) if self._attempt.may_run else []

    def stop_those_that_answer(self) -> None:
        """Deletes nothing."""
        deadline = self._watch.clock.now() + LONGEST_STOP_SECONDS
        while self._ask() and self._watch.clock.now() < deadline:
            self._watch.lease.confirm()

    def _ask(self) -> bool:
        """Whether a node has answered that it is still stopping."""
        watch = self._watch
        ids = [node.id for node in self.unconfirmed if decisions.may_answer(node, watch.units)]
        answers = watch.nodes.stop(ids, self._attempt.number, watch.orders.stop_grace, is_cancelled=self._is_cancelled)
        self.answers |= answers
        self._silent = set(ids) - answers.keys()
        return not all(answer["is_stopped"] for answer in answers.values())

    def make_sure(self) -> None:
        """Deletes the nodes that have failed, or are given up."""
        watch, clock = self._watch, self._watch.clock
        began = clock.now()
        if names := ", ".join(node.name for node in self.unconfirmed):
            watch.say(f"making sure that nothing of it runs on {names}.")
        while True:
            if not watch.outage:
                watch.refuse_revival()
                self._remove([unit for unit in watch.units if unit.state is State.FAILED] + self._given_up())
            if not (left := self.unconfirmed):
                return
            is_stuck = watch.outage or (self._silent and not self._missed_since)
            patience = (
                max(watch.policy.silence_timeout, watch.orders.reconnect_timeout) if is_stuck else LONGEST_STOP_SECONDS
            )
            if clock.now() - began > patience + watch.policy.silence_timeout * bool(self._missed_since):
                raise watch.unknown(
                    f"the job may still run on {', '.join(node.name for node in left)}, which cannot be asked"
                )
            clock.sleep(POLL_SECONDS)
            watch.try_look()
            self._ask()

    def _given_up(self) -> list[Unit]:
        watch, now = self._watch, self._watch.clock.now()
        earlier = self._missed_since if now - self._asked_at < LONGEST_GAP_SECONDS else {}
        missed = [unit for unit in watch.units if self._silent & set(unit.node_ids) and self._is_missed(unit)]
        self._missed_since, self._asked_at = {unit.cloud_id: earlier.get(unit.cloud_id, now) for unit in missed}, now
        if news := [unit for unit in missed if unit.cloud_id not in earlier]:
            timeout = watch.policy.silence_timeout
            watch.say(f"neither this machine nor a peer hears {name_nodes(news)}. After {timeout:g}s it is replaced.")
        return [unit for unit in missed if now - self._missed_since[unit.cloud_id] >= watch.policy.silence_timeout]

    def _is_missed(self, unit: Unit) -> bool:
        return self._watch.nodes.is_missed_by(list(self.answers.keys() - self._silent), unit, list(self._silent))

    def _is_still_missed(self, unit: Unit) -> bool:
        self._ask()
        return bool(self._silent & set(unit.node_ids)) and self._is_missed(unit)

    def _remove(self, units: list[Unit]) -> None:
        watch = self._watch
        ids = {unit.cloud_id for unit in units} & {node.cloud_id for node in self._attempt.nodes}
        if ids and watch.record.home:
            watch.disown(ids)
            if kept := watch.cluster.remove(watch.record.home, ids, NodesLost(ids, self._is_still_missed)):
                watch.say(f"nothing is deleted, because {kept}.")
                self._missed_since = {}
            watch.try_look()
