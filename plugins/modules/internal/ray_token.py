#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: ray_token
short_description: Internal to the ray role
description:
  - Returns the head's token, which it makes on the first run.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  user:
    description: The user that Ray runs as.
    type: str
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.ray
"""

import secrets
from typing import Any

from ...module_utils.node.ray import token_file
from ...module_utils.node.system.machine import Machine, login_user, read, run_module

OPTIONS: dict[str, dict[str, Any]] = {
    "user": {"type": "str"},
}


def work(machine: Machine) -> dict[str, Any]:
    user = login_user(machine.params["user"])
    token = (read(token_file(user)) or "").strip() or secrets.token_hex(32)
    machine.write(token_file(user), token, 0o600, user)
    return {"token": token}


if __name__ == "__main__":
    run_module(OPTIONS, work)
