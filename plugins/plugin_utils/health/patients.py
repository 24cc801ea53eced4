"""The nodes under examination, what each has answered so far, and what to ask it next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = Mapping[str, Any]
STEPS = ("vitals", "peers", "start", "collect")


@dataclass(frozen=True)
class Patient:
    name: str
    is_head: bool = False
    node_id: str | None = None  # Only a node that we rented has one.
    not_ready: str | None = None  # Why the cloud's word rules out a visit.
    answers: Json = field(default_factory=dict)  # By step.
    failure: str | None = None  # Why a step gave no answer.

    @property
    def vitals(self) -> Json:
        return dict(self.answers.get("vitals", {}))


def from_results(roster: Sequence[Json], hostvars: Json) -> list[Patient]:
    """Each step's result is registered as `_health_<step>`."""
    patients = []
    for entry in roster:
        host = {} if entry["not_ready"] else hostvars[entry["name"]]
        results = {step: host.get(f"_health_{step}", {}) for step in STEPS}
        answers = {step: result["answer"] for step, result in results.items() if "answer" in result}
        failures = (result.get("failure") or (result.get("failed") and result["msg"]) for result in results.values())
        failure = next(filter(None, failures), None)
        patients.append(Patient(**entry, answers=answers, failure=failure))
    return patients


def vanished(patients: Sequence[Patient]) -> list[Patient]:
    """The highest ranks leave no gap in the cloud's list when they go, but their peers remember them."""
    listed = {one.name.partition(".")[0] for one in patients}
    remembered = {name for one in patients if one.node_id for name in one.vitals.get("peers", [])}
    return [Patient(name, not_ready="missing") for name in sorted(remembered) if name.partition(".")[0] not in listed]


def peers_question(me: Patient, patients: Sequence[Patient]) -> dict[str, Any]:
    shown = ("address", "ssh_port", "gpu_count")
    return {
        "members": [{"name": one.name, **{key: one.vitals[key] for key in shown}} for one in patients if one.vitals],
        "engines": me.vitals["engines"] if me.is_head else [],
    }


def all_reduce_parts(gang: Sequence[Patient]) -> dict[str, dict[str, Any]]:
    """NCCL, with a rank for each GPU, only if no GPU is at work: a job there could run out of memory."""
    on_gpus = all(
        one.vitals["torch"]["has_cuda"] and one.vitals["gpu_count"] and not one.vitals["is_gpu_in_use"] for one in gang
    )
    ranks = [one.vitals["gpu_count"] if on_gpus else 1 for one in gang]
    return {
        one.name: {
            "backend": "nccl" if on_gpus else "gloo",
            "master_address": gang[0].vitals["address"],
            "master_port": gang[0].answers["peers"]["free_port"],
            "world_size": sum(ranks),
            "first_rank": sum(ranks[:index]),
            "ranks": ranks[index],
            "python": one.vitals["torch"]["python"],
            "interface": one.vitals["interface"],
        }
        for index, one in enumerate(gang)
    }
