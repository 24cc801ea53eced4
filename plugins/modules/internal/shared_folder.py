#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: shared_folder
short_description: Internal to the shared_folder role
description:
  - Without O(members), describes the node. With them, serves the folder on the head, or mounts it on a worker.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  members:
    description: Every node's description, the head's first. Packed by the action plugin.
    type: str
  path:
    description: The folder, or a switch.
    type: raw
  protocol:
    description: How it is served.
    type: str
  private_ip:
    description: As the cloud reports it.
    type: str
  timeout:
    description: Seconds to wait for the package lock.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.shared_folder
"""

import os
from typing import Any

from ...module_utils.base import values
from ...module_utils.node.network import cluster_address, cluster_ssh, mesh
from ...module_utils.node.shared_folder import mounting, serving, shared_folder
from ...module_utils.node.system import stored
from ...module_utils.node.system.machine import Machine, NodeError, login_user, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "members": {"type": "str"},
    "path": {"type": "raw"},
    "protocol": {"type": "str"},
    "private_ip": {"type": "str"},
    "timeout": {"type": "int"},
}


def describe(machine: Machine) -> dict[str, Any]:
    record, address = shared_folder.read_record(), cluster_address.current(machine.params["private_ip"])
    is_removed = shared_folder.parse_path("shared_folder_path", machine.params["path"]) == ""
    return {
        **cluster_ssh.describe(login_user(None)),
        "address": address.ip,
        "is_private": address.is_private
        or address.interface == mesh.INTERFACE
        or address.ip == machine.params["private_ip"],
        "key": "" if is_removed else mounting.public_key(machine, renew=not record),
        "serves_nfs": serving.kernel_has("nfsd"),
        "mounts_nfs": serving.kernel_has("nfs"),
        "earlier": record,
    }


def choose(params: dict[str, Any]) -> tuple[str, str]:
    """The path and the protocol. What is left out stays as any node remembers it."""
    head, *workers = members = params["members"]
    earlier: dict[str, Any] = next((one["earlier"] for one in members if one["earlier"]), {})
    path = shared_folder.parse_path("shared_folder_path", params["path"])
    path = earlier.get("path", shared_folder.USUAL_PATH) if path is None else path
    asked = values.text(params["protocol"]) or earlier.get("protocol", "auto")
    protocol = values.choice("shared_folder_protocol", asked, shared_folder.PROTOCOLS)
    has_nfs = head["serves_nfs"] and all(one["mounts_nfs"] for one in workers)
    if path and protocol == "nfs" and not has_nfs:
        raise NodeError("a node's kernel has no NFS. Set shared_folder_protocol to sshfs.")
    if path and workers and not all(one["is_private"] for one in members):
        raise NodeError("the shared folder would cross a public network. Set up the mesh first: cluster_mesh=true.")
    return path, ("nfs" if has_nfs else "sshfs") if protocol == "auto" else protocol


def work(machine: Machine) -> dict[str, Any]:
    if not machine.params["members"]:
        return describe(machine)
    path, protocol = choose(dict(machine.params))
    head, *workers = machine.params["members"]
    user, is_head = login_user(None), head["name"] == machine.params["name"]
    record = {"path": path, "protocol": protocol, "is_head": is_head}
    if is_head:
        serving.serve(machine, user, path, protocol, workers)
        record["place"] = os.path.realpath(path)
    elif path:
        # Not realpath on the folder itself, which hangs while the head is away.
        place = record["place"] = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        record["applied"] = mounting.mount(
            machine, protocol, {**head, "place": path}, user, place, shared_folder.read_record()
        )
    if path:
        stored.save_own(machine, shared_folder.RECORD, shared_folder.FORMAT, record)
    else:
        mounting.unmount(machine)
        machine.remove(shared_folder.RECORD)
    return {"folder": path, "protocol": protocol}


if __name__ == "__main__":
    run_module(OPTIONS, work)
