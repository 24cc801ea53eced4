#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: auto_teardown
short_description: Internal, deletes or stops nodes for as long as a reason holds
description:
  - Asks the cloud, and the nodes over SSH, before each try. If the reason is gone or in doubt, the nodes stay.
  - The results are those of M(gpufleet.cloud.cluster).
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The cluster's name.
    type: str
    required: true
  state:
    description: What to bring the nodes to.
    type: str
    choices: [stopped, absent]
    default: absent
  only_launch:
    description: Delete only the nodes of this launch id.
    type: str
  reason:
    description: Its C(kind), which is V(idle), V(job_ended) or V(launch_failed), and the facts that go with that.
    type: dict
    required: true
  expect_account:
    description: Maps a cloud to an account id. Another account refuses before any write.
    type: dict
  wait_timeout:
    description: Seconds to wait for the teardown.
    type: raw
extends_documentation_fragment:
  - gpufleet.cloud.common
  - gpufleet.cloud.common.clouds
  - gpufleet.cloud.connection
"""

EXAMPLES = r"""
- name: Undo a launch, unless another run has built on it
  gpufleet.cloud.internal.auto_teardown:
    name: train
    only_launch: 0ifieg0y
    reason: {kind: launch_failed}
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...module_utils.entry import remote
from ...module_utils.entry.module import converge_module
from ...module_utils.node.idle import idle
from ...module_utils.node.job import store
from ...module_utils.reconciler.deletion import reasons
from ...module_utils.reconciler.deletion.guard import Reason


def read_reason(params: Mapping[str, Any]) -> Reason:
    facts, launch_id = params["reason"], str(params["only_launch"]).strip()
    if facts["kind"] == "launch_failed":
        return reasons.LaunchFailed(launch_id, lambda unit: unit.mark.launch_id > launch_id)
    if facts["kind"] == "idle":
        ask = partial(remote.ask_each, facts["logins"], lambda login, __: remote.call(login, idle.verdict))
        return reasons.Idle(ask, "stop" if params["state"] == "stopped" else "down")
    ask = partial(remote.ask_each, facts["logins"], lambda login, node: remote.call(login, store.running_jobs, node))
    return reasons.JobEnded(
        ask if facts["was_reached"] else None,
        [launch_id],
        facts["may_be_running"],
        facts["unfetched"],
        facts["unmatched"],
        facts.get("unsent", ()),
    )


def main() -> None:
    converge_module("internal.auto_teardown", read_reason=read_reason)


if __name__ == "__main__":
    main()
