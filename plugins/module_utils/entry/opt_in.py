"""Whether a run uses an opt-in cloud. Keys for these are often on a machine for other work, so they decide nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Any

from ..base import values
from ..reconciler.launch_notes import Note
from ..spec import settings
from .found_credentials import clouds_in_infra


def is_chosen(cloud: str, params: Mapping[str, Any]) -> bool:
    named = [*values.items(params.get("clouds")), *(params.get("expect_account") or ())]
    if cloud in {str(name).strip().lower() for name in named} | clouds_in_infra(params):
        return True
    if settings.setting(params, f"{cloud}_enabled") is not None:
        return settings.switch(params, f"{cloud}_enabled")
    options = [name for name, value in params.items() if value != [] and not values.is_blank(value)]
    variables = [name for name, value in os.environ.items() if value.strip()]
    return any(name.startswith(f"{cloud}_") for name in options) or any(
        name.startswith(f"GPUFLEET_{cloud.upper()}_") for name in variables
    )


def with_noted_options(params: Mapping[str, Any], notes: Mapping[str, Note]) -> dict[str, Any]:
    """The newest launch's options fill in for those that are not set. Lists grow to cover every launch."""
    *earlier, newest = (note.options for note in notes.values())
    noted = {
        name: sorted({word for one in (newest, *earlier) for word in values.items(one.get(name))})
        if isinstance(value, list)
        else value
        for name, value in newest.items()
    }
    # A launch that named no regions may be in any.
    kept = {
        name: one for name, one in noted.items() if not isinstance(one, list) or all(name in its for its in earlier)
    }
    return {**params, **{name: one for name, one in kept.items() if not settings.listed(params, name)}}


def as_switches(params: Mapping[str, Any], clouds: Collection[str]) -> dict[str, bool]:
    """For a step that takes no `infra`: switches on those of the opt-in `clouds` that a launch is pinned to."""
    places = clouds_in_infra(params)
    is_pinned = params.get("infra") or places <= set(clouds)
    return {f"{cloud}_enabled": True for cloud in clouds if is_pinned and cloud in places}
