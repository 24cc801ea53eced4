#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: List clusters and what they cost
description:
  - Reads every cloud in O(clouds). If one cannot be read the module fails, so a missing cluster is really gone.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: Show this cluster alone.
    type: str
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.fluidstack
  - gpufleet.cloud.hyperbolic
"""

EXAMPLES = r"""
- name: List every cluster
  gpufleet.cloud.cluster_info:
  register: fleet
"""

RETURN = r"""
clusters:
  description: The clusters by name, each shaped like the C(cluster) result of M(gpufleet.cloud.cluster).
  returned: success
  type: list
  elements: dict
leftovers:
  description: Our disks, rules and networks whose cluster is gone. FluidStack and Hyperbolic have none.
  returned: success
  type: list
  elements: dict
"""

from ..module_utils import values
from ..module_utils.engine.operations import describe
from ..module_utils.module import run_query


def main() -> None:
    run_query(
        "cluster_info",
        lambda drivers, params: describe(drivers, values.text(params["name"]) and values.cluster_name(params["name"])),
    )


if __name__ == "__main__":
    main()
