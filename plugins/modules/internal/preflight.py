#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: Internal, for the check playbook
description:
  - Says with reads alone whether a launch can work. Given nothing that describes one, it checks the accounts.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The cluster's, if it has one yet.
    type: str
    required: false
  login_key:
    description: The public half of the key that Ansible will log in with.
    type: str
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.common.infra
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Ask whether two nodes of eight H100s can be rented
  gpufleet.cloud.internal.preflight:
    accelerators: H100:8
    count: 2
"""

from functools import partial
from typing import Any

from ...module_utils.base import values
from ...module_utils.entry import registry
from ...module_utils.entry.module import Call, run_module
from ...module_utils.reconciler import preflight
from ...module_utils.spec.request import parse_lifecycle

DESCRIBE_A_LAUNCH = ("count", "accelerators", "cpus", "memory", "instance_type", "image", "infra", "alternatives")


def check(call: Call) -> dict[str, Any]:
    params, drivers = call.params, call.connect(call.cluster_name("name") or "", tolerant=True)
    if all(values.is_blank(params[option]) for option in ("name", *DESCRIBE_A_LAUNCH)):
        return {"changed": False, **preflight.of_accounts(drivers)}
    request = parse_lifecycle({**params, "name": values.text(params["name"]) or "preflight"}, call.clock.now())
    for_budget = partial(registry.connect_for_budget, params, call.clock)
    result = preflight.of_launch(drivers, request, call.clock, params["login_key"], for_budget)
    return {"changed": False, **result}


def main() -> None:
    run_module("internal.preflight", check)


if __name__ == "__main__":
    main()
