"""Asking a recovered job's nodes over SSH."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...module_utils.base.values import Json
from ...module_utils.entry import remote
from ...module_utils.model.cluster import Unit
from ...module_utils.node.job import attempts, store

# Short at first, so that a dead head does not keep the recovery from the cloud. Longer for a link that is only slow.
SHORTEST_PATIENCE, LONGEST_PATIENCE = 6, 60
MAX_WITNESSES = 8


class Nodes:
    def __init__(self, job_id: str, find_logins: Callable[[], dict[str, Json]]) -> None:
        self._job_id = job_id
        self._find_logins = find_logins
        self._logins: dict[str, Json] = {}
        self._hosts: dict[str, object] = {}
        self._sought: set[str] = set()
        self._patience: float = SHORTEST_PATIENCE

    def learn(self, logins: dict[str, Json]) -> None:
        self._logins |= logins

    def notice(self, units: Sequence[Unit]) -> None:
        """Forgets the login of a node that has gone, or has a new address."""
        ready = {
            id_: host for unit in units if unit.is_ready for id_, host in zip(unit.node_ids, unit.hosts, strict=True)
        }
        stale = {node_id for node_id, host in self._hosts.items() if ready.get(node_id) != host}
        self._logins = {node_id: login for node_id, login in self._logins.items() if node_id not in stale}
        self._hosts, self._sought = dict(ready), self._sought - stale

    def _ask(self, ids: Sequence[str], question: Callable[[Json, str], Json | None]) -> dict[str, Json]:
        if unknown := {one for one in ids if one in self._hosts} - self._logins.keys() - self._sought:
            self.learn(found := self._find_logins())
            self._sought |= unknown if found else set()
        return remote.ask_each(self._logins, question, ids)

    def news(self, head: str, attempt: int, offset: int, wait: float) -> Json | None:
        arguments, timeout = (head, self._job_id, attempt, offset, wait), wait + self._patience
        answer = self._ask([head], lambda login, __: remote.call(login, attempts.report, *arguments, timeout=timeout))
        if not answer:
            self._patience = min(2 * self._patience, LONGEST_PATIENCE)
        return answer.get(head)

    def reports(self, ids: Sequence[str], attempt: int) -> dict[str, Json]:
        return self._each(ids, attempts.report, attempt, timeout=30)

    def stop(self, ids: Sequence[str], attempt: int, grace: float, *, is_cancelled: bool) -> dict[str, Json]:
        return self._each(ids, attempts.stop, attempt, grace, is_cancelled, timeout=grace + 45)

    def _each(
        self, ids: Sequence[str], function: Callable[..., Json], *rest: object, timeout: float
    ) -> dict[str, Json]:
        return self._ask(
            ids, lambda login, node: remote.call(login, function, node, self._job_id, *rest, timeout=timeout)
        )

    def running_jobs(self, ids: Sequence[str]) -> dict[str, Json]:
        return self._ask(ids, lambda login, node: remote.call(login, store.running_jobs, node))

    def is_missed_by(self, peers: Sequence[str], unit: Unit, ids: Sequence[str]) -> bool:
        """Whether one of the peers answers, and none that does is greeted by the unit's nodes with these ids."""
        hosts = [host for node_id, host in zip(unit.node_ids, unit.hosts, strict=True) if node_id in ids]
        ways = [
            way for one in hosts for way in ((one.private_ip, one.private_ssh_port or 22), (one.ssh_host, one.ssh_port))
        ]
        addresses = {str(way): way for way in ways if all(way)}
        answers = self._ask(peers[:MAX_WITNESSES], lambda login, __: remote.call(login, attempts.hears, addresses))
        return bool(answers) and not any(answer["heard"] for answer in answers.values())
