"""Hyperbolic's options and credentials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...base.clock import Clock
from ...driver import Driver, Login
from ...spec import settings

OPTIONS: dict[str, dict[str, Any]] = {
    "hyperbolic_api_key": {"type": "str", "no_log": True},
    "hyperbolic_endpoint": {"type": "str"},
}
HOW_TO_LOG_IN = "Set HYPERBOLIC_API_KEY, or put the key in ~/.hyperbolic/api_key."
PACKAGES = {"requests": "requests"}
SECRET_VARIABLES = r"HYPERBOLIC_.*"
SHARED_VARIABLES: str | None = None
PLAIN_VARIABLES = r""


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return ["~/.hyperbolic"]


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    key = (
        settings.find(params, "hyperbolic_api_key", "HYPERBOLIC_API_KEY", "HYPERBOLIC_API_TOKEN")
        or settings.find_in_file("~/.hyperbolic/config.json", json_field="api_key")
        or settings.find_in_file("~/.hyperbolic/api_key")
    )
    if not key:
        return None
    from .driver import Hyperbolic

    url = settings.endpoint(params, "hyperbolic_endpoint", "https://api.hyperbolic.ai")
    driver = Hyperbolic(url, settings.api_key("hyperbolic_api_key", key.value), clock)
    driver.login = Login(key.source)
    return driver
