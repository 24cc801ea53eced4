#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_service
short_description: Internal to the slurm role
description:
  - Configures Slurm on this node, and restarts a daemon only if its settings have changed.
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
  cluster:
    description: The cluster's name.
    type: str
  munge_key:
    description: The cluster's munge key.
    type: str
  public_key:
    description: The head's SSH key.
    type: str
  settings:
    description: More lines for slurm.conf.
    type: raw
  user:
    description: The user who logs in from the head.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
  drain_timeout:
    description: Seconds to wait for the jobs on nodes that leave.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.slurm
"""

import contextlib
import os
import pwd
import tempfile
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.node.network import cluster_ssh
from ...module_utils.node.slurm import slurm, slurm_config
from ...module_utils.node.system import services, stored
from ...module_utils.node.system.machine import (
    MANAGED,
    Machine,
    NodeError,
    attempt,
    login_user,
    make_folder,
    read,
    run,
    run_module,
    service_state,
)

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "cluster": {"type": "str"},
    "munge_key": {"type": "str", "no_log": True},
    "public_key": {"type": "str", "no_log": False},
    "settings": {"type": "raw"},
    "user": {"type": "str"},
    "timeout": {"type": "int"},
    "drain_timeout": {"type": "int"},
}
DROP_IN = f"""\
# {MANAGED}
[Unit]
After=gpufleet-mesh.service munge.service
StartLimitIntervalSec=0

[Service]
Restart=on-failure
RestartSec=2
"""
# nvidia-smi makes the device files, which a boot does not.
SLURMD_DROP_IN = """\
Environment="SLURMD_OPTIONS=-N {name}"
ExecStartPre=-/bin/sh -c 'nvidia-smi -L >/dev/null 2>&1'
LimitMEMLOCK=infinity
LimitNOFILE=131072
"""
PORTS = {"slurmctld": slurm_config.CONTROLLER_PORT, "slurmd": slurm_config.DAEMON_PORT}
Member = dict[str, Any]


def compare_members(machine: Machine, members: list[Member]) -> None:
    head = members[0]
    for other in members:
        if head["release"] and other["release"] and other["release"] != head["release"]:
            raise NodeError(
                f"{other['name']} has Slurm {other['release']}, but {head['name']} has {head['release']}. "
                "Give all nodes the same image."
            )
    if odd := next((one for one in members if one["uid"] != head["uid"]), None):
        machine.warnings.append(
            f"Slurm runs a job under one user id everywhere, but the login user is {head['uid']} on {head['name']} "
            f"and {odd['uid']} on {odd['name']}. Set slurm_user to one that all nodes share."
        )


def settle_settings(machine: Machine, members: list[Member]) -> dict[str, Any]:
    """Left out, they stay as the cluster remembers them."""
    if values.is_blank(machine.params["settings"]):
        return next((member["settings"] for member in members if member["settings"] is not None), {})
    return slurm_config.check_settings(machine.params["settings"])


def refuse_unreadable(conf: str) -> None:
    """A file that Slurm cannot parse must not replace the one that it runs on."""
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as draft:
        draft.write(conf)
        draft.flush()
        parsed = attempt("scontrol", "show", "hostnames", "node", env={"SLURM_CONF": draft.name})
    if parsed.returncode:
        raise NodeError(f"Slurm refuses its configuration. Check slurm_settings.\n{parsed.stdout.strip()}")


def account(name: str) -> pwd.struct_passwd | None:
    """In check mode its package may not be installed yet."""
    with contextlib.suppress(KeyError):
        return pwd.getpwnam(name)
    return None


def write_files(machine: Machine, me: Member, files: dict[str, str], drop_ins: dict[str, str]) -> None:
    machine.write(slurm.MUNGE_KEY, machine.params["munge_key"], 0o400, account("munge"))
    for name, text in files.items():
        machine.write(slurm.FOLDER / name, text)
    machine.write(slurm_config.TASK_PROLOG, slurm_config.task_prolog(me["interface"]), 0o755)
    for service, text in drop_ins.items():
        machine.write(slurm.drop_in(service), text)
    disabled = [service for service in ("munge", *drop_ins) if service_state(service)["UnitFileState"] != "enabled"]
    if disabled and machine.change(f"enable {', '.join(disabled)}"):
        run("systemctl", "enable", *disabled)


def start(machine: Machine, me: Member, wanted: dict[str, str], applied: dict[str, str]) -> None:
    """Jobs run on through a restart of any of these."""
    for service, settings in wanted.items():
        if (applied.get(service) == settings and services.is_active(service)) or not machine.change(f"start {service}"):
            continue
        if service in PORTS:
            run("systemctl", "daemon-reload")
            services.restart(service, service, me["address"], [PORTS[service]], machine.params["timeout"])
        elif attempt("systemctl", "restart", service).returncode:
            raise services.start_failure(service, service)


def prepare_head(machine: Machine, cluster: str, leaving: set[str]) -> None:
    if leaving and not attempt("scontrol", "ping").returncode:
        slurm.drain(machine, leaving, machine.params["drain_timeout"])
    folder = Path(slurm_config.STATE_FOLDER, cluster)
    if not folder.exists() and machine.change(f"make {folder}"):
        make_folder(folder, account(slurm.USER))
        os.chmod(folder, 0o700)


def work(machine: Machine) -> dict[str, Any]:
    params, members, record = machine.params, machine.params["members"], slurm.read_slurm()
    me = next(member for member in members if member["name"] == params["name"])
    names = slurm_config.node_names([member["name"] for member in members])
    cluster, settings = slurm_config.cluster_name(params["cluster"]), settle_settings(machine, members)
    files = {
        "slurm.conf": slurm_config.slurm_conf(cluster, members, settings),
        "gres.conf": slurm_config.gres_conf(me),
        "cgroup.conf": slurm_config.cgroup_conf(me["release"]),
    }
    if me["release"] and files["slurm.conf"] != read(slurm.FOLDER / "slurm.conf"):
        refuse_unreadable(files["slurm.conf"])
    drop_ins = {"slurmd": DROP_IN + SLURMD_DROP_IN.format(name=names[me["name"]])}
    machines, known = {names[member["name"]]: member["machine"] for member in members}, record.get("nodes", {})
    if me is members[0]:
        compare_members(machine, members)
        prepare_head(machine, cluster, known.keys() - machines.keys())
        cluster_ssh.introduce(machine, members, names)
        drop_ins = {"slurmctld": DROP_IN, **drop_ins}

    cluster_ssh.authorise(machine, login_user(params["user"]), params["public_key"])
    write_files(machine, me, files, drop_ins)
    wanted = {
        "munge": stored.digest(params["munge_key"]),
        **{
            service: stored.digest(text, files, params["munge_key"], me["release"])
            for service, text in drop_ins.items()
        },
    }
    start(machine, me, wanted, record.get("applied", {}))
    if me is not members[0]:
        slurm.save_slurm(machine, {"settings": settings, "applied": wanted})
        return {}
    # The jobs of a node's predecessor are lost with it, and a drain that was meant for it must not hold the new one.
    replaced = [name for name, identity in machines.items() if known.get(name, identity) != identity]
    slurm.hold(machine, replaced, "down", "replaced")
    slurm.save_slurm(machine, {"settings": settings, "applied": wanted, "nodes": machines})
    return {}


if __name__ == "__main__":
    run_module(OPTIONS, work)
