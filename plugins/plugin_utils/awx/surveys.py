"""A template's survey, from the keys of its questions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.base.values import Json

EACH_CLOUD = "<cloud>"


def for_each_cloud(words: Sequence[str], clouds: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(word.replace(EACH_CLOUD, cloud) for word in words for cloud in clouds))


def options(entry: Json, questions: Json, presets: Json, clouds: Sequence[str]) -> dict[str, Any]:
    if not entry.get("survey"):
        return {"survey_enabled": False}
    spec = [_question(key, questions[key], {"cluster_clouds": clouds, **presets}, clouds) for key in entry["survey"]]
    return {"survey_enabled": True, "survey_spec": {"name": entry["name"], "description": "", "spec": spec}}


def _question(key: str, given: Json, presets: Json, clouds: Sequence[str]) -> Json:
    question = {"variable": key, "type": "text", "required": False, "default": "", "min": 0, "max": 1024} | given
    if "choices" in question:
        question["choices"] = for_each_cloud(given["choices"], clouds)
    # A blank answer beats the template's variable, so that variable must be the answer on offer.
    if (preset := presets.get(str(question["variable"]))) is not None:
        question["default"] = as_answer(preset, "\n" if question["type"] in ("multiselect", "textarea") else ",")
    return question


def as_answer(value: object, separator: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return separator.join(f"{key}:{member}" for key, member in value.items())
    return separator.join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
