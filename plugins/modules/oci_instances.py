#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: oci_instances
short_description: Manage a cluster on Oracle Cloud Infrastructure
description:
  - Creates, resizes, stops, resumes and removes one cluster on OCI Compute, with a security group of its own.
  - O(instance_type) is a shape, and O(cpus) and O(memory) size a flexible one.
  - O(zone) is an availability domain, as V(AD-2), V(US-ASHBURN-AD-2) or in full.
  - O(image) is an image's OCID or name, a system such as V(ubuntu-22.04) or V(oracle-linux-9), or a marketplace
    listing's OCID. By default GPU shapes boot Oracle Linux 9 with NVIDIA's driver, and others Ubuntu.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent two bare-metal nodes joined by RDMA
  gpufleet.cloud.oci_instances:
    name: pretrain
    count: 2
    accelerators: H100:8
    network_tier: best
    disk_size: 1TB
    ttl: 8h

- name: Rent a preemptible Arm node in one availability domain, with a port open to one network
  gpufleet.cloud.oci_instances:
    name: prepare
    instance_type: VM.Standard.A1.Flex
    cpus: 8
    memory: 32
    spot: true
    region: us-ashburn-1
    zone: AD-2
    ports: 8080
    allowed_cidrs: 203.0.113.0/24

- name: Remove both clusters
  gpufleet.cloud.oci_instances:
    name: "{{ item }}"
    state: absent
  loop: [pretrain, prepare]
"""

RETURN = r"""
cluster:
  description: The cluster after the run. This and the other results are those of M(gpufleet.cloud.cluster).
  returned: success
  type: dict
"""

from ..module_utils.entry.module import run_lifecycle


def main() -> None:
    run_lifecycle("oci")


if __name__ == "__main__":
    main()
