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
  owner:
    description: Show this owner's clusters alone. Letter case does not matter. Leftovers have no owner, and all show.
    type: str
  labels:
    description: Show only the clusters that have all these labels.
    type: dict
  include_ports:
    description: Also read each cluster's firewall rules, for C(ports).
    type: bool
    default: false
  include_skypilot:
    description:
      - Also show the clusters that SkyPilot made, with C(managed_by) set to V(skypilot). No module changes them.
      - On Cudo, FluidStack and Lambda only the name tells, so any machine called C(something-head) counts.
    type: bool
    default: false
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: List every cluster
  gpufleet.cloud.cluster_info:
  register: fleet
"""

RETURN = r"""
clusters:
  description:
    - The clusters by name, each shaped like the C(cluster) result of M(gpufleet.cloud.cluster).
    - C(spent) is the US dollars that its present nodes have cost since they were ordered, at their list prices.
      It is null if a price is unknown or a node is stopped.
    - With O(include_ports), C(ports) lists the ranges that are open besides SSH. It is null where the cloud has no
      rules of ours.
  returned: success
  type: list
  elements: dict
leftovers:
  description:
    - Our disks, rules and networks whose cluster is gone, and orders that wait in a cloud's queue.
    - Each has C(cloud), C(region), C(zone), C(cluster), C(kind), C(cloud_id), C(holds_data), C(is_volume)
      and C(is_queued).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils.entry.module import Call, run_module
from ..module_utils.reconciler.listing import describe
from ..module_utils.spec.selection import Selection


def list_clusters(call: Call) -> dict[str, Any]:
    name = call.cluster_name("name")
    selection = Selection.parse(call.params["owner"], call.params["labels"])
    switches = {option: call.params[option] for option in ("include_skypilot", "include_ports")}
    return describe(call.connect(name), name, call.clock.now(), selection=selection, **switches)


def main() -> None:
    run_module("cluster_info", list_clusters)


if __name__ == "__main__":
    main()
