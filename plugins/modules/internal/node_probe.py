#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: node_probe
short_description: Internal to the node role
description:
  - Waits for the first boot to end, picks the cluster address and counts GPUs. Needs no root.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  node_id:
    description: Empty on a host that was not rented.
    type: str
  network:
    description: Which address to pick.
    type: str
  private_ip:
    description: As the cloud reports it.
    type: str
  public_ip:
    description: As the cloud reports it.
    type: str
  accelerator:
    description: The model that was rented.
    type: str
  gpus:
    description: How many GPUs the node must have.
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

import contextlib
import json
import os
import socket
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.node.idle import idle
from ...module_utils.node.network import network
from ...module_utils.node.system import earlier_runs, gpus, stored
from ...module_utils.node.system.machine import (
    NOT_INSTALLED,
    TIMED_OUT,
    Machine,
    NodeError,
    attempt,
    polls,
    read_record,
    run_module,
)

OPTIONS: dict[str, dict[str, Any]] = {
    "node_id": {"type": "str"},
    "network": {"type": "str"},
    "private_ip": {"type": "str"},
    "public_ip": {"type": "str"},
    "accelerator": {"type": "str"},
    "gpus": {"type": "raw"},
    "timeout": {"type": "int"},
}
# Google's Deep Learning VMs install the driver at their first boot, after cloud-init.
DRIVER_INSTALLER = Path("/opt/deeplearning/install-driver.sh")
DRIVER_SECONDS = 600
CLOUD_INIT_RESULT = Path("/run/cloud-init/result.json")


def has_booted_well() -> bool:
    """cloud-init writes this file last. Asking it instead takes half a second."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return not json.loads(CLOUD_INIT_RESULT.read_bytes())["v1"]["errors"]
    return False


def await_first_boot(machine: Machine) -> None:
    if has_booted_well():
        return
    timeout, wait = machine.params["timeout"], ("cloud-init", "status", "--wait")
    status = attempt(*wait, timeout=timeout).returncode
    # EL's package can leave its folder closed to all but root.
    if status == 1 and not attempt("sudo", "-n", "true").returncode:
        status = attempt("sudo", "-n", *wait, timeout=timeout).returncode
    if status == TIMED_OUT:
        raise NodeError(f"cloud-init is still running after {timeout}s. Run again, or raise node_timeout.")
    # 2 means done with warnings, which is common and harmless.
    if status not in (0, 2, NOT_INSTALLED):
        machine.warnings.append(f"{machine.params['name']}: cloud-init reports an error; see 'cloud-init status -l'.")


def count_gpus(machine: Machine) -> int:
    params = machine.params
    wanted = gpus.expected(params["accelerator"], params["gpus"])
    for __ in polls(min(DRIVER_SECONDS, params["timeout"]), pause=2):
        found, complaint = gpus.count()
        if found >= wanted:
            return found
        if found or not DRIVER_INSTALLER.exists():
            break
    shortfall = gpus.shortfall(params["accelerator"], found, wanted, complaint)
    if gpus.is_amd(params["accelerator"]):  # No default image has ROCm, so it may well be installed next.
        machine.warnings.append(f"{params['name']}: {shortfall}, and so will Ray and Slurm. Install ROCm's driver.")
        return found
    raise NodeError(f"{shortfall}. {'Replace the node' if found else 'Name another image'}, or repair its driver.")


def work(machine: Machine) -> dict[str, Any]:
    params = machine.params
    await_first_boot(machine)
    record = stored.unless_inherited(read_record(), params["node_id"])
    wanted_network = values.text(params["network"]) or record.get("network", "auto")
    addresses = network.own_addresses()
    chosen = network.choose(addresses, wanted_network, params["private_ip"], params["public_ip"])
    public = [params["public_ip"]] if network.is_reachable_from_outside(params["public_ip"]) else []
    # sudo drops this variable, which is why the probe runs without it.
    connection = os.environ.get("SSH_CONNECTION", "").split()
    return {
        "node_id": params["node_id"] or record.get("node_id"),
        "network": wanted_network,
        "address": chosen.ip,
        "interface": chosen.interface,
        "is_public": not chosen.is_private,
        "addresses": sorted({one.ip for one in addresses}.union(public)),
        "interfaces": sorted({one.interface for one in addresses}),
        "fabric": network.fabric(addresses, chosen, params["private_ip"]),
        "hostname": socket.gethostname(),
        "gpu_count": count_gpus(machine),
        "ssh_client": connection[0].partition("%")[0] if connection else None,
        "ssh_port": int(connection[3]) if connection else 22,
        "rules": record.get("rules"),
        "system": record.get("system"),
        "idle": idle.read_policy(params["node_id"]),
        **earlier_runs.describe(),
    }


if __name__ == "__main__":
    run_module(OPTIONS, work)
