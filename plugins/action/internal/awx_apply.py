"""Internal: applies AWX's objects with the modules of awx.awx or ansible.controller, as the `awx_*` variables ask.

They are called from here so that the collection loads without either, and so that Ansible never templates a
credential type's injectors.
"""

from __future__ import annotations

import contextlib
import importlib
import re
from typing import Any

import yaml
from ansible.errors import AnsibleError

from ...module_utils.base.errors import FleetError, Kind, invalid, printable
from ...module_utils.base.text_files import read_text
from ...module_utils.base.values import Json
from ...plugin_utils import misspellings, output
from ...plugin_utils.action import Action
from ...plugin_utils.awx import removal
from ...plugin_utils.awx.choices import VARIABLES, Choices
from ...plugin_utils.awx.plan import plan
from ...plugin_utils.awx.site import Site
from ...plugin_utils.awx.step import Step

COLLECTIONS = ("awx.awx", "ansible.controller")
MAX_ROWS = 100_000
_HINTS = {
    r"timed out|timeout": "If AWX is slow, raise CONTROLLER_REQUEST_TIMEOUT from its 10 seconds. Run again to go on.",
    r"could not be found at /api/v2/organizations": (
        "From AAP 2.5 on, set CONTROLLER_OPTIONAL_API_URLPATTERN_PREFIX=/api/controller/."
    ),
}


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        self._changes: list[str] = []
        self._only_planned: set[str] = set()
        self._warnings: dict[str, None] = {}
        try:
            self.refuse_misspellings(misspellings.with_prefix("awx_"))
            given = self.given("awx_", VARIABLES)
            choices, self._collection = Choices.parse(given), self._find_collection()
            site = Site(choices, self._read)
            steps = self._plan(str(given.get("objects", self.args["usual_objects"])), choices, site)
            if choices.is_removal and not choices.is_forced:
                self._check_removal(choices, site)
            for step in steps:
                self._apply(step)
            outcome: dict[str, Any] = {}
        except FleetError as error:
            outcome = {"failed": True, "msg": str(error)}
        finally:
            self.remove_remote_folder()
        return {**outcome, "changed": bool(self._changes), "changes": self._changes, "warnings": list(self._warnings)}

    def _find_collection(self) -> str:
        for name in COLLECTIONS:
            # Ansible's own search would warn of each that is missing.
            with contextlib.suppress(ImportError):
                importlib.import_module(f"ansible_collections.{name}")
                return name
        next_step = "Run 'ansible-galaxy collection install awx.awx'. ansible.controller serves too."
        raise FleetError(Kind.UNSUPPORTED, "the collection awx.awx is missing", next_step)

    def _read(self, endpoint: str, query: Json) -> list[Json]:
        paging = {"query_params": {**query, "page_size": 200}, "return_all": True, "max_objects": MAX_ROWS}
        try:
            return self.lookup(f"{self._collection}.controller_api", endpoint, **paging)
        except AnsibleError as error:
            raise _failure(f"could not read AWX's {endpoint}", printable(error)) from None

    def _plan(self, path: str, choices: Choices, site: Site) -> list[Step]:
        try:
            objects = yaml.safe_load(read_text(path))
            if choices.is_removal:
                return list(removal.steps(objects, choices, site))
            return plan(objects, choices, site, check_mode=self.check_mode, warn=self._warnings.setdefault)
        except (OSError, UnicodeError, yaml.YAMLError) as error:
            raise invalid(f"awx_objects cannot be read: {printable(error)}") from None
        except (KeyError, TypeError, AttributeError) as error:
            problem = f"lacks {error}" if isinstance(error, KeyError) else "has an entry of the wrong shape"
            raise invalid(f"awx_objects: {path} {problem}", "Start from extensions/awx/objects.yml.") from None

    def _check_removal(self, choices: Choices, site: Site) -> None:
        clouds = removal.clouds_to_ask(site)
        if clouds and self.check_mode:
            self._warnings["A real run first launches the status template, and refuses while there are clusters."] = (
                None
            )
        elif clouds:
            output.show([f"  ask AWX for the clusters on {', '.join(clouds)}"])
            removal.refuse_while_rented(choices, site, clouds, self._run)

    def _run(self, step: Step) -> Json:
        result = self.run_module(f"{self._collection}.{step.module}", step.arguments)
        self._warnings |= dict.fromkeys(result.get("warnings") or [])
        if result.get("failed"):
            # When an update is refused, AWX's reason is in the response alone.
            reason = " ".join(str(result[part]) for part in ("msg", "response") if result.get(part))
            raise _failure(f"could not {'remove' if step.removes else 'apply'} the {step}", reason, step.if_failed)
        return result

    def _apply(self, step: Step) -> None:
        result = {"changed": not step.removes} if self._needs_what_is_only_planned(step) else self._run(step)
        if not result.get("changed"):
            return
        if self.check_mode and "id" not in result and not step.removes:
            self._only_planned.add(step.name)
        change = f"{'remove' if step.removes else 'apply'} {step}"
        if change not in self._changes:
            self._changes.append(change)
            output.show(
                [f"  {'would ' if self.check_mode else ''}{change}", *([f"    {step.note}"] if step.note else [])]
            )

    def _needs_what_is_only_planned(self, step: Step) -> bool:
        """In check mode, where awx.awx would fail to look it up."""
        fields = (value if isinstance(value, list) else [value] for value in step.arguments.values())
        return any(isinstance(word, str) and word in self._only_planned for field in fields for word in field)


def _failure(problem: str, reason: str, next_step: str = "") -> FleetError:
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, reason)]
    return FleetError(Kind.UNAVAILABLE, f"{problem}: {reason}", " ".join(hints) or next_step)
