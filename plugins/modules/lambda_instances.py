#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: lambda_instances
short_description: Manage a cluster on Lambda
description:
  - Creates, resizes and removes one cluster of Lambda's on-demand instances, with a firewall ruleset of its own.
  - Lambda takes one launch in 12 seconds, and cannot stop a node.
  - O(image) is an image's id or family, and O(volumes) are file systems that exist.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent a node with one H100
  gpufleet.cloud.lambda_instances:
    name: tune
    accelerators: H100
    ttl: 4h

- name: Remove the cluster
  gpufleet.cloud.lambda_instances:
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
    run_lifecycle("lambda")


if __name__ == "__main__":
    main()
