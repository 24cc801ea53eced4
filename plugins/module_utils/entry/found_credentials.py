"""Which clouds a run may pass over: those that it did not ask for, whose credentials may be for other work."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from ..base import values
from ..base.errors import FleetError, Kind, RefusedError
from ..model.cluster import ANY_CLOUD


def excusable_errors(
    cloud: str, params: Mapping[str, Any], secret_variables: str, shared_variables: str | None, *, is_opt_in: bool
) -> Callable[[FleetError], bool] | None:
    """None where no error is. The two patterns are those of the cloud's `access` module."""
    places = clouds_in_infra(params)
    expected = {str(name).strip().lower() for name in params.get("expect_account") or {}}
    # A task file lists AWS among its alternatives whether or not the keys on this machine may rent there.
    is_one_choice = is_opt_in and params.get("alternatives") and not params.get("infra") and places != {cloud}
    if values.items(params.get("clouds")) or cloud in expected or (cloud in places and not is_one_choice):
        return None
    variables = [name for name, value in os.environ.items() if value]
    options = [name for name, value in params.items() if not values.is_blank(value)]
    options += [name.removeprefix("GPUFLEET_").lower() for name in variables if name.startswith("GPUFLEET_")]
    holders = [name for name in variables if re.fullmatch(secret_variables, name)]
    is_set_up_for_us = any(name.startswith(f"{cloud}_") and name != f"{cloud}_endpoint" for name in options)
    if is_one_choice and not is_set_up_for_us:
        return _is_lasting
    if is_set_up_for_us or not all(shared_variables and re.fullmatch(shared_variables, name) for name in holders):
        return None
    is_elsewhere = bool(places) and ANY_CLOUD not in places and params.get("state", "present") == "present"
    # A CI job's key comes in such a variable, and no note on its machine tells what the key rented while it worked.
    return _is_lasting if is_elsewhere or not holders else lambda error: _is_lasting(error) and not _is_dead(error)


def _is_lasting(error: FleetError) -> bool:
    return error.kind in (Kind.AUTH, Kind.INVALID, Kind.UNSUPPORTED)


def _is_dead(error: FleetError) -> bool:
    """The cloud turned the login itself down, rather than what it may do."""
    return isinstance(error, RefusedError) and error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


def clouds_in_infra(params: Mapping[str, Any]) -> set[str]:
    variants = [one for one in params.get("alternatives") or () if isinstance(one, Mapping)] or [params]
    infras = [values.items(one.get("infra")) or values.items(params.get("infra")) or [ANY_CLOUD] for one in variants]
    return {word.partition("/")[0].strip().lower() for infra in infras for word in infra}
