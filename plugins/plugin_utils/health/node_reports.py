"""The nodes under examination, what each has answered so far, and what to ask it next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base.values import Json


@dataclass(frozen=True)
class NodeReport:
    name: str
    is_head: bool = False
    node_id: str | None = None  # Only a node that we rented has one.
    not_ready: str | None = None  # Why the cloud's word rules out a visit.
    answers: Json = field(default_factory=dict)  # By step.
    failure: str | None = None  # Why a step gave no answer.

    @property
    def local_checks(self) -> Json:
        return dict(self.answers.get("local_checks", {}))


def from_results(node_list: Sequence[Json], by_node: Json) -> list[NodeReport]:
    """`by_node` holds each visited node's results, by step."""
    node_reports = []
    for entry in node_list:
        results = by_node.get(entry["name"], {})
        answers = {step: result["answer"] for step, result in results.items() if "answer" in result}
        failures = (result.get("failure") or (result.get("failed") and result["msg"]) for result in results.values())
        failure = next(filter(None, failures), None)
        node_reports.append(NodeReport(**entry, answers=answers, failure=failure))
    return node_reports


def vanished(node_reports: Sequence[NodeReport]) -> list[NodeReport]:
    """The highest ranks leave no gap in the cloud's list when they go, but their peers remember them."""
    listed = {one.name.partition(".")[0] for one in node_reports}
    remembered = {name for one in node_reports if one.node_id for name in one.local_checks.get("peers", [])}
    return [
        NodeReport(name, not_ready="missing") for name in sorted(remembered) if name.partition(".")[0] not in listed
    ]


def peers_question(me: NodeReport, node_reports: Sequence[NodeReport]) -> dict[str, Any]:
    shown = ("address", "ssh_port", "gpu_count")
    return {
        "members": [
            {"name": one.name, **{key: one.local_checks[key] for key in shown}}
            for one in node_reports
            if one.local_checks
        ],
        "engines": me.local_checks["engines"] if me.is_head else [],
    }


def all_reduce_parts(gang: Sequence[NodeReport]) -> dict[str, dict[str, Any]]:
    """NCCL, with a rank for each GPU, only if no GPU is at work: a job there could run out of memory."""
    on_gpus = all(
        one.local_checks["torch"]["has_cuda"]
        and one.local_checks["gpu_count"]
        and not one.local_checks["is_gpu_in_use"]
        for one in gang
    )
    ranks = [one.local_checks["gpu_count"] if on_gpus else 1 for one in gang]
    return {
        one.name: {
            "backend": "nccl" if on_gpus else "gloo",
            "master_address": gang[0].local_checks["address"],
            "master_port": gang[0].answers["peers"]["free_port"],
            "world_size": sum(ranks),
            "first_rank": sum(ranks[:index]),
            "ranks": ranks[index],
            "python": one.local_checks["torch"]["python"],
            "interface": one.local_checks["interface"],
        }
        for index, one in enumerate(gang)
    }
