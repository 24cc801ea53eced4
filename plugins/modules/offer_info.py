#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: offer_info
short_description: List what can be rented, cheapest first
description:
  - Reads live offers from every cloud in O(clouds) and keeps those that fit the options.
  - With O(count) left out, offers of every size are shown.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  owner:
    description: Rules out the clouds that store no owner, as it does for a launch.
    type: str
  limit:
    description: Return only so many offers, the best ones. With V(0), all of them, which can be thousands.
    type: int
    default: 0
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.common.infra
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Price three nodes of eight H100s
  gpufleet.cloud.offer_info:
    accelerators: H100:8
    count: 3
  register: market
"""

RETURN = r"""
offers:
  description:
    - Each has C(cloud), C(region), C(zone), C(instance_type), C(accelerator), C(accelerator_count), C(cpus), C(memory),
      C(spot) and C(hourly_cost), which is for one node.
    - C(cluster_hourly_cost) is for C(count) nodes, and sets the order. Offers with C(reserved) nodes come first.
    - C(fixed_count) is set where the offer is one rental of exactly that many nodes.
    - C(available) is the number of nodes in stock, where the cloud tells.
    - C(accelerator_variant) adds form and memory to the model, as in V(H100-SXM-80GB).
  returned: success
  type: list
  elements: dict
total:
  description: How many offers fit, whatever O(limit) is.
  returned: success
  type: int
near_misses:
  description: When no offer fits, values for O(accelerators) that are on offer, the closest first.
  returned: success
  type: list
  elements: str
  sample: ["A100:8", "A100-80GB:8"]
ruled_out:
  description: The C(cloud) and C(reason) for each cloud that has no fitting offer, or could not be read.
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils.entry.module import Call, run_module
from ..module_utils.reconciler.listing import list_offers
from ..module_utils.spec.request import parse_spec


def find_offers(call: Call) -> dict[str, Any]:
    request = parse_spec(call.params, call.clock.now())
    return list_offers(call.connect(""), request, max(0, call.params["limit"]))


def main() -> None:
    run_module("offer_info", find_offers)


if __name__ == "__main__":
    main()
