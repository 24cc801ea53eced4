"""The node role's variables, parsed. The controller does this too, before anything is rented."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..base import values
from ..model.volumes import Mount
from .idle import idle
from .volumes import volume_list


@dataclass(frozen=True)
class NodeSpec:
    """`rules` and `idle` hold only what was given, since the rest stays as the nodes remember it."""

    rules: dict[str, list[str]]
    idle: dict[str, Any]
    volumes: list[Mount]


def parse(variables: Mapping[str, Any]) -> NodeSpec:
    """A blank variable takes a task file's setting, in `fallbacks`, or else what the cluster role was asked for."""
    layers = (variables.get("of_cluster") or {}, variables.get("fallbacks") or {}, variables)
    given = {name: value for layer in layers for name, value in layer.items() if not values.is_blank(value)}
    rules = {name: list(values.cidrs(name, given[name])) for name in ("allowed_cidrs", "ssh_cidrs") if name in given}
    if "ports" in given:
        rules["ports"] = list(map(str, values.ports(given["ports"])))
    return NodeSpec(
        rules,
        idle.parse(given.get("idle_timeout"), given.get("idle_action")),
        volume_list.parse(given.get("volumes")),
    )
