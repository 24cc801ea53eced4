#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: hyperbolic_instances
short_description: Manage a cluster on Hyperbolic
description:
  - Creates and removes one cluster on Hyperbolic.
  - A cluster is one rental, so it cannot be stopped or resized, and O(count) above 1 needs a multi-node offer.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.region
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent two nodes joined by InfiniBand
  gpufleet.cloud.hyperbolic_instances:
    name: pretrain
    count: 2
    accelerators: H100:8
    network_tier: best

- name: Remove the cluster
  gpufleet.cloud.hyperbolic_instances:
    name: pretrain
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
    run_lifecycle("hyperbolic")


if __name__ == "__main__":
    main()
