"""A failed task of our playbooks. Ansible prints all of its result as one line of JSON, so that is kept small."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils.base.values import Json
from . import compat, output

_KEPT = ("changed", "failed", "error_kind", "warnings", "deprecations")


def told(message: str) -> str:
    """Shows a message of several lines, which JSON would run together. Gives what is left for the task to say."""
    cause, *rest = message.split("\n")
    if rest:
        output.show([cause, *rest])
    return f"{cause.rstrip('.:?')}: see above." if rest else cause


def shortened(result: Mapping[str, Any]) -> Json:
    short = {key: result[key] for key in _KEPT if key in result} | {"msg": told(str(result["msg"]))}
    plain = {key: value for key, value in result.items() if key not in ("exception", "invocation", *_KEPT[3:])}
    _file().parent.mkdir(parents=True, exist_ok=True)
    _file().write_text(json.dumps({"short": short["msg"], "whole": plain}, default=str), encoding="ascii")
    return short


def whole(result: Mapping[str, Any]) -> Json:
    """A registered result, with what `shortened` took out."""
    last = json.loads(_file().read_bytes()) if result.get("failed") and _file().exists() else {}
    return dict(last["whole"] if last and last["short"] == result.get("msg") else result)


def _file() -> Path:
    return compat.run_folder() / "last-failure.json"
