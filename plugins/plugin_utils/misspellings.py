"""Variables that look like ours and are not. Ansible would ignore `cluster_tll`, and the cluster would never expire."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..module_utils.base import values
from ..module_utils.base.errors import invalid, printable
from ..module_utils.entry.options import argument_spec
from . import compat
from .inventory import hosts

OWN_VARIABLES = "gpufleet_own_variables"
RESULTS = ("cluster_result", "job_result", "node_address", "node_interface")
# Other tools' words for our settings.
SYNONYMS = {
    **dict.fromkeys(("cluster_region", "cluster_regions", "cluster_zone", "cluster_zones"), "cluster_infra"),
    **dict.fromkeys(("cluster_gpu", "cluster_gpus"), "cluster_accelerators"),
    **dict.fromkeys(("cluster_max_cost", "cluster_max_price", "cluster_hourly_cost"), "cluster_max_hourly_cost"),
    **dict.fromkeys(("cluster_idle_timeout", "cluster_autostop"), "node_idle_timeout"),
    **dict.fromkeys(("cluster_expires", "cluster_expiry"), "cluster_expires_at"),
    "cluster_authorized_keys": "node_authorized_keys",
    "cluster_revoked_keys": "node_revoked_keys",
    "max_owner_hourly_cost": "cluster_max_owner_hourly_cost",
    "cluster_idle_action": "node_idle_action",
    "cluster_num_nodes": "cluster_count",
    "cluster_use_spot": "cluster_spot",
    "cluster_down_after": "job_down_after",
    "job_ttl": "cluster_ttl",
    **dict.fromkeys(("cluster_retry_until_up", "job_wait_for_capacity"), "cluster_wait_for_capacity"),
}
# One letter away from a variable of ours, and more likely meant as they are.
WORDS = ("cluster_stage", "cluster_mount", "cluster_names", "job_ip", "job_ids", "job_uid", "job_end")
# A name this long after its prefix may hold two slips.
LONG_NAME = 10
_ROOT = Path(__file__).parents[2]


@cache
def defaults() -> dict[str, Any]:
    """Every variable that a user can set, with its default."""
    options = (f"cluster_{name}" for name in (*argument_spec("cluster"), *hosts.OPTIONS))
    playbooks = compat.read_yaml(_ROOT / "meta/variables.yml")["argument_specs"].values()
    found: dict[str, Any] = dict.fromkeys((*(name for one in playbooks for name in one["options"]), *options))
    for file in _ROOT.glob("roles/*/defaults/main.yml"):
        found |= compat.read_yaml(file)
    return found


def with_prefix(*prefixes: str) -> list[str]:
    return [name for name in defaults() if name.startswith(prefixes)]


def refuse(variables: Mapping[str, Any], of: Iterable[str], own: object) -> None:
    """`variables` are not templated. `own` is the list of names to leave alone."""
    unset = [name for name in of if _is_empty(variables.get(name)) or variables[name] == defaults().get(name)]
    innocent = {*defaults(), *RESULTS, *WORDS, *values.items(own)}
    slips = [
        f"{printable(name)} is not a variable of ours: did you mean {meant}?"
        for name in variables
        if name not in innocent and (meant := _meant(str(name), unset)) and _is_a_setting(variables[name])
    ]
    if slips:
        next_step = f"Nothing was changed. If it is a variable of your own, list it in {OWN_VARIABLES}."
        raise invalid("\n".join(sorted(slips)), next_step)


def _is_empty(value: object) -> bool:
    return values.is_blank(value) or value in ([], {})


def _is_a_setting(value: object) -> bool:
    is_registered_result = isinstance(value, Mapping) and "changed" in value
    return not (_is_empty(value) or is_registered_result)


def _meant(name: str, unset: list[str]) -> str | None:
    spelled = re.sub(r"[-. ]", "_", name.lower())
    if spelled.startswith("_"):
        return None
    if spelled in SYNONYMS:
        return SYNONYMS[spelled] if SYNONYMS[spelled] in unset else None
    for slips in range(3):
        close = [one for one in defaults() if slips <= _slips_allowed(one) and _is_within(spelled, one, slips)]
        if close:
            return next((one for one in close if one in unset), None)
    return None


def _slips_allowed(name: str) -> int:
    return 2 if len(name.partition("_")[2]) >= LONG_NAME else 1


def _is_within(one: str, other: str, slips: int) -> bool:
    """A slip is a letter added, dropped or changed, or two swapped."""
    if one == other or not slips or abs(len(one) - len(other)) > slips:
        return one == other
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    repairs = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        repairs.append((one[2:], other[2:]))
    return any(_is_within(*pair, slips - 1) for pair in repairs)
