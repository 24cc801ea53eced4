"""A task's `config`: SkyPilot's own settings. Those that we have an option for are honoured."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from .validation import ValidationErrors, is_empty

# Sections for places that we do not rent from.
_ELSEWHERE = ("azure", "kubernetes", "nebius", "runpod", "slurm", "ssh", "vast")


@dataclass
class Config:
    cluster: Json = field(default_factory=dict)  # Options of the cluster module.
    on_gcp: Json = field(default_factory=dict)  # Those that would act on other clouds too.
    container_options: list[str] = field(default_factory=list)


def translate(config: Json, may_use: Callable[[str], bool], errors: ValidationErrors) -> Config:
    """`may_use` tells whether the task can land on that cloud."""
    result = Config()
    for section, content in config.items():
        if is_empty(content) or section in _ELSEWHERE or (section in registry.OPT_IN and not may_use(section)):
            continue
        settings = (
            {f"{section}.{key}": one for key, one in content.items()}
            if isinstance(content, dict)
            else {section: content}
        )
        refused = [
            name for name, one in settings.items() if not is_empty(one) and not _honour(name, one, result, errors)
        ]
        if refused and (section not in registry.CLOUDS or may_use(section)):
            for name in refused:
                errors.add(f"config.{name}", "there is no option for it here")
    return result


def _honour(name: str, value: object, result: Config, errors: ValidationErrors) -> bool:
    shown = f"config.{name}"
    texts = value if isinstance(value, list) else [value]
    if name == "docker.run_options":
        result.container_options = container_options(shown, texts, errors)
    elif name == "gcp.vpc_name":
        result.cluster["gcp_network"] = errors.text(shown, value)
    elif name == "gcp.subnet_names" and len(texts) == 1:
        result.cluster["gcp_subnet"] = errors.text(shown, texts[0])
    elif name == "aws.specific_reservations":
        result.cluster["aws_capacity_reservation"] = [errors.text(shown, one) for one in texts]
    elif name in ("aws.disk_encrypted", "aws.prioritize_reservations"):
        return bool(errors.flag(shown, value))  # Both are always so.
    elif name == "gcp.enable_gpu_direct":
        result.on_gcp |= {"network_tier": "best"} if errors.flag(shown, value) else {}
    elif name == "gcp.managed_instance_group":
        given = errors.mapping(shown, value)
        errors.add_unknown(f"{shown}.", given, ("run_duration", "provision_timeout"), {})
        seconds = {key: errors.text(f"{shown}.{key}", one) for key, one in given.items()}
        options = {"ttl": seconds.get("run_duration"), "wait_timeout": seconds.get("provision_timeout")}
        result.on_gcp |= {"gcp_flex_start": True, **{key: f"{one}s" for key, one in options.items() if one}}
    else:
        # ECC is left on, which is what `false` asks for.
        return name == "nvidia_gpus.disable_ecc" and not errors.flag(shown, value)
    return True


def container_options(name: str, entries: list[object], errors: ValidationErrors) -> list[str]:
    """Each entry is split as a shell would, and none is given to one."""
    try:
        return [word for entry in entries for word in shlex.split(errors.text(name, entry) or "")]
    except ValueError:
        errors.add(name, "has a quote that is not closed")
        return []
