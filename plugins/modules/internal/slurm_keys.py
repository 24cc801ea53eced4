#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: slurm_keys
short_description: Internal to the slurm role
description:
  - Returns the munge key and the public half of the cluster's SSH key, which the head makes once.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  user:
    description: The user who logs in from the head.
    type: str
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.slurm
"""

import re
import secrets
from typing import Any

from ...module_utils.node.network import cluster_ssh
from ...module_utils.node.slurm import slurm
from ...module_utils.node.system.machine import Machine, login_user, read, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "user": {"type": "str"},
}
KEY_BYTES = 64


def work(machine: Machine) -> dict[str, Any]:
    # Keys that are older than this head's first start came with the package or the image, and others may have them.
    is_new = "nodes" not in slurm.read_slurm()
    munge_key = read(slurm.MUNGE_KEY) or ""
    if is_new or not re.fullmatch(f"[0-9a-f]{{{2 * KEY_BYTES}}}", munge_key):
        munge_key = secrets.token_hex(KEY_BYTES)
    public_key = cluster_ssh.public_key(machine, login_user(machine.params["user"]), renew=is_new)
    return {"munge_key": munge_key, "public_key": public_key}


if __name__ == "__main__":
    run_module(OPTIONS, work)
