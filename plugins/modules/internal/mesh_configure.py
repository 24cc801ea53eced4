#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: mesh_configure
short_description: Internal to the mesh role
description:
  - Brings this node's end of the mesh up or down, and moves the cluster's addresses with it.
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
  state:
    description: V(present) or V(absent).
    type: str
  port:
    description: The UDP port.
    type: raw
  network:
    description: The mesh's address range.
    type: str
  mtu:
    description: The interface's MTU, or 0 to derive it.
    type: raw
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.mesh
"""

from typing import Any

from ...module_utils.base import values
from ...module_utils.node.network import cluster_address, mesh, wireguard
from ...module_utils.node.system.machine import Machine, NodeError, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "state": {"type": "str"},
    "port": {"type": "raw"},
    "network": {"type": "str"},
    "mtu": {"type": "raw"},
}
Member = dict[str, Any]


def settle_settings(machine: Machine, members: list[Member]) -> dict[str, Any]:
    """What is left out stays as the cluster remembers it."""
    remembered: dict[str, Any] = next((member["settings"] for member in members if member["settings"]), {})
    given = {key: machine.params[key] for key in mesh.DEFAULTS if not values.is_blank(machine.params[key])}
    settings = {**mesh.DEFAULTS, **remembered, **given}
    return {
        "port": values.whole_number("mesh_port", settings["port"], 1, 65535),
        "network": str(mesh.parse_network(str(settings["network"]))),
        "mtu": 0 if str(settings["mtu"]) == "0" else values.whole_number("mesh_mtu", settings["mtu"], 576, 65000),
    }


def refuse_twins(me: Member, others: list[Member]) -> None:
    for other in others:
        if other["endpoint"] == me["endpoint"]:
            raise NodeError(f"{other['name']} is at {me['endpoint']} too. Give each node its own mesh_endpoint.")
        if me["public_key"] and other["public_key"] == me["public_key"]:
            raise NodeError(f"{other['name']} has the same WireGuard key. Delete {wireguard.KEY} there, and run again.")


def join(machine: Machine, me: Member, members: list[Member]) -> dict[str, Any]:
    others = [member for member in members if member is not me]
    refuse_twins(me, others)
    settings = settle_settings(machine, members)
    network = mesh.parse_network(settings["network"])
    addresses = mesh.assign_addresses(members, network)
    address = addresses[me["name"]]
    link = wireguard.Link(
        address=f"{address}/{network.prefixlen}",
        port=settings["port"],
        mtu=settings["mtu"] or mesh.common_mtu(members),
        peers=[wireguard.Peer(one["public_key"], one["endpoint"], addresses[one["name"]]) for one in others],
    )
    applied = wireguard.bring_up(machine, link, mesh.read_mesh().get("applied", {}))
    record = {"state": "present", "settings": settings, "address": address, "addresses": addresses, "applied": applied}
    mesh.save_mesh(machine, record)
    cluster_address.move(machine, addresses, mesh.INTERFACE)
    return {"address": address, "interface": mesh.INTERFACE}


def leave(machine: Machine, me: Member, members: list[Member]) -> dict[str, Any]:
    wireguard.take_down(machine)
    cluster_address.move(machine, {member["name"]: member["address"] for member in members}, me["interface"])
    mesh.save_mesh(machine, {"state": "absent"})
    return {"address": me["address"], "interface": me["interface"]}


def work(machine: Machine) -> dict[str, Any]:
    members = machine.params["members"]
    me = next(member for member in members if member["name"] == machine.params["name"])
    return (join if machine.params["state"] == "present" else leave)(machine, me, members)


if __name__ == "__main__":
    run_module(OPTIONS, work)
