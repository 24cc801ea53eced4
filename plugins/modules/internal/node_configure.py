#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_configure
short_description: Internal to the node role
description:
  - Sets up the firewall, the hosts file, logins, upgrades, the GPUs, NCCL, the node's record,
    the idle probe and the volumes.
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
  spec:
    description: The role's variables for the firewall, the system, idleness and volumes.
    type: dict
  cloud:
    description: Empty on a host that was not rented.
    type: str
  network_tier:
    description: What was rented.
    type: str
  mesh_follows:
    description: Whether the nodes will talk over a mesh.
    type: bool
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
"""

import re
from collections import Counter
from typing import Any

from ...module_utils.base import values
from ...module_utils.node import spec
from ...module_utils.node.firewall import firewall
from ...module_utils.node.idle import idle
from ...module_utils.node.network import hosts_file, mesh, nccl
from ...module_utils.node.system import gpus, logins, nvidia, stored, upgrades
from ...module_utils.node.system.machine import RECORD, RECORD_FORMAT, Machine, NodeError, attempt, run_module
from ...module_utils.node.volumes import volumes

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "spec": {"type": "dict"},
    "cloud": {"type": "str"},
    "network_tier": {"type": "str"},
    "mesh_follows": {"type": "bool"},
    "timeout": {"type": "int"},
}
FIRST_SYSTEM: dict[str, Any] = {"auto_upgrades": False, "trusted_interfaces": [], "nccl": {}}
FIRST_RULES: dict[str, Any] = {"ports": [], "allowed_cidrs": None, "ssh_cidrs": None}
Member = dict[str, Any]


def remembered(key: str, me: Member, members: list[Member]) -> dict[str, Any]:
    """What is left out stays as this node remembers it. A new node takes it from its peers."""
    return next((member[key] for member in (me, *members) if member[key]), {})


def policy_for(
    machine: Machine, me: Member, members: list[Member], rules: dict[str, Any], trusted: list[str]
) -> firewall.Policy:
    ssh_sources, client = rules["ssh_cidrs"], me["ssh_client"]
    if client and not firewall.covers(ssh_sources, client):
        machine.warnings.append(f"ssh_cidrs leaves out {client}, from where Ansible connects. It is let in as well.")
        ssh_sources = [*ssh_sources, client]
    configured = re.findall(r"(?m)^port (\d+)$", attempt("sshd", "-T").stdout)
    return firewall.Policy(
        peers=[address for member in members for address in member["addresses"]],
        uplinks=me["interfaces"],
        ssh_ports=[me["ssh_port"], *map(int, configured)],
        ssh_sources=ssh_sources,
        ports=rules["ports"],
        port_sources=rules["allowed_cidrs"],
        fabric=me["fabric"],
        trusted=trusted,
    )


def host_entries(me: Member, members: list[Member]) -> list[tuple[str, list[str]]]:
    """Images often give every node one host name. A shared name can only mean this node."""
    hostnames = Counter(member["hostname"] for member in members)
    short_names = Counter(member["name"].partition(".")[0] for member in members)
    entries = []
    for member in members:
        names, hostname, short = [member["name"]], member["hostname"], member["name"].partition(".")[0]
        if short_names[short] == 1 and not short.isdigit():
            names.append(short)
        if (member is me or hostnames[hostname] == 1) and not hostname.startswith("localhost"):
            names.append(hostname)
        entries.append((member["address"], [name for name in names if values.is_host(name)]))
    return entries


def check_bare_network(machine: Machine, me: Member, members: list[Member]) -> None:
    if twins := [member["name"] for member in members if member is not me and member["address"] == me["address"]]:
        raise NodeError(f"{twins[0]} has the address {me['address']} too, so they share no network. Set node_network.")
    if me["is_public"] and len(members) > 1:
        machine.warnings.append("The nodes talk over public addresses: only peers get in, but nothing is encrypted.")


def prepare_gpus(machine: Machine, me: Member, members: list[Member], settings: dict[str, Any]) -> None:
    found, complaint = gpus.count()
    if found < me["gpu_count"]:
        raise NodeError(f"the image's own upgrade has broken the GPU driver ({complaint}). Reboot the node.")
    nccl.configure(machine, me, settings)
    nvidia.prepare(machine, [member["address"] for member in members])


def work(machine: Machine) -> dict[str, Any]:
    params, wanted = machine.params, spec.parse(machine.params["spec"])
    members = params["members"]
    place = [member["name"] for member in members].index(params["name"])
    me = members[place]
    if not params["mesh_follows"]:
        check_bare_network(machine, me, members)
    rules = wanted.rules_over({**FIRST_RULES, **remembered("rules", me, members)})
    system = {**FIRST_SYSTEM, **remembered("system", me, members), **wanted.system}
    upgrades.configure(machine, is_allowed=system["auto_upgrades"])
    firewall.install(machine, policy_for(machine, me, members, rules, system["trusted_interfaces"]), params["timeout"])

    on_mesh = mesh.readdressed(members)
    hosts_file.update(machine, host_entries(on_mesh[place], on_mesh))
    has_new_limits = logins.raise_limits(machine)
    logins.keep_shared_memory(machine)
    record = {
        "format": RECORD_FORMAT,
        **{key: on_mesh[place][key] for key in ("name", "node_id", "network", "address", "interface")},
        "peers": {member["name"]: member["address"] for member in on_mesh},
        "rules": rules,
        "system": system,
    }
    stored.save(machine, RECORD, record)

    idle_policy = {**remembered("idle", me, members), **wanted.idle}
    if "action" in wanted.idle and not idle_policy.get("timeout"):
        machine.warnings.append("node_idle_action does nothing until node_idle_timeout is set.")
    idle.install(machine, idle_policy, me["node_id"])
    volumes.mount_all(machine, wanted.volumes)
    # Last, so that a node whose GPUs are broken is still closed, and still goes when it is idle.
    if not system["auto_upgrades"]:
        upgrades.await_the_one_underway(machine)
    if me["gpu_count"]:
        prepare_gpus(machine, me, members, system["nccl"])
    return {
        **{key: record[key] for key in ("address", "interface")},
        "mesh_follows": params["mesh_follows"],
        "has_new_limits": has_new_limits,
    }


if __name__ == "__main__":
    run_module(OPTIONS, work)
