"""Credentials, which are made empty, and their types.

An earlier release made types with required fields. One empty credential of such a type keeps every job from starting,
and AWX lets no type in use change its fields. Nor does it show a secret, so one that was entered cannot be moved.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...module_utils.base.values import Json
from .choices import Choices
from .site import Site
from .step import Step

SECOND_NAME, SET_ASIDE = "{} v2", "{} (incomplete)"


def steps(owner: str, kind: Json, choices: Choices, site: Site) -> Iterator[Step]:
    """With no inputs given, awx.awx leaves alone what the user has entered."""
    is_ours = owner not in choices.credentials
    mine = site.find("credentials", owner) if is_ours else None
    its_type = next((one for one in site.credential_types if mine and one["id"] == mine["credential_type"]), None)
    if mine and its_type and all(map(mine["inputs"].get, _only_required_by(its_type, kind))):
        if its_type["name"] in (kind["name"], SECOND_NAME.format(kind["name"])) and not kind.get("built_in"):
            frozen = {"inputs": its_type["inputs"]} if _only_required_by(its_type, kind) else {}
            yield Step("credential_type", {**kind, "name": its_type["name"], **frozen})
        return
    is_deleted = mine is not None and not any(mine["inputs"].values())
    if mine and its_type:
        yield _out_of_the_way(owner, its_type, choices, is_deleted)
    name = kind["name"]
    if not kind.get("built_in"):
        present = next((one for one in site.credential_types if one["name"] == name), None)
        if present and _only_required_by(present, kind):
            users = site.read("credentials", {"credential_type": present["id"]})
            if any(not (is_deleted and mine and one["id"] == mine["id"]) for one in users):
                if not is_ours:
                    return
                name = SECOND_NAME.format(name)
        yield Step("credential_type", {**kind, "name": name})
    if is_ours:
        made = Step.of(choices, "credential", {"name": owner}, credential_type=name)
        yield replace(made, note="It starts empty: enter its secrets in AWX.")


def _only_required_by(present: Json, kind: Json) -> list[str]:
    """A copy of the earlier data file still asks for the earlier types."""
    is_as_earlier = kind.get("built_in") or kind.get("inputs", {}).get("required")
    return [] if is_as_earlier else list(present["inputs"].get("required", []))


def _out_of_the_way(owner: str, its_type: Json, choices: Choices, is_empty: bool) -> Step:
    how = {"state": "absent"} if is_empty else {"new_name": choices.named(SET_ASIDE.format(owner))}
    step = Step.of(choices, "credential", {"name": owner}, credential_type=its_type["name"], **how)
    note = f"It lacks a required field, which kept every job from starting. It is now called '{how.get('new_name')}'."
    return step if is_empty else replace(step, note=note)
