"""Internal: applies AWX's objects with the awx.awx modules.

They are called from here so that the collection loads without awx.awx, and so that Ansible never templates a
credential type's injectors.
"""

from __future__ import annotations

from typing import Any

import yaml
from ansible.utils.display import Display

from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.text_files import read_text
from ...plugin_utils.action import Action
from ...plugin_utils.awx.choices import Choices
from ...plugin_utils.awx.plan import Step, plan


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        self._changes: list[str] = []
        self._only_planned: set[str] = set()
        self._warnings: dict[str, None] = {}
        try:
            steps = _read_plan(self.args["objects"], Choices.parse(self.args))
            if not self.has_module("awx.awx.project"):
                next_step = "Run 'ansible-galaxy collection install awx.awx'."
                raise FleetError(Kind.UNSUPPORTED, "the collection awx.awx is missing", next_step)
            for step in steps:
                self._apply(step)
            outcome: dict[str, Any] = {}
        except FleetError as error:
            outcome = {"failed": True, "msg": str(error)}
        finally:
            self.remove_remote_folder()
        return {**outcome, "changed": bool(self._changes), "changes": self._changes, "warnings": list(self._warnings)}

    def _apply(self, step: Step) -> None:
        if self._needs_what_is_only_planned(step):
            result: dict[str, Any] = {"changed": not step.removes}
        else:
            result = self.run_module(f"awx.awx.{step.module}", step.arguments)
        self._warnings |= dict.fromkeys(result.get("warnings") or [])
        if result.get("failed"):
            # When an update is refused, AWX's reason is in the response alone.
            reason = " ".join(str(result[part]) for part in ("msg", "response") if result.get(part))
            raise FleetError(Kind.UNAVAILABLE, f"could not apply the {step}: {reason}")
        if not result.get("changed"):
            return
        if self.check_mode and "id" not in result and not step.removes:
            self._only_planned.add(step.name)
        change = f"{'remove' if step.removes else 'apply'} {step}"
        if change not in self._changes:
            self._changes.append(change)
            Display().display(f"  {'would ' if self.check_mode else ''}{change}")
        if step.module == "credential":
            Display().display("    It starts empty: enter its secrets in AWX.")

    def _needs_what_is_only_planned(self, step: Step) -> bool:
        """In check mode, where awx.awx would fail to look it up."""
        fields = (value if isinstance(value, list) else [value] for value in step.arguments.values())
        return any(isinstance(word, str) and word in self._only_planned for field in fields for word in field)


def _read_plan(path: str, choices: Choices) -> list[Step]:
    try:
        return plan(yaml.safe_load(read_text(path)), choices)
    except (OSError, UnicodeError, yaml.YAMLError) as error:
        raise invalid(f"awx_objects cannot be read: {printable(error)}") from None
    except (KeyError, TypeError, AttributeError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else "has an entry of the wrong shape"
        raise invalid(f"awx_objects: {path} {problem}", "Start from extensions/awx/objects.yml.") from None
