"""What Ray and Slurm think of the cluster's nodes, asked on the head through their own commands."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..slurm import slurm, slurm_config
from ..system.machine import NodeError, attempt

RAY = "/usr/local/bin/ray"
Members = Sequence[Mapping[str, Any]]


def complaints(engine: str, members: Members, head: str) -> dict[str, str]:
    """By node name. An engine that gives no answer is the head's problem."""
    try:
        return _VIEWS[engine](members)
    except NodeError as error:
        return {head: f"{engine.title()} gives no list of nodes: {error}"}


def _ray(members: Members) -> dict[str, str]:
    arguments = ("list", "nodes", "--format=json", "--limit=10000", "--filter=state=ALIVE")
    done = attempt(RAY, *arguments, timeout=60, stderr=subprocess.PIPE)
    try:
        alive = {node["node_ip"]: node["resources_total"].get("GPU", 0) for node in json.loads(done.stdout)}
    except (ValueError, KeyError, TypeError):
        raise NodeError((done.stderr or done.stdout).strip().rpartition("\n")[2]) from None
    found = {}
    for member in members:
        if member["address"] not in alive:
            found[member["name"]] = "Ray does not report it alive"
        elif alive[member["address"]] < member["gpu_count"]:
            found[member["name"]] = f"Ray knows {alive[member['address']]:g} of its {member['gpu_count']} GPUs"
    return found


def _slurm(members: Members) -> dict[str, str]:
    states, found = slurm.node_states(), {}
    for name, slurm_name in slurm_config.node_names([member["name"] for member in members]).items():
        if slurm_name not in states:
            found[name] = "Slurm does not know it"
        elif not states[slurm_name].is_serving:
            found[name] = f"Slurm reports it {states[slurm_name]}"
    return found


_VIEWS: dict[str, Callable[[Members], dict[str, str]]] = {"ray": _ray, "slurm": _slurm}
