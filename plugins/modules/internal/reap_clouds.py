#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: reap_clouds
short_description: Internal, for the reap playbook
description:
  - Removes expired clusters, and the rules and networks of launches that died over an hour ago. Data disks stay.
  - A cloud or a cluster that gives trouble does not stop the others, and does not fail the module. See RV(errors).
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: Look at this cluster alone.
    type: str
  expect_account:
    description: Maps a cloud to an account id. Another account refuses before any write.
    type: dict
  wait_timeout:
    description: Seconds to wait for each teardown.
    type: raw
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Remove what has expired
  gpufleet.cloud.internal.reap_clouds:
  register: reaped
  failed_when: reaped.errors | length > 0
"""

RETURN = r"""
expired: {description: The clusters removed., returned: success, type: list, elements: dict}
leftovers: {description: The leftovers removed., returned: success, type: list, elements: dict}
clusters: {description: The clusters that stay., returned: success, type: list, elements: dict}
still_billing: {description: Expired nodes that could not be removed., returned: success, type: list, elements: dict}
errors: {description: What could not be checked or removed., returned: success, type: list, elements: str}
"""

from typing import Any

from ...module_utils.entry import progress
from ...module_utils.entry.module import Call, run_module
from ...module_utils.reconciler.reaping import Reaper
from ...module_utils.spec.request import parse_guards


def reap(call: Call) -> dict[str, Any]:
    reaper = Reaper(call.clock, call.check_mode, progress.write, call.cluster_name("name"), parse_guards(call.params))
    result = reaper.reap(call.connect(reaper.name, tolerant=True))
    call.warn(reaper.warnings)
    return result


def main() -> None:
    run_module("internal.reap_clouds", reap)


if __name__ == "__main__":
    main()
