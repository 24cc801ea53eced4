"""What the playbooks print, as lines of text."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from ..module_utils.errors import printable

Json = Mapping[str, Any]


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [list(header), *(["-" if value is None else printable(value) for value in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:.2f}/h"


def _gpus(thing: Json) -> str | None:
    return thing["accelerator"] and f"{thing['accelerator']}:{thing['accelerator_count']}"


def _place(thing: Json) -> str:
    return printable("/".join(filter(None, (thing["cloud"], thing["region"], thing["zone"]))))


def _expiry(cluster: Json) -> str:
    if not cluster["expires_at"]:
        return "never"
    minutes = round(
        (datetime.fromisoformat(cluster["expires_at"].replace("Z", "+00:00")).timestamp() - time.time()) / 60
    )
    return f"{cluster['expires_at']} ({f'in {minutes // 60}h {minutes % 60:02}m' if minutes >= 0 else 'passed'})"


def _nodes(cluster: Json) -> list[str]:
    rows = [
        (
            node["name"],
            node["state"],
            _gpus(node),
            node["ssh_host"] and f"{node['ssh_user']}@{node['ssh_host']}:{node['ssh_port']}",
            node["id"],
        )
        for node in cluster["nodes"]
    ]
    return table(("NODE", "STATE", "GPUS", "SSH", "ID"), rows)


def _down_command(cluster: Json) -> str:
    return f"ansible-playbook gpufleet.cloud.down -e cluster_name={cluster['name']}"


def up(cluster: Json, hosts: Sequence[Json], dashboard_port: int | None, notes: Sequence[str] = ()) -> list[str]:
    head = hosts[0]["variables"]
    key = ["-i", head["ansible_ssh_private_key_file"]] if "ansible_ssh_private_key_file" in head else []
    target = shlex.join([*key, "-p", str(head["ansible_port"]), f"{head['ansible_user']}@{head['ansible_host']}"])
    ssh = f"ssh {head['ansible_ssh_common_args']}"
    enforcer = ", when the reap playbook runs" if cluster["expiry_enforced_by"] == "reaper" else ""
    lines = [
        f"{cluster['name']} is up on {_place(cluster)}.",
        *_nodes(cluster),
        f"Cost:       {dollars(cluster['hourly_cost'])}",
        f"Expires:    {_expiry(cluster)}{enforcer}",
        f"Log in:     {ssh} {target}",
    ]
    if dashboard_port:
        lines += [
            f"Dashboard:  {ssh} -N -L {dashboard_port}:127.0.0.1:{dashboard_port} {target}",
            f"            then open http://127.0.0.1:{dashboard_port}; the token is in ~/.ray/auth_token on the head",
        ]
    return [*lines, *notes, f"Give back:  {_down_command(cluster)}"]


def unfinished(cluster: Json) -> list[str]:
    return [
        f"{cluster['name']} is not ready, but it is rented and billing: {dollars(cluster['hourly_cost'])}.",
        f"Mend the error above and run up again, or give it back: {_down_command(cluster)}",
    ]


def outcome(result: Json, planned: bool) -> list[str]:
    cluster, actions = result["cluster"], result["actions"]
    name, state = cluster["name"], "gone" if cluster["state"] == "absent" else cluster["state"]
    if not actions:
        title = f"There is no cluster {name}." if state == "gone" else f"{name} is {state}; nothing to do."
    else:
        title = f"Check mode: this would leave {name} {state}." if planned else f"{name} is {state}."
    return [title, *([*_nodes(cluster), f"Cost: {dollars(cluster['hourly_cost'])}"] if cluster["nodes"] else [])]


def status(clusters: Sequence[Json]) -> list[str]:
    if not clusters:
        return ["No clusters."]
    lines = []
    for cluster in clusters:
        summary = (
            f"{cluster['state']} on {_place(cluster)}, {dollars(cluster['hourly_cost'])}, expires {_expiry(cluster)}"
        )
        lines += [f"{cluster['name']}: {summary}", *(f"  {line}" for line in _nodes(cluster))]
    costs = [cluster["hourly_cost"] for cluster in clusters]
    return [*lines, f"Total: {'at least ' if None in costs else ''}{dollars(sum(filter(None, costs)))}"]


def offers(result: Json) -> list[str]:
    rows = [
        (
            _place(offer),
            offer["instance_type"],
            _gpus(offer),
            offer["fixed_count"] or "any",
            dollars(offer["hourly_cost"]),
        )
        for offer in result["offers"]
    ]
    lines = table(("WHERE", "INSTANCE TYPE", "GPUS", "NODES", "PRICE A NODE"), rows) if rows else ["No offer fits."]
    return lines + [f"Ruled out: {entry['cloud']}: {entry['reason']}" for entry in result["ruled_out"]]


def job(host: str, result: Json) -> list[str]:
    uncoloured = (re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", line).expandtabs() for line in result["stdout_lines"])
    return [f"[{host}] {''.join(filter(str.isprintable, line))}" for line in uncoloured]


REPORTS: dict[str, Callable[..., list[str]]] = {
    report.__name__: report for report in (up, unfinished, outcome, status, offers, job)
}
