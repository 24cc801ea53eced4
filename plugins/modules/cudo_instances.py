#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: cudo_instances
short_description: Manage a cluster on Cudo Compute
description:
  - Creates, resizes, stops and removes one cluster of virtual machines on Cudo Compute.
  - O(region) is a data centre, such as V(no-luster-1). There are no zones.
  - Cudo itself deletes the nodes at their expiry. A stopped node bills in full.
  - Cudo closed self-service sign-up in March 2026, so this needs an account arranged with the vendor.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent two nodes on a private network, each with a scratch disk
  gpufleet.cloud.cudo_instances:
    name: finetune
    count: 2
    accelerators: A4000:2
    memory: 64
    cudo_private_network: true
    ports: [8888]
    allowed_cidrs: [203.0.113.0/24]
    volumes:
      - name: scratch
        path: /scratch
        size: 200
        auto_delete: true
    ttl: 8h

- name: Have Cudo delete them a day from now instead
  gpufleet.cloud.cudo_instances:
    name: finetune
    state: extended
    ttl: 1d

- name: Remove the cluster with its disks, network and security group
  gpufleet.cloud.cudo_instances:
    name: finetune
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
    run_lifecycle("cudo")


if __name__ == "__main__":
    main()
