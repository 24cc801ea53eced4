"""The hosts of one cluster, among all that a play has."""

from __future__ import annotations

import fcntl
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ...module_utils.base.errors import FleetError, invalid
from ...module_utils.base.values import Json
from ...module_utils.node.system.packing import pack
from .. import compat
from ..action import Action
from .hosts import group_name

MAX_NAMED = 10


class Members:
    """Each host needs to know of all. So the first to ask in a task works the answer out, and leaves it for the others.

    `groups` are the heads' and the workers'; `results` names a registered result to merge into each member.
    """

    def __init__(self, action: Action, groups: Sequence[str], results: str = "") -> None:
        self._variables, self._groups, self._results = action.task_vars, list(groups), results
        self._me = str(self._variables["inventory_hostname"])
        if not any(group == "all" or group in self._variables["group_names"] for group in groups):
            raise invalid(f"{self._me} is in neither the group {groups[0]} nor the group {groups[1]}")
        self._cluster = _cluster_of(self._variables, self._me)
        self._key = [action.task_id, self._variables["ansible_play_batch"][0], self._cluster, *groups, results]

    def packed(self) -> str:
        return str(self.summary("packed", pack))

    def names(self) -> list[str]:
        return list(self.summary("names", lambda members: [member["name"] for member in members]))

    def summary(self, name: str, summarise: Callable[[list[Json]], object]) -> Any:
        """`summarise` gets the members in rank order. Calls with one `name` must agree on what it does."""
        digest = hashlib.sha256(json.dumps([*self._key, name], default=str).encode()).hexdigest()
        compat.run_folder().mkdir(parents=True, exist_ok=True)
        with (compat.run_folder() / f"members-{digest}.json").open("a+", encoding="ascii") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (text := file.read()):
                try:
                    text = json.dumps({"summary": summarise(self._members)})
                except FleetError as error:
                    text = json.dumps({"problem": error.problem, "next_step": error.next_step})
                file.write(text)
        found = json.loads(text)
        if "problem" in found:
            raise invalid(f"{self._me} {found['problem']}", found["next_step"])
        return found["summary"]

    @cached_property
    def _members(self) -> list[Json]:
        variables, results = self._variables, self._results
        head = head_of(self._groups[0], variables)
        hosts = _of_cluster([head, *variables["groups"].get(self._groups[1], [])], variables)
        names = sorted(hosts, key=lambda name: (name != head, int(hosts[name].get("gpufleet_rank", 0))))
        # Going on without a member would shut it out of its peers' firewalls, or leave a gang waiting for it.
        in_step = set(variables["ansible_play_batch"])
        if absent := [name for name in names if name not in in_step or (results and results not in hosts[name])]:
            named = ", ".join(absent[:MAX_NAMED]) + ", and more" * (len(absent) > MAX_NAMED)
            next_step = "The role needs the whole cluster at once: no --limit, serial or free strategy."
            raise invalid(f"cannot go on without {named}, which failed or is not in this play", next_step)
        return [
            {
                "address": (private_ip := hosts[name].get("gpufleet_private_ip"))
                or hosts[name].get("ansible_host", name),
                "private_ip": private_ip,
                **_findings(hosts[name].get(results, {})),
                "name": name,
            }
            for name in names
        ]


def head_of(group: str, variables: Mapping[str, Any]) -> str:
    """An error's text follows the host's name."""
    heads = list(_of_cluster(variables["groups"].get(group, []), variables))
    if len(heads) != 1:
        problem = f"is in a cluster that needs exactly one host in the group {group}, and has {len(heads)}"
        raise invalid(problem, "Clusters are told apart by the variable gpufleet_cluster.")
    return heads[0]


def _cluster_of(variables: Mapping[str, Any], name: str) -> object:
    return variables["hostvars"][name].get("gpufleet_cluster")


def _of_cluster(names: Sequence[str], variables: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Those in the current host's cluster, with their variables."""
    me = variables["inventory_hostname"]
    cluster = _cluster_of(variables, me)
    strangers = _in_other_clusters(variables["groups"], cluster, me) if len(names) > 1 else set()
    candidates = {str(name): variables["hostvars"][name] for name in names if name not in strangers}
    return {name: host for name, host in candidates.items() if host.get("gpufleet_cluster") == cluster}


def _in_other_clusters(groups: Mapping[str, Sequence[str]], cluster: object, me: str) -> set[str]:
    """As far as our own groups tell. Reading a host's variables is slow, and an inventory may hold thousands."""
    own = set(groups.get(group_name("cluster", str(cluster)), ()))
    return set(groups.get("gpufleet", ())) - own if me in own else set()


def _findings(result: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key not in ("invocation", "ansible_facts", "warnings")}
