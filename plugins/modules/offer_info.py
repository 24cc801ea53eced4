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
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.common.infra
  - gpufleet.cloud.fluidstack
  - gpufleet.cloud.hyperbolic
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
    - C(fixed_count) is set where the offer is one rental of exactly that many nodes.
  returned: success
  type: list
  elements: dict
ruled_out:
  description: The C(cloud) and C(reason) for each cloud that has no fitting offer, or could not be read.
  returned: success
  type: list
  elements: dict
"""

import time

from ..module_utils.engine.operations import list_offers
from ..module_utils.module import run_query
from ..module_utils.request import parse_wishes


def main() -> None:
    run_query(
        "offer_info",
        lambda drivers, params: list_offers(drivers, parse_wishes(params, time.time())),
    )


if __name__ == "__main__":
    main()
