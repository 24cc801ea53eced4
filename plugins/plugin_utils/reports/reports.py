"""What the playbooks print about one cluster, as lines of text."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence

from ...module_utils.base import awx_job
from ...module_utils.base.values import Json
from ...module_utils.reconciler import view
from .formatting import dollars, expiry, node_table, place


def up(
    cluster: Json,
    hosts: Sequence[Json],
    dashboard_port: int | None,
    notes: Sequence[str] = (),
    jump_host: str | None = None,
    login: str | None = None,
) -> list[str]:
    """`login` is a command that knows the nodes by name."""
    head = hosts[0]["variables"]
    key_file = None if awx_job.is_running() else head.get("ansible_ssh_private_key_file")
    key = ["-i", key_file] if key_file else []
    target = shlex.join([*key, "-p", str(head["ansible_port"]), f"{head['ansible_user']}@{head['ansible_host']}"])
    ssh = f"ssh {head['ansible_ssh_common_args']}"
    if awx_job.is_running():  # Its files are gone when its user reads this.
        ssh = shlex.join(["ssh", *(["-J", jump_host] if jump_host else [])])
    if login:
        ssh, target = login, hosts[0]["name"]
    enforcer = ", when the reap playbook runs" if cluster["expiry_enforced_by"] == "reaper" else ""
    lines = [
        f"{cluster['name']} is up on {place(cluster)}.",
        *node_table(cluster),
        f"Cost:       {dollars(cluster['hourly_cost'])}",
        f"Expires:    {expiry(cluster)}{enforcer}",
        f"Log in:     {ssh} {target}",
    ]
    if dashboard_port:
        lines += [
            f"Dashboard:  {ssh} -N -L {dashboard_port}:127.0.0.1:{dashboard_port} {target}",
            f"            then open http://127.0.0.1:{dashboard_port}; the token is in ~/.ray/auth_token on the head",
        ]
    return [*lines, *notes, f"Delete:     {view.down_command(cluster['name'])}"]


def unfinished(cluster: Json) -> list[str]:
    return [
        f"{cluster['name']} is not ready, but it is rented and billing: {dollars(cluster['hourly_cost'])}.",
        f"Fix the error above and run up again, or delete it: {view.down_command(cluster['name'])}",
    ]


def outcome(result: Json, planned: bool) -> list[str]:
    cluster, actions = result["cluster"], result["actions"]
    name, state = cluster["name"], "gone" if cluster["state"] == "absent" else cluster["state"]
    if not actions:
        title = f"There is no cluster {name}." if state == "gone" else f"{name} is {state}; nothing to do."
    else:
        title = f"Check mode: this would leave {name} {state}." if planned else f"{name} is {state}."
    if result["kept"]:
        title = view.still_rented(name, cluster["hourly_cost"], result["kept"])
    if not cluster["nodes"]:
        return [title, *([view.volumes_left(name, result["volumes_left"])] if result["volumes_left"] else [])]
    total = result["cost_until_expiry"]
    cost = dollars(cluster["hourly_cost"]) + ("" if total is None else f", ${total:,.2f} until the expiry")
    return [title, *node_table(cluster), f"Cost:     {cost}", f"Expires:  {expiry(cluster)}"]


REPORTS: dict[str, Callable[..., list[str]]] = {report.__name__: report for report in (up, unfinished, outcome)}
