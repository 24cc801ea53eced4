"""The node role's variables, parsed. The controller does this too, before anything is rented."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..base import values
from ..base.errors import invalid, printable
from ..model.volumes import Mount
from .idle import idle
from .volumes import volume_list


@dataclass(frozen=True)
class NodeSpec:
    """`rules`, `idle` and `system` hold only what was given, since the rest stays as the nodes remember it."""

    rules: dict[str, list[str]]
    idle: dict[str, Any]
    volumes: list[Mount]
    system: dict[str, Any]
    keeps_ports: bool

    def rules_over(self, remembered: Mapping[str, Any]) -> dict[str, Any]:
        rules = {**remembered, **self.rules}
        if self.keeps_ports:
            rules["ports"] = list(map(str, values.ports([*remembered["ports"], *rules["ports"]])))
        return rules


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
        {name: parse_one(given[name]) for name, parse_one in _SYSTEM_SETTINGS.items() if name in given},
        values.boolean("cluster_keep_ports", given.get("keep_ports", False)),
    )


def _interfaces(value: object) -> list[str]:
    names = values.items(value)
    if odd := [name for name in names if not re.fullmatch(r"\w[\w.-]{0,14}\*?", name, re.ASCII)]:
        raise invalid(
            f"node_trusted_interfaces: '{printable(odd[0])}' is not a name", "Write it like tailscale0 or tun*."
        )
    return names


def _nccl(value: object) -> dict[str, str | None]:
    """None keeps a name out that the role would set."""
    if not isinstance(value, Mapping):
        raise invalid("node_nccl must be a mapping", "Write it like {NCCL_DEBUG: WARN}.")
    settings = {
        str(name): None if one is None else str(int(one) if isinstance(one, bool) else one)
        for name, one in value.items()
    }
    for name, text in settings.items():
        if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name) or not (text or "").isprintable():
            raise invalid(f"node_nccl: '{printable(name)}' is not a name in capitals with a value on one line")
    return settings


_SYSTEM_SETTINGS: dict[str, Callable[[object], Any]] = {
    "auto_upgrades": lambda value: values.boolean("node_auto_upgrades", value),
    "trusted_interfaces": _interfaces,
    "nccl": _nccl,
}
