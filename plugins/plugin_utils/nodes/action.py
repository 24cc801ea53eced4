"""For an action that runs one of our modules on the task's host."""

from __future__ import annotations

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ansible.utils.display import Display

from ...module_utils.base.values import Json
from ...module_utils.entry.remote import as_visit
from ...module_utils.node.system.machine import NAME_OPTION
from .. import arguments, compat, output
from ..action import Action
from ..inventory.members import Members
from ..inventory.ssh_command import python_of
from . import program
from .session import Session

REMINDER_SECONDS = 60


class NodeAction(Action):
    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    def work_on_node(self, module: ModuleType, given: Mapping[str, Any]) -> Json:
        """As a whole task. Its `members` say which hosts and which of their results the module gets."""
        members = {"members": Members(self, **given["members"]).packed()} if given.get("members") else {}
        with output.keepalive(f"{self.host}: still at it: {self.task_name}", REMINDER_SECONDS):
            result = self.run_on_node(module, {**given, **members})
        for note in result.pop("notes", []):
            Display().warning(note)
        return result

    def run_on_node(self, module: ModuleType, given: Mapping[str, Any]) -> Json:
        if not self.is_pipelined:
            return self.run_module(f"gpufleet.cloud.internal.{module.__name__.rpartition('.')[2]}", given)
        spec = {**NAME_OPTION, **module.OPTIONS}
        params = arguments.checked(spec, given)
        piped = program.code(module) + program.call(module, params, self.check_mode)
        status, printed, errors = self.run_piped(self._command(), piped)
        answer = next(filter(None, map(program.answer_in, printed.encode().splitlines(keepends=True))), None)
        failure = {"failed": True, "changes": [], "msg": f"{self.host}: {program.silence(status, errors)}"}
        return arguments.masked(spec, params, answer or failure)

    def new_session(self, *modules: ModuleType) -> Session | None:
        """None where it takes Ansible itself to get there."""
        ssh = self.plain_ssh_command()
        remote = as_visit(f"{self.environment_prefix()} {self._command()}")
        return Session([*ssh, remote], program.code(*modules)) if ssh else None

    def _command(self) -> str:
        chosen = {"ansible_python_interpreter": compat.configured_python()}
        chosen |= self.given("", ["ansible_python_interpreter"])
        return program.command(python_of({**chosen, "ansible_facts": self.task_vars.get("ansible_facts", {})}))
