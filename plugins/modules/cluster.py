#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: cluster
short_description: Rent, resize, stop or remove a GPU cluster on whichever cloud fits
description:
  - Tries the cheapest fitting offer first. An attempt gives every node in one place, or is rolled back.
  - An existing cluster is found by its marks on any cloud in O(clouds), and never moves.
author: The gpufleet.cloud maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.lifecycle
  - gpufleet.cloud.common.hardware
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.common.infra
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent three nodes of eight H100s for a working day
  gpufleet.cloud.cluster:
    name: train
    count: 3
    accelerators: H100:8
    max_hourly_cost: 70
    ttl: 8h
  register: launch

- name: Delete what that task rented, and nothing else
  gpufleet.cloud.cluster:
    name: train
    state: absent
    only_launch: "{{ launch.launch_id }}"
"""

RETURN = r"""
cluster:
  description: The cluster after the run, or in check mode as planned.
  returned: success
  type: dict
  contains:
    name: {description: The cluster's name., type: str}
    cloud: {description: Its cloud., type: str}
    account: {description: "The account's id, where the cloud tells.", type: str}
    region: {description: Its region., type: str}
    zone: {description: Its zone., type: str}
    state: {description: "V(up), V(starting), V(stopped), V(degraded) or V(absent).", type: str}
    count: {description: "The nodes that it should have. With fewer it is V(degraded).", type: int}
    hourly_cost: {description: "US dollars for the whole cluster, or null if unknown.", type: float}
    expires_at: {description: The expiry in UTC., type: str}
    expiry_enforced_by: {description: V(cloud) or V(reaper)., type: str}
    owner: {description: Who rented it., type: str}
    stores_owner: {description: "If false, C(owner) is the cloud account's user.", type: bool}
    labels: {description: "Its nodes' labels, without our marks.", type: dict}
    launched_at: {description: When its oldest node was ordered., type: str}
    stopped_billing: {description: "How its stopped nodes bill, in words, if it has any.", type: str}
    managed_by: {description: V(gpufleet) or V(skypilot)., type: str}
    mark_format: {description: The format of its marks., type: int}
    nodes:
      description:
        - The nodes in rank order.
        - Each has C(name), C(id), C(cloud_id), C(launch_id), C(rank), C(role), C(state), C(cloud_state), C(reason),
          C(ssh_host), C(ssh_port), C(ssh_user), C(public_ip), C(private_ip), C(private_ssh_port), C(instance_type),
          C(accelerator), C(accelerator_count), C(spot), C(network_tier) and C(volumes).
      type: list
      elements: dict
cost_until_expiry:
  description: US dollars from now until the expiry, at the present price. Null without a date or a price.
  returned: success
  type: float
launch_id:
  description: Marks the nodes that this run made. Pass it as O(only_launch) to remove just those.
  returned: once the options are accepted
  type: str
actions:
  description: The writes made, or in check mode planned, as sentences.
  returned: once the options are accepted
  type: list
  elements: str
created:
  description: Ids of the nodes made and kept.
  returned: once the options are accepted
  type: list
  elements: str
resumed:
  description: Ids of the nodes started.
  returned: once the options are accepted
  type: list
  elements: str
removed:
  description: Ids of the nodes removed. Nodes that this run made and rolled back are not among them.
  returned: once the options are accepted
  type: list
  elements: str
kept:
  description: Why O(only_expired) left the nodes after all, as when the expiry has just moved. Otherwise null.
  returned: once the options are accepted
  type: str
volumes_left:
  description: The removed cluster's data disks, which still bill. See C(leftovers) of M(gpufleet.cloud.cluster_info).
  returned: once the options are accepted
  type: list
  elements: dict
attempts:
  description:
    - Each offer tried, with C(cloud), C(region), C(zone), C(instance_type), C(outcome) and C(reason).
    - The outcome is V(launched), V(planned), V(withdrawn) or an error kind.
  returned: once the options are accepted
  type: list
  elements: dict
still_billing:
  description:
    - The cluster's nodes as last seen, with C(cloud), C(name), C(id), C(cloud_id), C(launch_id) and C(state).
    - A create that got no answer has no ids.
  returned: failure
  type: list
  elements: dict
near_misses:
  description: When no offer fits, values for O(accelerators) that are on offer, the closest first.
  returned: failure
  type: list
  elements: str
ruled_out:
  description: The C(cloud) and C(reason) for each cloud that had no fitting offer.
  returned: failure
  type: list
  elements: dict
retryable:
  description: Whether the cause can pass by itself, as a lack of stock can. O(wait_for_capacity) waits for these.
  returned: failure
  type: bool
error_kind:
  description: V(invalid), V(unsupported), V(auth), V(quota), V(capacity), V(conflict), V(timeout) or V(unavailable).
  returned: failure
  type: str
"""

from ..module_utils.entry.module import run_lifecycle


def main() -> None:
    run_lifecycle()


if __name__ == "__main__":
    main()
