"""The cluster that a job's tasks need, together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from ...module_utils.model import gpus
from . import environment, resources, task_config, task_volumes
from .resources import Resources
from .task_file import Task

# SkyPilot's, for a task that names none.
USUAL_DISK_GIB = 256
USUAL_SIZE = {"cpus": "8+", "memory": "4x"}
HARDWARE = ("accelerators", "instance_type", "cpus", "memory", "alternatives")


@dataclass(frozen=True)
class Setting:
    """What the user's variables say about a task's cluster."""

    overridden: Collection[str] = ("infra",)  # Options, and `container`, for which a variable is set.
    cluster: str = "gpufleet"
    may_use: Callable[[str], bool] = lambda cloud: False
    dormant: Collection[str] = tuple(registry.OPT_IN)  # The opt-in clouds that only the task could bring into use.


@dataclass(frozen=True)
class Needs:
    resources: Resources
    container_options: list[str]


def of_task(task: Task, setting: Setting, variables: dict[str, str]) -> Needs:
    """`variables` are filled into the names of volumes."""
    out_of_reach = [cloud for cloud in registry.OPT_IN if cloud in setting.dormant or not setting.may_use(cloud)]
    wanted = resources.translate(task.resources, setting.overridden, task.errors, out_of_reach)

    def may_use(cloud: str) -> bool:
        if cloud in setting.dormant and not names(wanted, cloud):
            return False
        return any(allows(one.get("infra"), cloud) for one in wanted.candidates) and setting.may_use(cloud)

    config = task_config.translate(task.config, may_use, task.errors)
    extra = dict(config.cluster)
    if config.on_gcp and may_use("gcp"):
        extra |= config.on_gcp
        wanted = only_on(wanted, "gcp")
    top_level, mounts = (environment.fill(part, variables) for part in (task.volumes, task.file_mounts))
    is_overridden = "volumes" in setting.overridden
    volumes = [] if is_overridden else task_volumes.translate(top_level, mounts, setting.cluster, task.errors)
    candidates = [{**extra, **one} for one in wanted.candidates]
    candidates = [{**one, "volumes": [*one.get("volumes", []), *volumes]} if volumes else one for one in candidates]
    return Needs(replace(wanted, candidates=candidates), config.container_options)


def allows(infra: object, cloud: str) -> bool:
    places = values.items(infra)
    return not places or any(place.partition("/")[0].strip().lower() in ("*", cloud) for place in places)


def names(wanted: Resources, cloud: str) -> bool:
    return any(place.partition("/")[0] == cloud for one in wanted.candidates for place in one.get("infra", ()))


def only_on(wanted: Resources, cloud: str) -> Resources:
    candidates = [
        {**one, "infra": [cloud + "".join(place.partition("/")[1:]) for place in one.get("infra", ["*"])]}
        for one in wanted.candidates
        if allows(one.get("infra"), cloud)
    ]
    return replace(wanted, candidates=candidates)


def for_new_cluster(wanted: Resources, overridden: Collection[str]) -> Resources:
    def completed(candidate: Json) -> Json:
        names_hardware = any(name in candidate or name in overridden for name in HARDWARE)
        return {"preferred_disk_size": USUAL_DISK_GIB, **({} if names_hardware else USUAL_SIZE), **candidate}

    return replace(wanted, candidates=list(map(completed, wanted.candidates)))


def gpus_asked(wanted: Resources, model: object, present: int) -> int:
    """Of the `present` GPUs of that model, how many the task has asked for."""
    if not (present and values.text(model)):
        return present
    gpu = gpus.parse_accelerators(model)[0].gpu
    asked = (
        one for candidate in wanted.candidates for one in gpus.parse_accelerators(candidate.get("accelerators", []))
    )
    counts = [math.ceil(one.count) for one in asked if one.is_model_of(gpu)]
    return max((count for count in counts if count <= present), default=present)


class _ConflictError(Exception):
    """With the option in which two tasks cannot agree."""


def of_pipeline(tasks: Sequence[Task], wanted: Sequence[Resources]) -> Resources:
    """One cluster that is large enough for each task."""
    whole = wanted[0] if wanted else Resources([{}])
    for task, own in zip(tasks[1:], wanted[1:], strict=True):
        candidates, conflicts = [], set()
        for pair in itertools.product(whole.candidates, own.candidates):
            try:
                candidates += [one for one in [_merge(*pair)] if one not in candidates]
            except _ConflictError as error:
                conflicts.add(str(error))
        for option in conflicts if not candidates else ():
            reason = f"the tasks share one cluster, and an earlier one asks for another; cluster_{option} overrides all"
            task.errors.add(f"resources.{option}", reason)
        whole = Resources(
            candidates or whole.candidates,
            whole.is_ordered or own.is_ordered,
            whole.idle | own.idle,
            whole.warnings + own.warnings,
            recovery=own.recovery if whole.recovery is None else whole.recovery | (own.recovery or {}),
        )
    return whole


def _merge(first: Json, second: Json) -> Json:
    merged = {**first, **second}
    for name in first.keys() & second.keys():
        if first[name] != second[name] and name != "spot":
            merged[name] = _both(name, first[name], second[name])
    for name in merged.keys() & {"cpus", "memory"}:
        if first != second and not merged[name].lower().endswith(("+", "x")):
            merged[name] += "+"
    if first.get("spot") != second.get("spot"):
        del merged["spot"]
    return merged


def _both(name: str, first: Any, second: Any) -> Any:
    if name in ("ports", "volumes"):
        return [*first, *(one for one in second if one not in first)]
    if name == "labels":
        return {**first, **second}
    if name == "max_hourly_cost":
        return min(first, second, key=lambda one: values.dollars(name, one))
    if name in ("cpus", "memory", "disk_size") and not f"{first} {second}".lower().count("x"):
        return max(first, second, key=lambda one: values.size(name, one).value)
    if name == "accelerators":
        pairs = itertools.product(gpus.parse_accelerators(first), gpus.parse_accelerators(second))
        shared = [str(max(pair, key=lambda one: one.count)) for pair in pairs if pair[0].gpu == pair[1].gpu]
        if shared:
            return ",".join(dict.fromkeys(shared))
    raise _ConflictError(name)
