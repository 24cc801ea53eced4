"""What all our action plugins share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.base.errors import FleetError
from ..module_utils.base.values import is_blank
from . import misspellings
from .awx import launcher
from .compat import CoreAction

# Keys of module_defaults: the one that reaches every cloud module, and those that reach the cluster module.
ALL_MODULES = "group/gpufleet.cloud.all"
CLOUD_DEFAULTS = (ALL_MODULES, "gpufleet.cloud.cluster")


class Action(CoreAction):
    def run_task(self) -> dict[str, Any]:
        try:
            os.environ.update(launcher.environment(self.task_vars))
            return {"changed": False, **self.execute()}
        except FleetError as error:
            return {"changed": False, "failed": True, "msg": str(error), "error_kind": error.kind.value}

    def execute(self) -> dict[str, Any]:
        raise NotImplementedError

    def given(self, prefix: str, names: Iterable[str], source: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The variables by their names less the prefix. A blank one counts as left out."""
        return {name: one for name, one in self._defined(prefix, names, source).items() if not is_blank(one)}

    def cluster_options(self, names: Iterable[str], fallbacks: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """From the `cluster_<option>` variables.

        `fallbacks` cannot be variables too: a blank survey answer is an extra variable, which would beat them.
        """
        names = set(names)
        defined = self._defined("cluster_", names)
        given = {name: value for name, value in defined.items() if not is_blank(value)}
        # A launch id that came out empty must be refused, not dropped: without it the whole cluster would go.
        blank_launch = {"only_launch": ""} if "only_launch" in defined else {}
        return blank_launch | {name: value for name, value in (fallbacks or {}).items() if name in names} | given

    def refuse_misspellings(self, of: Iterable[str]) -> None:
        """`of` are the variables that matter to this step."""
        own = self.given("", [misspellings.OWN_VARIABLES]).get(misspellings.OWN_VARIABLES)
        misspellings.refuse(self.task_vars, of, own)

    def _defined(self, prefix: str, names: Iterable[str], source: Mapping[str, Any] | None = None) -> dict[str, Any]:
        variables = self.task_vars if source is None else source
        return self.template({name: variables[prefix + name] for name in names if prefix + name in variables})
