"""FluidStack's options and credentials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ... import settings
from ...clock import Clock
from ...driver import Driver, Login

OPTIONS: dict[str, dict[str, Any]] = {
    "fluidstack_api_key": {"type": "str", "no_log": True},
    "fluidstack_endpoint": {"type": "str"},
}
HOW_TO_LOG_IN = "Set FLUIDSTACK_API_KEY, or put the key in ~/.fluidstack/api_key."


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    key = settings.find(params, "fluidstack_api_key", "FLUIDSTACK_API_KEY") or settings.find_in_file(
        "~/.fluidstack/api_key"
    )
    if not key:
        return None
    from .platform import FluidStackPlatform

    url = settings.endpoint(params, "fluidstack_endpoint", "https://platform.fluidstack.io")
    driver = FluidStackPlatform(url, settings.api_key("fluidstack_api_key", key.value), clock)
    driver.login = Login(key.source)
    return driver
