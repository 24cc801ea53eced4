#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: mesh_prepare
short_description: Internal to the mesh role
description:
  - Installs WireGuard, makes this node's key, and says where peers can reach it.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  state:
    description: V(present) or V(absent).
    type: str
  endpoint:
    description: The address that peers send to.
    type: str
  private_ip:
    description: As the cloud reports it.
    type: str
  public_ip:
    description: As the cloud reports it.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.mesh
"""

from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.node.network import mesh, network, wireguard
from ...module_utils.node.system.machine import Machine, NodeError, read, read_record, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "state": {"type": "str"},
    "endpoint": {"type": "str"},
    "private_ip": {"type": "str"},
    "public_ip": {"type": "str"},
    "timeout": {"type": "int"},
}


def pick_endpoint(params: dict[str, Any], underlay: network.Address, wanted_network: str) -> str:
    if given := values.text(params["endpoint"]):
        if not values.is_host(given):
            raise NodeError(f"mesh_endpoint: '{given}' is not an address or a host name.")
        return f"[{given}]" if ":" in given else given
    # A private address that the cloud does not vouch for may be behind a NAT of this node's own.
    is_doubtful = wanted_network == "auto" and not params["private_ip"]
    is_public_better = is_doubtful and network.is_reachable_from_outside(params["public_ip"])
    return str(params["public_ip"]) if is_public_better else underlay.ip


def work(machine: Machine) -> dict[str, Any]:
    params, record = dict(machine.params), mesh.read_mesh()
    addresses = network.own_addresses()
    wanted_network = read_record().get("network", "auto")
    underlay = network.choose(addresses, wanted_network, params["private_ip"], params["public_ip"])
    found = {"address": underlay.ip, "interface": underlay.interface, "settings": record.get("settings")}
    if params["state"] == "absent":
        return found

    endpoint = pick_endpoint(params, underlay, wanted_network)
    wireguard.install(machine, params["timeout"])
    public_key = wireguard.public_key(machine, renew=not record)
    if not record:
        mesh.save_mesh(machine, {})
    return {
        **found,
        "public_key": public_key,
        "endpoint": endpoint,
        "own_addresses": [one.ip for one in addresses],
        "link_mtu": int(read(Path("/sys/class/net", underlay.interface, "mtu")) or mesh.INTERNET_MTU),
        "mesh_address": record.get("address"),
    }


if __name__ == "__main__":
    run_module(OPTIONS, work)
