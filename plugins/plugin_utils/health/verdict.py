"""What the health playbook prints and publishes."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils.base.errors import printable
from ..reports.formatting import table
from .diagnosis import Problem, names
from .node_reports import NodeReport


def outcome(
    node_reports: Sequence[NodeReport], problems: Sequence[Problem], variables: Mapping[str, Any]
) -> dict[str, Any]:
    """`variables` are the `cluster_` variables that `up` needs to find and reach the cluster."""
    bad = [one for one in node_reports if any(problem.node == one.name for problem in problems)]
    beyond_up = {problem.node for problem in problems if not problem.is_cured_by_up}
    replace = [one.node_id for one in bad if one.node_id and one.name in beyond_up]
    needs_up = bool(replace) or any(problem.is_cured_by_up for problem in problems)
    count = len(node_reports) if any(one.not_ready == "missing" for one in node_reports) else None
    repair = {**variables, "cluster_count": count, "cluster_replace": ",".join(replace)}
    return {
        "healthy": not problems,
        "bad_nodes": [one.name for one in bad],
        "problems": [{"node": one.node, "check": one.check, "text": printable(one.text)} for one in problems],
        "not_checked": list(_gaps(node_reports)),
        "replace": replace,
        "command": _up_command(repair) if needs_up else None,
    }


def _up_command(variables: Mapping[str, Any]) -> str:
    words = ["ansible-playbook", "gpufleet.cloud.up"]
    for name, value in variables.items():
        if value:
            # Ansible splits name=value at spaces, and reads quotes in it.
            pair = f"{name}={value}"
            words += ["-e", pair if shlex.quote(pair) == pair else json.dumps({name: value})]
    return shlex.join(words)


def _gaps(node_reports: Sequence[NodeReport]) -> Iterator[str]:
    examined = [one for one in node_reports if one.local_checks]
    if unread := [one.name for one in examined if not one.local_checks["read_kernel_log"]]:
        yield f"the driver's log on {names(unread)}, which needs sudo"
    if not any(one.answers.get("peers", {}).get("engines") for one in examined):
        yield "Ray or Slurm, since no head that answered runs ours"
    left_out = [one for one in examined if "collect" not in one.answers]
    if without := [one.name for one in left_out if not one.local_checks["torch"]]:
        yield f"the all-reduce on {names(without)}: it is turned off, or no torch was found (see health_python)"
    if unfit := [one.name for one in left_out if one.local_checks["torch"]]:
        yield f"the all-reduce on {names(unfit)}, because of the problems found"


def lines(node_reports: Sequence[NodeReport], result: Mapping[str, Any]) -> list[str]:
    rows = [
        (
            one.name,
            "BAD" if one.name in result["bad_nodes"] else "ok" if one.local_checks else "unknown",
            one.local_checks.get("gpu_count"),
            one.local_checks.get("address"),
            _all_reduce_cell(one),
        )
        for one in node_reports
    ]
    shown = table(("NODE", "HEALTH", "GPUS", "ADDRESS", "ALL-REDUCE"), rows)
    shown += [f"Not checked: {gap}." for gap in result["not_checked"]]
    shown += [f"{one['node'] or 'Cluster'}: {one['text'].rstrip('.')}." for one in result["problems"]]
    if result["replace"]:
        has_head = any(one.is_head and one.node_id in result["replace"] for one in node_reports)
        shown.append(
            f"A replaced node loses its boot disk{', and a new head ends every job' if has_head else ''}. "
            "Without cluster_replace, up only restarts the engine and repairs the firewall and the mounts."
        )
    return [*shown, conclusion(result)]


def conclusion(result: Mapping[str, Any]) -> str:
    if result["healthy"]:
        return "Healthy."
    found = (
        f"Bad: {names(result['bad_nodes'])}." if result["bad_nodes"] else "Not healthy, but no one node is to blame."
    )
    return f"{found} Run: {result['command']}" if result["command"] else found


def _all_reduce_cell(node_report: NodeReport) -> str | None:
    if "collect" not in node_report.answers:
        return None
    return (
        f"{'failed' if node_report.answers['collect']['error'] else 'ok'} ({node_report.answers['start']['backend']})"
    )
