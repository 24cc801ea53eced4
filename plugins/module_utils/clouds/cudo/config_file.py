"""The file of keys and contexts that cudoctl writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...base import values
from ...base.errors import FleetError, Kind, printable
from ...http import replies
from ...spec import settings

USUAL_PATH = "~/.config/cudo/cudo.yml"


@dataclass(frozen=True)
class Context:
    key: settings.Found
    project: str | None


def read(named_path: str | None, named_context: str | None) -> Context | None:
    """None if nobody has logged in. A file or a context that the user names must exist."""
    path = named_path or USUAL_PATH
    config = _load(path)
    contexts, keys = _by_name(config.get("contexts")), _by_name(config.get("keys"))
    if not (contexts or keys or named_path or named_context):
        return None
    if not config:
        raise _error(path, "is missing or empty", "Check cudo_config_file and cudo_context.")
    if config.get("configVersion", "v0") != "v0":
        raise _error(path, "has a configVersion other than v0", "Set CUDO_API_KEY and CUDO_PROJECT_ID instead.")
    name = named_context or values.text(config.get("current-context"))
    if name not in contexts:
        problem = f"has no context '{printable(name)}'" if name else "has no current-context"
        raise _error(path, problem, f"Set cudo_context to one of: {printable(', '.join(contexts)) or 'none'}.")
    # A context holds the name of a key. That is not quoted, since people put the key itself there.
    key = values.text(keys.get(str(contexts[name].get("key")), {}).get("key"))
    if not key:
        problem = f"has no key of the name that the context '{printable(name)}' gives"
        raise _error(path, problem, "A context's key is the name of an entry in keys.")
    source = f"the context '{printable(name)}' of the file {path}"
    return Context(settings.Found(key, source), values.text(contexts[name].get("project")))


def _load(path: str) -> Mapping[str, Any]:
    text = settings.from_file(path)
    if text is None:
        return {}
    import yaml

    try:
        # This loader keeps every value as text: a key or a project may look like a number.
        config = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError):
        config = None  # The parser's message would quote the file, keys included.
    if not isinstance(config, dict):
        raise _error(path, "is not a YAML mapping", "Repair or remove the file.")
    return config


def _by_name(entries: object) -> dict[str, Mapping[str, Any]]:
    return {str(entry["name"]): entry for entry in replies.as_dicts(entries) if "name" in entry}


def _error(path: str, problem: str, next_step: str) -> FleetError:
    return FleetError(Kind.AUTH, f"{printable(path)} {problem}", next_step)
