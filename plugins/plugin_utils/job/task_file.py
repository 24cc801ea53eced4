"""A SkyPilot task file. What we cannot honour is refused by name, all of it in one message."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from ...module_utils.spec.request import MAX_COUNT
from . import plain_yaml

FIELDS = ("name", "workdir", "num_nodes", "resources", "envs", "secrets", "file_mounts", "setup", "run")
_REFUSED = {
    "volumes": "SkyPilot's named volumes do not exist here; use resources.volumes",
    "service": "there is no serving",
    "pool": "there are no pools",
    "config": "SkyPilot's settings have no effect here",
    "experimental": "SkyPilot's settings have no effect here",
}
_MUST_BE_TEXT = "must be text; quote it if it starts with { or ["
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


class ValidationErrors:
    def __init__(self, source: object) -> None:
        self._source = source
        self._reasons: dict[str, str] = {}

    def add(self, name: str, reason: str) -> None:
        self._reasons[printable(name)] = reason

    def add_unknown(
        self, prefix: str, block: Mapping[str, Any], known: Collection[str], reasons: Mapping[str, str]
    ) -> None:
        for name, value in block.items():
            if name in reasons:
                if not is_empty(value):
                    self.add(prefix + name, reasons[name])
            elif name not in known:
                similar = difflib.get_close_matches(name.lower()[:100], known, 1)
                self.add(prefix + name, "unknown field" + (f"; did you mean {similar[0]}?" if similar else ""))

    def text(self, name: str, value: object) -> str | None:
        if isinstance(value, str) or is_empty(value):
            return str(value) if value else None
        self.add(name, _MUST_BE_TEXT)
        return None

    def mapping(self, name: str, value: object) -> dict[str, Any]:
        if isinstance(value, dict):
            return value
        if not is_empty(value):
            self.add(name, "must be a mapping")
        return {}

    def raise_any(self) -> None:
        if self._reasons:
            listed = ", ".join(f"{name} ({reason})" for name, reason in list(self._reasons.items())[:20])
            raise invalid(f"{self._source}: cannot honour {listed}", "Change or remove that in the file.")


def is_empty(value: object) -> bool:
    return values.is_blank(value) or value in ([], {})


@dataclass(frozen=True)
class Task:
    """In `envs` and `secrets`, None asks for a value from outside."""

    path: Path
    name: str | None
    num_nodes: int
    workdir: str | None
    file_mounts: dict[str, str]
    envs: dict[str, str | None]
    setup: str
    run: str
    resources: dict[str, Any]
    secrets: dict[str, str | None] = field(repr=False)


def read(path: Path, errors: ValidationErrors) -> Task:
    content = plain_yaml.load(plain_yaml.read_text(path), str(path))
    if not isinstance(content, dict) or not content:
        next_step = "It needs fields such as resources and run. For a shell script, use job_script."
        raise invalid(f"{path} is not a task file", next_step)
    errors.add_unknown("", content, FIELDS, _REFUSED)
    if isinstance(content.get("workdir"), dict) and content.pop("workdir"):
        errors.add("workdir", "a git address is not supported; clone it in setup")
    texts = {name: errors.text(name, content.get(name)) for name in ("name", "num_nodes", "workdir", "setup", "run")}
    return Task(
        path=path,
        name=texts["name"],
        num_nodes=values.whole_number(f"{path}: num_nodes", texts["num_nodes"] or 1, 1, MAX_COUNT),
        workdir=texts["workdir"],
        file_mounts=_file_mounts(errors.mapping("file_mounts", content.get("file_mounts")), errors),
        envs=_variables("envs", content, errors),
        secrets=_variables("secrets", content, errors),
        setup=texts["setup"] or "",
        run=texts["run"] or "",
        resources=errors.mapping("resources", content.get("resources")),
    )


def _variables(section: str, content: Mapping[str, Any], errors: ValidationErrors) -> dict[str, str | None]:
    variables = errors.mapping(section, content.get(section))
    for name, value in variables.items():
        if isinstance(value, (list, dict)):
            errors.add(f"{section}.{name}", _MUST_BE_TEXT)
    return variables


def _file_mounts(mounts: Mapping[str, Any], errors: ValidationErrors) -> dict[str, str]:
    local = {}
    for destination, source in mounts.items():
        if is_empty(source):
            errors.add(f"file_mounts.{destination}", "has no source")
        elif not isinstance(source, str) or _URL.match(source):
            errors.add(f"file_mounts.{destination}", "only local paths are sent; download a bucket in setup")
        else:
            local[destination] = source
    return local
