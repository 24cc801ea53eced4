"""FluidStack's options and credentials, which decide between its two APIs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...base import values
from ...base.clock import Clock
from ...driver import Driver, Login
from ...spec import settings
from . import atlas_credentials

OPTIONS: dict[str, dict[str, Any]] = {
    "fluidstack_client_id": {"type": "str"},
    "fluidstack_client_secret": {"type": "str", "no_log": True},
    "fluidstack_token": {"type": "str", "no_log": True},
    "fluidstack_project": {"type": "str"},
    "fluidstack_regions": {"type": "list", "elements": "str"},
    "fluidstack_api_key": {"type": "str", "no_log": True},
    "fluidstack_api": {"type": "str"},
    "fluidstack_endpoint": {"type": "str"},
}
HOW_TO_LOG_IN = (
    "Set ATLAS_CLIENT_ID and ATLAS_CLIENT_SECRET, or ATLAS_API_TOKEN. The legacy Platform API takes FLUIDSTACK_API_KEY."
)
PACKAGES = {"requests": "requests"}
SECRET_VARIABLES = r"(FLUIDSTACK|ATLAS)_.*"
SHARED_VARIABLES: str | None = None
PLAIN_VARIABLES = r"ATLAS_(CLIENT_ID|PROJECT_ID|REGION_URL)"


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return ["~/.fluidstack"]


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    chosen = settings.setting(params, "fluidstack_api")
    api = chosen and values.choice("fluidstack_api", chosen, ("atlas", "platform"))
    key = None if api == "atlas" else settings.find(params, "fluidstack_api_key", "FLUIDSTACK_API_KEY")
    # The token that a past login left in a file does not outrank a key that is given now.
    credentials = None if api == "platform" else atlas_credentials.find(params, clock, with_file=not key)
    if api != "atlas":
        key = key or settings.find_in_file("~/.fluidstack/api_key")
    if credentials:
        from .atlas import FluidStackAtlas

        atlas = FluidStackAtlas(params, credentials, clock)
        if key:
            atlas.warnings.append(
                f"fluidstack: Atlas is in use, so clusters on the Platform API, rented with the key in {key.source}, "
                "are not seen. Set fluidstack_api to platform to manage those, or to atlas to silence this."
            )
        return atlas
    return _platform(params, key, clock) if key else None


def _platform(params: Mapping[str, Any], key: settings.Found, clock: Clock) -> Driver:
    from .platform import FluidStackPlatform

    url = settings.endpoint(params, "fluidstack_endpoint", "https://platform.fluidstack.io")
    driver = FluidStackPlatform(url, settings.api_key("fluidstack_api_key", key.value), clock)
    driver.login = Login(key.source)
    for option in ("fluidstack_project", "fluidstack_regions"):
        if values.items(settings.setting(params, option)):
            driver.warnings.append(f"fluidstack: {option} is for Atlas, and has no effect on the Platform API.")
    return driver
