"""A task file's `resources` as options of the cluster module."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import printable
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from ..recovery import policy
from .validation import ValidationErrors, is_empty

_SAME_TEXT = ("cpus", "memory", "instance_type", "disk_size", "disk_tier", "network_tier", "max_hourly_cost")
_PLACE = ("cloud", "region", "zone")
# Each field, and the option that stands in for it.
OPTION_OF = {
    **{name: name for name in (*_SAME_TEXT, "accelerators", "ports", "labels", "volumes", "infra")},
    **dict.fromkeys(_PLACE, "infra"),
    "gpus": "accelerators",
    "use_spot": "spot",
    "image_id": "image",
    "accelerator_args": "image",
    "ephemeral_storage": "disk_size",
}
_LISTS = ("any_of", "ordered")
_REFUSED = {
    "local_disk": "use resources.volumes with storage_type: instance",
    **dict.fromkeys(("priority", "priority_class"), "the queue is first in, first out"),
}
_ONLY_AT_TOP = dict.fromkeys((*_LISTS, "autostop"), "it belongs directly under resources")
_VOLUME_OPTIONS = {
    **{name: name for name in ("name", "path", "auto_delete")},
    "disk_size": "size",
    "disk_tier": "tier",
    "storage_type": "type",
    "attach_mode": "mode",
}
_DEFAULT_IDLE_TIME = "5m"
CONTAINER = "docker:"
_KUBERNETES = ("kubernetes", "k8s")


@dataclass
class Resources:
    """`candidates` are whole sets of options. As in SkyPilot, their max_hourly_cost is for one node."""

    candidates: list[Json] = field(default_factory=list)
    is_ordered: bool = False
    idle: Json = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    container: str | None = None  # The image in which the scripts run.
    recovery: Json | None = None

    def options(self, nodes: int) -> Json:
        candidates = [_priced(candidate, nodes) for candidate in self.candidates]
        first = candidates[0] if candidates else {}
        shared = {name: value for name, value in first.items() if all(one.get(name) == value for one in candidates)}
        alternatives = [{name: one[name] for name in one if name not in shared} for one in candidates]
        return {**shared, "alternatives": alternatives, "ordered": self.is_ordered} if any(alternatives) else shared


def _priced(candidate: Json, nodes: int) -> Json:
    if "max_hourly_cost" not in candidate:
        return candidate
    ceiling = values.dollars("resources.max_hourly_cost", candidate["max_hourly_cost"])
    return {**candidate, "max_hourly_cost": f"{ceiling * nodes:.4f}"}


def translate(
    resources: Mapping[str, Any],
    overridden: Collection[str],
    errors: ValidationErrors,
    out_of_reach: Collection[str] = (),
) -> Resources:
    """A field whose option is in `overridden` is left out: a variable has taken its place.

    A task that a variable moves cannot land on the clouds in `out_of_reach`.
    """
    top = {name: value for name, value in resources.items() if name not in (*_LISTS, "autostop")}
    is_moved, overridden = "infra" in overridden, set(overridden) - {"infra"}
    shared = _Block("resources.", top, overridden, errors).options()
    result = Resources(idle=_autostop(resources.get("autostop"), errors))
    kinds = [kind for kind in _LISTS if not is_empty(resources.get(kind))]
    if len(kinds) > 1:
        errors.add("resources.ordered", "it cannot go with any_of")
    candidates = [shared]
    if kinds and isinstance(resources[kinds[0]], list):
        prefixes = (f"resources.{kinds[0]}[{index}]" for index in range(len(resources[kinds[0]])))
        candidates = [
            _override(shared, _Block(f"{prefix}.", errors.mapping(prefix, block), overridden, errors).options())
            for prefix, block in zip(prefixes, resources[kinds[0]], strict=True)
        ]
    elif kinds:
        errors.add(f"resources.{kinds[0]}", "must be a list")
    # SkyPilot tries a list of accelerators in order, and a set of them by price.
    result.is_ordered = kinds == ["ordered"] or (not kinds and isinstance(shared.get("accelerators"), list))
    spread = [one for candidate in candidates for one in _spread(candidate, result.is_ordered)]
    if len({str(one.get("ports")) for one in spread}) > 1:
        errors.add(f"resources.{kinds[0]}", "ports must be the same for all entries")
    result.container = None if "container" in overridden else _container(spread, errors)
    recoveries = [one["recovery"] for one in spread if "recovery" in one]
    if any(one != recoveries[0] for one in recoveries):
        errors.add(f"resources.{kinds[0]}", "job_recovery must be the same for all entries that have it")
    result.recovery = next(iter(recoveries), None)
    spread = [{name: value for name, value in one.items() if name not in ("container", "recovery")} for one in spread]
    _keep_our_clouds([_moved(one, result, out_of_reach) for one in spread] if is_moved else spread, result, errors)
    return result


def _container(candidates: list[Json], errors: ValidationErrors) -> str | None:
    ours = [one for one in candidates if one.get("cloud", "*") in ("*", *registry.CLOUDS)]
    # On Kubernetes every image is a container's.
    images = {
        one.get("container", one.get("image") if one.get("cloud") in _KUBERNETES else None)
        for one in ours or candidates
    }
    if len(images) > 1:
        errors.add("resources.image_id", "the container must be the same for all alternatives; job_image overrides it")
    return next(iter(images), None)


def _moved(candidate: Json, result: Resources, out_of_reach: Collection[str]) -> Json:
    """Without its place, and without the names that only a cloud which is not in use would know."""
    cloud = candidate.get("cloud", "*")
    moved = {name: value for name, value in candidate.items() if name not in _PLACE}
    if cloud in _KUBERNETES:
        moved.pop("image", None)
    if cloud not in ("*", *registry.CLOUDS) or cloud in out_of_reach:
        for name in ("instance_type", "image"):
            if name in moved:
                result.warnings.append(
                    f"The task's {name} {printable(moved.pop(name))} is left out: it is {printable(cloud)}'s."
                )
    return moved


def _keep_our_clouds(candidates: list[Json], result: Resources, errors: ValidationErrors) -> None:
    ours = {"*", *registry.CLOUDS}
    for candidate in (_with_infra(one) for one in candidates if one.get("cloud", "*") in ours):
        if candidate not in result.candidates:
            result.candidates.append(candidate)
    foreign = ", ".join(sorted({printable(one.get("cloud", "*")) for one in candidates} - ours))
    if foreign and result.candidates:
        result.warnings.append(f"The task's alternatives on {foreign} are left out: there is no such cloud here.")
    elif foreign:
        clouds = ", ".join(registry.CLOUDS)
        result.candidates = [{}]
        errors.add("resources.infra", f"{foreign} is not one of {clouds}; to run it on those, add -e cluster_infra='*'")


def _override(shared: Json, own: Json) -> Json:
    labels = {**shared.get("labels", {}), **own.get("labels", {})}
    if "image" in own or "container" in own:
        shared = {name: value for name, value in shared.items() if name not in ("image", "container")}
    return {**shared, **own, **({"labels": labels} if labels else {})}


def _spread(candidate: Json, is_ordered: bool) -> list[Json]:
    """One candidate for each accelerator of an ordered list, and for each region that has an image of its own."""
    spread = [candidate]
    if is_ordered and isinstance(candidate.get("accelerators"), list):
        spread = [{**candidate, "accelerators": one} for one in candidate["accelerators"]]
    if isinstance(images := candidate.get("image"), dict):
        regions = [region for region in images if candidate.get("region", "*") in ("*", region)] or list(images)
        spread = [{**one, "region": region, "image": images[region]} for one in spread for region in regions]
    return spread


def _with_infra(candidate: Json) -> Json:
    infra = re.sub(r"(^\*|/\*)+$", "", "/".join(candidate.get(part, "*") for part in _PLACE))
    options = {name: value for name, value in candidate.items() if name not in _PLACE}
    return {**options, "infra": [infra]} if infra else options


class _Block:
    """`resources` itself, or one entry of its any_of or ordered."""

    def __init__(self, prefix: str, fields: Json, overridden: Collection[str], errors: ValidationErrors) -> None:
        self._prefix = prefix
        self._errors = errors
        errors.add_unknown(prefix, fields, (*OPTION_OF, *_ONLY_AT_TOP, *policy.FIELDS), {**_REFUSED, **_ONLY_AT_TOP})
        asked = (policy.read_field(prefix + name, fields.get(name), errors) for name in policy.FIELDS)
        self._recovery = next((one for one in asked if one is not None), None)
        self._fields = {
            name: value
            for name, value in fields.items()
            if name in OPTION_OF and OPTION_OF[name] not in overridden and not is_empty(value)
        }

    def options(self) -> Json:
        options = {
            **{name: self._text(name) for name in _SAME_TEXT},
            "disk_size": self._text("disk_size") or self._text("ephemeral_storage"),
            **self._place(),
            "accelerators": self._accelerators(),
            "spot": self._errors.flag(self._prefix + "use_spot", self._fields.get("use_spot")),
            **self._images(),
            "ports": self._texts("ports", self._fields["ports"]) if "ports" in self._fields else None,
            "labels": {name: value or "" for name, value in self._text_mapping("labels").items()} or None,
            "volumes": self._volumes() or None,
            "recovery": self._recovery,
        }
        return {name: value for name, value in options.items() if value is not None}

    def _refuse(self, name: str, reason: str) -> None:
        self._errors.add(self._prefix + name, reason)

    def _text(self, name: str) -> str | None:
        return values.text(self._errors.text(self._prefix + name, self._fields.get(name)))

    def _texts(self, name: str, value: object) -> list[str]:
        items = value if isinstance(value, list) else [value]
        return [text for item in items if (text := self._errors.text(self._prefix + name, item))]

    def _text_mapping(self, name: str, value: object = None) -> dict[str, str | None]:
        mapping = self._errors.mapping(self._prefix + name, self._fields.get(name, value))
        return {key: self._errors.text(f"{self._prefix}{name}.{key}", one) for key, one in mapping.items()}

    def _place(self) -> Json:
        place = {part: self._text(part) for part in _PLACE}
        if infra := self._text("infra"):
            parts = [part.strip() or "*" for part in infra.split("/")]
            if any(place.values()) or len(parts) > len(_PLACE):
                self._refuse("infra", "it is cloud[/region[/zone]], and cannot go with cloud, region or zone")
            place = dict(zip(_PLACE, [*parts, "*", "*"], strict=False))
        return {**place, "cloud": place["cloud"] and place["cloud"].lower()}

    def _accelerators(self) -> str | list[str] | None:
        if {"gpus", "accelerators"} <= self._fields.keys():
            self._refuse("gpus", "it cannot go with accelerators")
        name = "gpus" if "gpus" in self._fields else "accelerators"
        if isinstance(value := self._fields.get(name), list):
            return [one for item in value for one in self._models(name, item)]
        return ",".join(self._models(name, value)) or None

    def _models(self, name: str, value: object) -> list[str]:
        if not isinstance(value, dict):
            return self._texts(name, value)
        counts = {model: self._errors.text(self._prefix + name, count) for model, count in value.items()}
        return [f"{model}:{count}" if count else model for model, count in counts.items()]

    def _images(self) -> Json:
        by_region = isinstance(self._fields.get("image_id"), dict)
        texts = self._text_mapping("image_id") if by_region else {"*": self._text("image_id")}
        given = {region: one for region, one in texts.items() if one}
        if "docker" in given:
            given["docker"] = CONTAINER + given["docker"].removeprefix(CONTAINER)
        containers = {one.removeprefix(CONTAINER).strip() for one in given.values() if one.startswith(CONTAINER)}
        if len(containers) > 1:
            self._refuse("image_id", "the container must be the same in all regions")
        # SkyPilot's own images stand for the cloud's default, which follows the hardware.
        images = {region: one for region, one in given.items() if not one.startswith((CONTAINER, "skypilot:"))}
        arguments = self._text_mapping("accelerator_args")
        for name, value in arguments.items():
            if value and name != "runtime_version" and not (name == "tpu_vm" and values.as_boolean(value)):
                self._refuse(f"accelerator_args.{name}", "only runtime_version and tpu_vm: true are supported")
        if arguments.get("runtime_version") and any(images.values()):
            self._refuse("image_id", "it cannot go with accelerator_args.runtime_version")
        image = images if by_region and images else images.get("*") or arguments.get("runtime_version")
        return {"image": image, "container": min(containers, default=None)}

    def _volumes(self) -> list[Json]:
        listed = self._fields.get("volumes", [])
        volumes = []
        for index, entry in enumerate(listed if isinstance(listed, list) else [listed]):
            name = f"volumes[{index}]"
            given: Json = self._text_mapping(name, entry)
            self._errors.add_unknown(f"{self._prefix}{name}.", given, _VOLUME_OPTIONS, {})
            given["auto_delete"] = self._errors.flag(f"{self._prefix}{name}.auto_delete", given.get("auto_delete"))
            volumes.append({ours: given[key] for key, ours in _VOLUME_OPTIONS.items() if given.get(key) is not None})
        return volumes


def _autostop(value: object, errors: ValidationErrors) -> Json:
    if is_empty(value):
        return {}
    name = "resources.autostop"
    given = value if isinstance(value, dict) else {"idle_minutes": value}
    no_hooks = dict.fromkeys(("hook", "hook_timeout"), "there are no hooks")
    errors.add_unknown(f"{name}.", given, ("idle_minutes", "down", "wait_for"), no_hooks)
    if given.get("wait_for") not in (None, "", "jobs_and_ssh"):
        errors.add(f"{name}.wait_for", "a node is idle only without jobs and logins, as with jobs_and_ssh")
    time = (errors.text(name, given.get("idle_minutes")) or "true").strip().lower()
    switch = None if time.isdigit() else values.as_boolean(time)
    if switch is False or re.fullmatch("-[0-9]+", time):
        return {"idle_timeout": "off"}
    if not re.fullmatch("[0-9]{1,6}[mhdw]?", time := _DEFAULT_IDLE_TIME if switch else time):
        errors.add(name, "must be true, false, minutes, or a time such as 2h")
    # SkyPilot's 0 means as soon as it is idle.
    time = "1m" if re.fullmatch("0+[mhdw]?", time) else f"{time}m" if time.isdigit() else time
    is_down = errors.flag(f"{name}.down", given.get("down"))
    return {"idle_timeout": time, "idle_action": "down" if is_down else "stop"}
