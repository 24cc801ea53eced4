"""Which clusters the reaper may call idle. Every doubt leaves a cluster alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...base.clock import span
from ...base.errors import printable
from ...base.values import Json

MAX_NODES_NAMED = 3


@dataclass(frozen=True)
class Verdict:
    action: str | None = None  # down or stop
    reason: str | None = None  # None for a cluster that has no idle timeout: there is nothing to say about it.


def judge(cluster: Json, answers: Mapping[str, Json]) -> Verdict:
    """`answers` holds the results of the node_idle module, by the id of the node that was asked."""
    nodes = cluster["nodes"]
    heard = {node["name"]: answers.get(node["id"]) or {} for node in nodes if node["state"] == "running"}
    if silent := [name for name, answer in heard.items() if "is_idle" not in answer]:
        return Verdict(reason=f"{_some(silent)} could not be asked about idleness")
    if not any(answer["policy"] for answer in heard.values()):
        return Verdict()
    doubts = {
        "not running, so it cannot say that it is idle": [node["name"] for node in nodes if node["name"] not in heard],
        "no idle timeout is set there": [name for name, answer in heard.items() if not answer["policy"]],
        # An address may lead to another node, and an image carries the files of the node that it was made from.
        "it answers with another node's record": [
            node["name"] for node in nodes if node["name"] in heard and heard[node["name"]]["node_id"] != node["id"]
        ],
    }
    for doubt, names in doubts.items():
        if names:
            return Verdict(reason=f"{_some(names)}: {doubt}")
    if active := [(name, answer) for name, answer in heard.items() if answer["is_idle"] is not True]:
        return Verdict(reason=_activity(*active[0]))
    actions = {answer["policy"]["action"] for answer in heard.values()}
    shortest = min(answer["idle_seconds"] for answer in heard.values())
    return Verdict("down" if actions == {"down"} else "stop", f"idle for {span(shortest)}")


def _activity(name: str, answer: Json) -> str:
    if answer["problem"]:
        return f"{name} cannot tell whether it is idle ({printable(answer['problem'])})"
    if answer["busy_with"]:
        return f"{name} is busy ({printable(', '.join(answer['busy_with']))})"
    return f"{name} has been idle for {span(answer['idle_seconds'])} of {span(answer['policy']['timeout'])}"


def _some(names: Sequence[str]) -> str:
    more = len(names) - MAX_NODES_NAMED
    return ", ".join(names[:MAX_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
