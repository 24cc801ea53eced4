#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: image
short_description: Make a machine image from a cluster's head, or delete one
description:
  - Copies the head's boot disk into an image, and waits until nodes can boot from it. It works on GCP, OCI and AWS.
  - The image outlives the cluster and bills for its storage until it is deleted.
  - An image of that name which was made from the cluster before is kept as it is. To renew it, delete it first.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The image's name, of lower-case letters, digits and hyphens.
    type: str
    required: true
  cluster:
    description: The cluster whose head is copied. Needed with O(state=present).
    type: str
  state:
    description: V(absent) deletes the image, if this collection made it.
    type: str
    choices: [present, absent]
    default: present
  expect_account:
    description: Maps a cloud to an account id. Another account refuses before any write.
    type: dict
  wait_timeout:
    description: Seconds to wait for the image. The default is the cloud's.
    type: raw
attributes:
  check_mode:
    description: Shows the plan and sends no write.
    support: full
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Rent a node to set up
  gpufleet.cloud.cluster:
    name: golden
    infra: [gcp]
    accelerators: L4

- name: Keep its boot disk as an image
  gpufleet.cloud.image:
    name: golden-v1
    cluster: golden
  register: golden

- name: Launch from the image
  gpufleet.cloud.cluster:
    name: copy
    infra: [gcp]
    accelerators: L4
    image: "{{ golden.image.reference }}"

- name: Delete both clusters
  gpufleet.cloud.cluster:
    name: "{{ item }}"
    state: absent
  loop: [golden, copy]

- name: Delete the image
  gpufleet.cloud.image:
    name: golden-v1
    state: absent
"""

RETURN = r"""
image:
  description: The image. Null once it is deleted, and in check mode while there is none.
  returned: success
  type: dict
  contains:
    name: {description: Its name., type: str}
    cloud: {description: Its cloud., type: str}
    region: {description: "Its region, where images have one.", type: str}
    cloud_id: {description: The cloud's id for it., type: str}
    reference: {description: The value for the C(image) option of a cluster., type: str}
    cluster: {description: The cluster that it was made from., type: str}
    size: {description: The GiB of boot disk that it needs., type: float}
actions:
  description: The writes made, or in check mode planned, as sentences.
  returned: once the options are accepted
  type: list
  elements: str
"""

from dataclasses import replace
from typing import Any

from ..module_utils.base import values
from ..module_utils.base.errors import FleetError, invalid
from ..module_utils.entry import progress
from ..module_utils.entry.module import Call, run_module
from ..module_utils.reconciler import images, operations, view
from ..module_utils.reconciler.all_clouds import check_accounts
from ..module_utils.reconciler.run import Run
from ..module_utils.spec.request import parse_guards

MAX_NAME_LENGTH = 63


def manage_image(call: Call) -> dict[str, Any]:
    name, cluster = values.cluster_name(call.params["name"]), call.cluster_name("cluster")
    is_wanted = call.params["state"] == "present"
    if len(name) > MAX_NAME_LENGTH:
        raise invalid(f"name: an image's has at most {MAX_NAME_LENGTH} characters")
    if is_wanted and not cluster:
        raise invalid("cluster: it is missing", "Name the cluster whose head the image is made from.")
    run = Run(replace(parse_guards(call.params), name=cluster or name), call.clock, call.check_mode, progress.write)
    drivers = call.connect(cluster if is_wanted else None, tolerant=True)
    result: dict[str, Any] = {"image": None}
    try:
        check_accounts(drivers, run.request.expect_account)
        if not is_wanted:
            images.ensure_no_image(run, drivers, name)
        elif image := images.ensure_image(run, drivers, name):
            result["image"] = view.image(image)
    except FleetError as error:
        result = operations.failure(error)
    call.warn(run.warnings)
    return {**result, "changed": bool(run.actions), "actions": run.actions}


def main() -> None:
    run_module("image", manage_image)


if __name__ == "__main__":
    main()
