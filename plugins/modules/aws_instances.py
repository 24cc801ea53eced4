#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: aws_instances
short_description: Manage a cluster on AWS
description:
  - Creates, resizes, stops, resumes and removes one cluster on EC2, with a security group of its own.
  - O(image) is an AMI's id, the name of one of your own, or V(deep-learning-24.04), V(deep-learning-22.04),
    V(ubuntu-24.04) or V(ubuntu-22.04). By default GPU nodes boot the first of these, and others plain Ubuntu.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent two nodes joined by EFA
  gpufleet.cloud.aws_instances:
    name: pretrain
    count: 2
    accelerators: H100:8
    network_tier: best
    ttl: 8h

- name: Rent a spot node with a data disk, in one region
  gpufleet.cloud.aws_instances:
    name: tune
    accelerators: L4
    spot: true
    region: us-west-2
    volumes: [{name: data, path: /data, size: 200, auto_delete: true}]

- name: Remove both clusters
  gpufleet.cloud.aws_instances:
    name: "{{ item }}"
    state: absent
  loop: [pretrain, tune]
"""

RETURN = r"""
cluster:
  description: The cluster after the run. This and the other results are those of M(gpufleet.cloud.cluster).
  returned: success
  type: dict
"""

from ..module_utils.entry.module import run_lifecycle


def main() -> None:
    run_lifecycle("aws")


if __name__ == "__main__":
    main()
