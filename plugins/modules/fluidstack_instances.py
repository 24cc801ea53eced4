#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: fluidstack_instances
short_description: Manage a cluster on FluidStack
description:
  - Creates, resizes, stops, resumes and removes one cluster on FluidStack.
  - It speaks Atlas when given Atlas credentials, and the legacy Platform API when given only an API key.
  - Atlas takes O(spot), O(labels) and O(volumes), each volume being one filesystem that all nodes share. It shows no
    prices, and its nodes have private addresses only.
  - The Platform API has no private network, and its stopped nodes bill at a lower rate.
  - Neither has a firewall, and neither can move or enforce an expiry.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent two nodes, on either API
  gpufleet.cloud.fluidstack_instances:
    name: tune
    count: 2
    accelerators: A100:1
    ttl: 8h

- name: Stop the worker and keep the head running
  gpufleet.cloud.fluidstack_instances:
    name: tune
    state: stopped
    workers_only: true

- name: Remove the cluster
  gpufleet.cloud.fluidstack_instances:
    name: tune
    state: absent
"""

RETURN = r"""
cluster:
  description: The cluster after the run. This and the other results are those of M(gpufleet.cloud.cluster).
  returned: success
  type: dict
"""

from ..module_utils.entry.module import run_lifecycle


def main() -> None:
    run_lifecycle("fluidstack")


if __name__ == "__main__":
    main()
