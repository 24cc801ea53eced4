"""Reading the `cluster_<option>` variables of the cluster role and the playbooks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..module_utils.values import is_blank

# Before ansible-core 2.19, `omit` is a string that starts like this. Later, templating drops the key.
_OMITTED = "__omit_place_holder__"


def cluster_variables(templar: Any, task_vars: Mapping[str, Any], options: Iterable[str]) -> dict[str, Any]:
    options = set(options)
    raw = {name: task_vars[f"cluster_{name}"] for name in options if f"cluster_{name}" in task_vars}
    defined = {name: value for name, value in templar.template(raw).items() if not str(value).startswith(_OMITTED)}
    given = {name: value for name, value in defined.items() if not is_blank(value)}
    # A blank survey answer is an extra variable, which would beat any value that a playbook sets.
    fallbacks = templar.template(task_vars.get("_cluster_fallbacks", {})) or {}
    # A launch id that came out empty must be refused, not dropped: without it the whole cluster would go.
    blank_launch = {"only_launch": ""} if "only_launch" in defined else {}
    return blank_launch | {name: value for name, value in fallbacks.items() if name in options} | given
