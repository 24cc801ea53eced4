#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_configure
short_description: Internal to the node role
description:
  - Writes the hosts file, the limits, the firewall and the node's record.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  members:
    description: The cluster's hosts, head first.
    type: list
    elements: dict
  ports:
    description: Ports to open.
    type: raw
  allowed_cidrs:
    description: Who may reach the ports.
    type: raw
  ssh_cidrs:
    description: Who may reach SSH.
    type: raw
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.node
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ..module_utils import values
from ..module_utils.node import firewall, hosts_file
from ..module_utils.node.machine import MANAGED, RECORD, RECORD_FORMAT, Machine, NodeError, attempt, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "list", "elements": "dict"},
    "ports": {"type": "raw"},
    "allowed_cidrs": {"type": "raw"},
    "ssh_cidrs": {"type": "raw"},
    "timeout": {"type": "int"},
}
LIMITS = Path("/etc/security/limits.d/90-gpufleet.conf")
Member = dict[str, Any]


def settle_rules(machine: Machine, me: Member, members: list[Member]) -> dict[str, Any]:
    """What is left out stays as this node remembers it. A new node takes it from its peers."""
    remembered: dict[str, Any] = next((member["rules"] for member in (me, *members) if member["rules"]), {})
    rules = {"ports": [], "allowed_cidrs": None, "ssh_cidrs": None, **remembered}
    for option in ("ports", "allowed_cidrs", "ssh_cidrs"):
        given = machine.params[option]
        if not values.is_blank(given):
            rules[option] = list(map(str, values.ports(given) if option == "ports" else values.cidrs(option, given)))
    return rules


def policy_for(machine: Machine, me: Member, members: list[Member], rules: dict[str, Any]) -> firewall.Policy:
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
    )


def host_entries(me: Member, members: list[Member]) -> list[tuple[str, list[str]]]:
    """Images often give every node one host name. A shared name can only mean this node."""
    uses = Counter(member["hostname"] for member in members)
    entries = []
    for member in members:
        hostname = member["hostname"]
        is_usable = (member is me or uses[hostname] == 1) and not hostname.startswith("localhost")
        names = [member["name"], *([hostname] if is_usable else [])]
        entries.append((member["address"], [name for name in names if values.is_host(name)]))
    return entries


def work(machine: Machine) -> dict[str, Any]:
    members = machine.params["members"]
    me = next(member for member in members if member["name"] == machine.params["name"])
    if twins := [member["name"] for member in members if member is not me and member["address"] == me["address"]]:
        raise NodeError(f"{twins[0]} has the address {me['address']} too, so they share no network. Set node_network.")
    if me["is_public"] and len(members) > 1:
        machine.warnings.append("The nodes talk over public addresses: only peers get in, but nothing is encrypted.")

    rules = settle_rules(machine, me, members)
    firewall.install(machine, policy_for(machine, me, members, rules), machine.params["timeout"])
    hosts_file.update(machine, host_entries(me, members))
    # NCCL pins memory for RDMA, and data loaders hold many files.
    machine.write(LIMITS, f"# {MANAGED}\n* - nofile 65536\n* - memlock unlimited\n")
    record = {
        "format": RECORD_FORMAT,
        **{key: me[key] for key in ("name", "network", "address", "interface")},
        "peers": {member["name"]: member["address"] for member in members},
        "rules": rules,
    }
    machine.write(RECORD, json.dumps(record, indent=2, sort_keys=True) + "\n")
    return {}


if __name__ == "__main__":
    run_module(OPTIONS, work)
