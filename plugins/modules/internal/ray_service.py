#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: ray_service
short_description: Internal to the ray role
description:
  - Runs this node's Ray under systemd, and restarts it only if its settings have changed.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  members:
    description: The cluster's hosts, head first. Packed by the action plugin.
    type: str
  token:
    description: The cluster's token.
    type: str
  port:
    description: The head's port.
    type: int
  dashboard_port:
    description: On the head's loopback.
    type: int
  object_store_memory:
    description: Bytes, or 0 for Ray's choice.
    type: int
  open_files:
    description: The service's limit.
    type: int
  rejoin:
    description: The head has just started anew.
    type: bool
  wait:
    description: Whether to wait until the node's Ray answers.
    type: bool
  user:
    description: The user that Ray runs as.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.ray
"""

import contextlib
import hashlib
import pwd
from pathlib import Path
from typing import Any

from ...module_utils.node.ray import SERVICE, VENV, token_file
from ...module_utils.node.system import services
from ...module_utils.node.system.machine import MANAGED, Machine, NodeError, login_user, run_module, service_state

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "token": {"type": "str", "no_log": True},
    "port": {"type": "int"},
    "dashboard_port": {"type": "int"},
    "object_store_memory": {"type": "int"},
    "open_files": {"type": "int"},
    "rejoin": {"type": "bool"},
    "wait": {"type": "bool"},
    "user": {"type": "str"},
    "timeout": {"type": "int"},
}
# Ray would pick these at random, and could land in the workers' range or on another Ray's ports.
PORTS = {
    "node-manager-port": 6391,
    "object-manager-port": 6392,
    "runtime-env-agent-port": 6393,
    "dashboard-agent-grpc-port": 6394,
    "dashboard-agent-listen-port": 6395,
    "metrics-export-port": 6396,
}
CLIENT_SERVER_PORT = 6397
UNIT = """\
[Unit]
Description=Ray {role} (gpufleet.cloud)
Wants=network-online.target
After=network-online.target gpufleet-mesh.service
StartLimitIntervalSec=0

[Service]
User={user}
WorkingDirectory=~
Environment=RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 GPUFLEET_SETTINGS={settings}
# Images set the paths of CUDA and of NCCL's plugins in the login profile.
ExecStart=/bin/bash -lc 'PATH="{venv}/bin:$$PATH" exec env "$$@"' bash \\
    NCCL_SOCKET_IFNAME=={interface} GLOO_SOCKET_IFNAME={interface} {venv}/bin/python {venv}/bin/ray start {arguments}
Restart=always
RestartSec=3
TimeoutStopSec=10
# One task that runs out of memory must not take the node's Ray with it.
OOMPolicy=continue
LimitNOFILE={open_files}
LimitMEMLOCK=infinity
TasksMax=infinity

[Install]
WantedBy=multi-user.target
"""
Member = dict[str, Any]


def start_arguments(machine: Machine, me: Member, head: Member) -> str:
    params = machine.params
    arguments = [
        "--block",
        "--disable-usage-stats",
        f"--node-ip-address={me['address']}",
        f"--num-gpus={me['gpu_count']}",
        # Left to detect TPUs, Ray asks a cloud's metadata server.
        f"""'--resources={{"TPU":{me["tpu_count"]}}}'""",
        *(f"--{name}={port}" for name, port in PORTS.items()),
        "--min-worker-port=10002",
        "--max-worker-port=19999",
    ]
    if params["object_store_memory"]:
        arguments.append(f"--object-store-memory={params['object_store_memory']}")
    if me is not head:
        return " ".join([*arguments, f"--address={head['address']}:{params['port']}"])
    dashboard = [
        "--include-dashboard=true",
        "--dashboard-host=127.0.0.1",
        f"--dashboard-port={params['dashboard_port']}",
    ]
    ports = [f"--port={params['port']}", f"--ray-client-server-port={CLIENT_SERVER_PORT}"]
    return " ".join([*arguments, "--head", *ports, *dashboard])


def write_user_files(machine: Machine, user: pwd.struct_passwd, me: Member, head: Member) -> None:
    if machine.params["token"]:
        machine.write(token_file(user), machine.params["token"], 0o600, user)
    # Without this file the head asks every cloud's metadata address, even with usage reports off.
    bootstrap = Path(user.pw_dir) / "ray_bootstrap_config.yaml"
    if me is head and not bootstrap.exists():
        machine.write(bootstrap, "{}\n", owner=user)
    address = f"{head['address']}:{machine.params['port']}"
    exports = f'export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_ADDRESS="${{RAY_ADDRESS:-{address}}}"'
    for command, program in (("ray", "ray"), ("ray-python", "python")):
        script = f'#!/bin/sh\n# {MANAGED}\n{exports}\nexec {VENV}/bin/{program} "$@"\n'
        machine.write(Path("/usr/local/bin", command), script, 0o755)


def runs_with(settings: str) -> bool:
    """Asks the live process, so that a run which died before its restart is made good by the next."""
    with contextlib.suppress(OSError):
        return settings.encode() in Path(f"/proc/{service_state(SERVICE)['MainPID']}/environ").read_bytes()
    return False


def work(machine: Machine) -> dict[str, Any]:
    params, user = machine.params, login_user(machine.params["user"])
    members = params["members"]
    head, me = members[0], next(member for member in members if member["name"] == params["name"])
    if not machine.check_mode and (odd := next((one for one in members if one["versions"] != head["versions"]), None)):
        raise NodeError(
            f"{odd['name']} has {odd['versions']}, but {head['name']} has {head['versions']}. "
            "Set ray_python_version to one full version."
        )

    write_user_files(machine, user, me, head)
    fields = {
        "role": "head" if me is head else "worker",
        "user": user.pw_name,
        "venv": VENV,
        "interface": me["interface"],
        "arguments": start_arguments(machine, me, head),
        "open_files": params["open_files"],
    }
    settings = hashlib.sha256(repr((fields, me["versions"], params["token"])).encode()).hexdigest()[:16]
    machine.install_service(SERVICE, UNIT.format(settings=settings, **fields))
    must_start = bool(params["rejoin"]) or not runs_with(settings)
    if must_start and machine.change("start Ray"):
        ports = [*PORTS.values(), *([params["port"], params["dashboard_port"]] if me is head else [])]
        services.start_anew("Ray", SERVICE, me["address"], ports)
    if params["wait"] and not machine.check_mode:
        services.await_start("Ray", SERVICE, me["address"], PORTS["node-manager-port"], params["timeout"])
    return {"started": must_start}


if __name__ == "__main__":
    run_module(OPTIONS, work)
