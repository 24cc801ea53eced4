"""Internal: takes the job role's steps on all `hosts` in this one task, with one Python on each.

It changes nothing unless all are reached by plain ssh at the first try. The role then runs as tasks instead, which
wait for SSH, take any connection and become, and say what is wrong.
"""

from __future__ import annotations

import contextlib
import resource
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ansible.errors import AnsibleError

from ...plugin_utils import bytecode

with bytecode.kept():
    from ...module_utils.base.parallel import map_or_raise
    from ...module_utils.base.values import Json
    from ...module_utils.node.system.serving import collect_garbage_seldom
    from ...modules.internal import job_collect as collecting
    from ...modules.internal import job_prepare as preparing
    from ...modules.internal import job_start as starting
    from ...modules.internal import job_watch as watching
    from ...plugin_utils import compat
    from ...plugin_utils.inventory.direct import NODES_AT_ONCE
    from ...plugin_utils.job.step import Shared, Step
    from ...plugin_utils.nodes import session
    from ...plugin_utils.run import outcome
    from ...plugin_utils.run.record import Record
    from . import job_collect, job_prepare, job_start, job_watch, run_record

# Each node may also have a connection for bulk, and a file that is on its way.
_FILES_A_NODE, _OTHER_FILES = 2 * session.OPEN_FILES + 1, 64


class ActionModule(run_record.ActionModule):
    def execute(self) -> dict[str, Any]:
        collect_garbage_seldom()
        record = Record.load(self.args["record"])
        self._names = [str(host["name"]) for host in self.args["record"]["hosts"]]
        with contextlib.ExitStack() as stack:
            if not self._reach_all(stack):
                return {**self.answer(replace(record, is_direct=False)), "job_results": {}}
            start, results = self._run()
        nodes = [
            outcome.Node(host["gpufleet_id"], host["gpufleet_rank"], True, results[name], start, None)
            for name, host in ((name, node.task_vars) for name, node in self._nodes.items())
        ]
        summed_up = outcome.sum_up(nodes, fetches=bool(record.plan and record.plan.fetches), is_planned=False)
        answer = self.answer(replace(record, is_direct=True, outcome=summed_up))
        return {**answer, "job_results": results, "changed": self._has_changed}

    def _reach_all(self, stack: contextlib.ExitStack) -> bool:
        if "_job_attempt" in self.task_vars or self.task_vars.get("ansible_limit") or not self._may_open_enough():
            return False
        self._nodes: dict[str, Step] = {}
        self._shared, self._has_changed = Shared(), False
        try:
            for name in self._names:
                if (node := self.as_action_on(Step, name)) is None:
                    return False
                if (opened := node.new_session(preparing, starting, watching, collecting)) is None:
                    return False
                node.session, self._nodes[name] = stack.enter_context(contextlib.closing(opened)), node
            _at_once(lambda node: node.session.open(), list(self._nodes.values()))
        except AnsibleError:
            return False
        return True

    def _may_open_enough(self) -> bool:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        needed = _OTHER_FILES + _FILES_A_NODE * len(self._names)
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))
        except (ValueError, OSError):
            return False
        return True

    def _run(self) -> tuple[Json, dict[str, Json]]:
        """As the role's tasks do. Gives the head's start, and each host's `job_result`."""
        names, head = self._names, self._names[0]
        given = {"names": names, "in_playbook": True, "announces": True, "has_set_up_buckets": False}
        nodes = self._on(names, job_prepare.ActionModule, lambda _: given)
        gang = {name: {"node": nodes[name], "start": {}} for name in nodes[head]["names"]}
        start = self._on([head], job_start.ActionModule, lambda _: {"node": nodes[head], "gang": gang})[head]
        workers = self._on(names[1:], job_start.ActionModule, lambda name: {"node": nodes[name], "head": start})
        gang = {name: {"node": nodes[name], "start": workers.get(name, {})} for name in gang}
        watch = self._on([head], job_watch.ActionModule, lambda _: {"head": start, "gang": gang})[head]
        of_head = {head: {"start": start, "watch": watch}}
        return start, self._on(names, job_collect.ActionModule, lambda name: {"node": nodes[name], "head": of_head})

    def _on(self, names: Sequence[str], kind: type[Step], arguments: Callable[[str], Json]) -> dict[str, Json]:
        def take(name: str) -> Json:
            step = self._nodes[name].as_action(kind, arguments(name))
            step.session, step.shared = self._nodes[name].session, self._shared
            return step.execute()

        results = _at_once(take, names)
        self._has_changed |= any(result["changed"] for result in results)
        return dict(zip(names, results, strict=True))


def _at_once(call: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return map_or_raise(compat.for_threads(call), items, NODES_AT_ONCE)
