#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: gcp_instances
short_description: Manage a cluster on Google Cloud
description:
  - Creates, resizes, stops and removes one cluster of Compute Engine VMs or TPU VMs, with its firewall rules.
  - A new cluster goes to the cheapest zone that has room, unless O(region), O(zone) or a volume's disk says where.
  - For a TPU, O(image) is the runtime version, and a slice fixes O(count).
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent two spot nodes with a disk each, which GCP deletes after eight hours
  gpufleet.cloud.gcp_instances:
    name: finetune
    count: 2
    accelerators: L4
    spot: true
    region: us-central1
    ttl: 8h
    volumes:
      - name: scratch
        path: /scratch
        size: 200
        auto_delete: true

- name: Queue for two H200 nodes joined by RDMA
  gpufleet.cloud.gcp_instances:
    name: h200
    count: 2
    accelerators: H200:8
    network_tier: best
    gcp_flex_start: true
    ttl: 2d
    wait_timeout: 14400

- name: Rent a TPU slice of four hosts
  gpufleet.cloud.gcp_instances:
    name: slice
    accelerators: tpu-v5litepod-16

- name: Remove the clusters
  gpufleet.cloud.gcp_instances:
    name: "{{ item }}"
    state: absent
  loop: [finetune, h200, slice]
"""

RETURN = r"""
cluster:
  description: The cluster after the run. This and the other results are those of M(gpufleet.cloud.cluster).
  returned: success
  type: dict
"""

from ..module_utils.entry.module import run_lifecycle


def main() -> None:
    run_lifecycle("gcp")


if __name__ == "__main__":
    main()
