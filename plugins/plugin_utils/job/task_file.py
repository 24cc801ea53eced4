"""A SkyPilot task file. What we cannot honour is refused by name, all of it in one message."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.spec.request import MAX_COUNT
from . import plain_yaml
from .validation import MUST_BE_TEXT, ValidationErrors

_TEXTS = ("name", "num_nodes", "setup", "run")
_MAPPINGS = ("resources", "file_mounts", "volumes", "service", "config")
FIELDS = (*_TEXTS, *_MAPPINGS, "workdir", "envs", "secrets", "experimental", "api_server_access")
_REFUSED = {
    "pool": "there are no pools",
    "event_callback": "there are no callbacks",
    "managed_secrets": "no secrets are stored here; name them in secrets",
    **dict.fromkeys(("inputs", "outputs"), "nothing is estimated from them"),
    **dict.fromkeys(("primary_tasks", "termination_delay"), "tasks run one after another, not side by side"),
}
MAX_TASKS = 50


@dataclass(frozen=True)
class Task:
    """In `envs` and `secrets`, None asks for a value from outside. No variable is filled in yet."""

    path: Path
    name: str | None
    num_nodes: int
    workdir: str | Json | None
    envs: dict[str, str | None]
    setup: str
    run: str
    resources: Json
    file_mounts: Json
    volumes: Json
    service: Json
    config: Json
    errors: ValidationErrors
    secrets: dict[str, str | None] = field(repr=False)


def read(path: Path, errors: ValidationErrors) -> list[Task]:
    """One task, or those of a pipeline in their order."""
    documents = plain_yaml.load_all(plain_yaml.read_text(path), str(path))
    if not documents or not all(isinstance(one, dict) and one for one in documents):
        next_step = "It needs fields such as resources and run. For a shell script, use job_script."
        raise invalid(f"{path} is not a task file", next_step)
    header: Json = {}
    if len(documents) > 1 and documents[0].keys() <= {"name", "execution", "primary_tasks", "termination_delay"}:
        header = documents.pop(0)
        errors.add_unknown("", header, ("name", "execution"), _REFUSED)
        if str(header.get("execution") or "serial").lower() != "serial":
            errors.add("execution", _REFUSED["primary_tasks"])
    if len(documents) > MAX_TASKS:
        raise invalid(f"{path} holds over {MAX_TASKS} tasks")
    if len(documents) == 1:
        return [_task(path, {"name": header.get("name"), **documents[0]}, errors)]
    return [_task(path, one, errors.below(f"task {number}: ")) for number, one in enumerate(documents, 1)]


def _task(path: Path, content: Json, errors: ValidationErrors) -> Task:
    errors.add_unknown("", content, FIELDS, _REFUSED)
    if errors.flag("api_server_access", content.get("api_server_access")):
        errors.add("api_server_access", "there is no API server")
    texts = {name: errors.text(name, content.get(name)) for name in _TEXTS}
    mappings = {name: errors.mapping(name, content.get(name)) for name in _MAPPINGS}
    # The older name of `config`.
    experimental = errors.mapping("experimental", content.get("experimental"))
    errors.add_unknown("experimental.", experimental, ["config_overrides"], {})
    mappings["config"] |= errors.mapping("experimental.config_overrides", experimental.get("config_overrides"))
    workdir = content.get("workdir")
    return Task(
        path=path,
        name=texts["name"],
        num_nodes=values.whole_number(f"{path}: num_nodes", texts["num_nodes"] or 1, 1, MAX_COUNT),
        workdir=workdir if isinstance(workdir, dict) else errors.text("workdir", workdir),
        envs=_variables("envs", content, errors),
        secrets=_variables("secrets", content, errors),
        setup=texts["setup"] or "",
        run=texts["run"] or "",
        errors=errors,
        **mappings,
    )


def _variables(section: str, content: Mapping[str, Any], errors: ValidationErrors) -> dict[str, str | None]:
    given = content.get(section)
    if section == "secrets" and isinstance(given, list):
        # Names of secrets that SkyPilot's server keeps, as in `secrets:workspace.TOKEN`.
        return {(errors.text(section, one) or "").removeprefix("secrets:").rpartition(".")[2]: None for one in given}
    variables = errors.mapping(section, given)
    for name, value in variables.items():
        if isinstance(value, (list, dict)):
            errors.add(f"{section}.{name}", MUST_BE_TEXT)
    return {name: "" if isinstance(value, (list, dict)) else value for name, value in variables.items()}
