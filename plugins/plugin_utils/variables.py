"""Reading the `cluster_<option>` variables of the cluster role and the playbooks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.values import is_blank


def cluster_variables(templar: Any, task_vars: Mapping[str, Any], options: Iterable[str]) -> dict[str, Any]:
    defined = {
        name: templar.template(task_vars[f"cluster_{name}"]) for name in options if f"cluster_{name}" in task_vars
    }
    # A launch id that came out empty must be refused, not dropped: without it the whole cluster would go.
    given = {name: value for name, value in defined.items() if not is_blank(value)}
    return given | ({"only_launch": ""} if "only_launch" in defined.keys() - given.keys() else {})
