"""When a job is restarted, and how far that may go: from the `job_*` variables, over a task's `job_recovery`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ..job.validation import ValidationErrors, is_empty

OF_TASKS = ("max_restarts_on_errors", "recover_on_exit_codes")
LIMITS = (*OF_TASKS, "max_attempts", "max_total_time", "max_total_cost", "silence_timeout")
NAMES = ("recovery", "records", *LIMITS)
FIELDS = ("job_recovery", "spot_recovery")  # Of a task's resources. The second is SkyPilot's older name.
STRATEGIES = ("failover", "eager_next_region")
USUAL_ATTEMPTS, MOST_ATTEMPTS = 20, 1000
USUAL_SILENCE = "5m"


@dataclass(frozen=True)
class Policy:
    max_attempts: int = USUAL_ATTEMPTS
    max_restarts_on_errors: int = 0
    recover_on_exit_codes: Sequence[int] = ()
    max_total_time: float | None = None
    max_total_cost: float | None = None
    silence_timeout: float = 300


def read_field(name: str, value: object, errors: ValidationErrors) -> Json | None:
    """A switch, a strategy, or SkyPilot's mapping. None if it asks for no recovery."""
    if is_empty(value):
        return None
    given = dict(value) if isinstance(value, Mapping) else {"strategy": value}
    errors.add_unknown(f"{name}.", given, ("strategy", *OF_TASKS), {})
    strategy = str(given.get("strategy") or given.get("strategy") is not False).strip().lower()
    if strategy == "none" or values.as_boolean(strategy) is False:
        return None
    if strategy not in STRATEGIES and not values.as_boolean(strategy):
        errors.add(name, f"must be true, false, {' or '.join(map(str.upper, STRATEGIES))}")
    return {key: given[key] for key in OF_TASKS if not is_empty(given.get(key))}


def parse(variables: Mapping[str, Any], of_task: Json | None) -> Policy | None:
    """None for a job without recovery."""
    asked = of_task
    if "recovery" in variables:
        errors = ValidationErrors("the job")
        own = read_field("job_recovery", variables["recovery"], errors)
        errors.raise_any()
        asked = None if own is None else {**(of_task or {}), **own}
    limits = {name: variables[name] for name in LIMITS if not is_empty(variables.get(name))}
    if asked is None:
        if limits and "recovery" not in variables:
            raise invalid(f"job_{next(iter(limits))} has no effect without recovery", "Set job_recovery=true as well.")
        return None
    given = asked | limits
    restarts = values.whole_number(
        "job_max_restarts_on_errors", given.get("max_restarts_on_errors", 0), 0, MOST_ATTEMPTS - USUAL_ATTEMPTS
    )
    attempts, codes = given.get("max_attempts", USUAL_ATTEMPTS + restarts), given.get("recover_on_exit_codes")
    time, cost = given.get("max_total_time"), given.get("max_total_cost")
    return Policy(
        values.whole_number("job_max_attempts", attempts, 1, MOST_ATTEMPTS),
        restarts,
        [values.whole_number("job_recover_on_exit_codes", code, 1, 255) for code in values.items(codes)],
        None if time is None else values.seconds("job_max_total_time", time, 1),
        None if cost is None else values.dollars("job_max_total_cost", cost),
        values.seconds("job_silence_timeout", given.get("silence_timeout", USUAL_SILENCE), 1),
    )
