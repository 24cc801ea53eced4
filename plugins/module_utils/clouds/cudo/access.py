"""Cudo's options and credentials."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ...base.clock import Clock
from ...base.errors import FleetError, Kind
from ...driver import Driver, Login
from ...spec import settings
from . import config_file

OPTIONS: dict[str, dict[str, Any]] = {
    "cudo_api_key": {"type": "str", "no_log": True},
    "cudo_project": {"type": "str"},
    "cudo_config_file": {"type": "str"},
    "cudo_context": {"type": "str"},
    "cudo_private_network": {"type": "bool"},
    "cudo_network": {"type": "str"},
    "cudo_endpoint": {"type": "str"},
}
HOW_TO_LOG_IN = f"Set CUDO_API_KEY and CUDO_PROJECT_ID, or have a context with both in {config_file.USUAL_PATH}."
PACKAGES = {"requests": "requests"}
SECRET_VARIABLES = r"CUDO_.*"
SHARED_VARIABLES: str | None = None
PLAIN_VARIABLES = r"CUDO_PROJECT_ID|CUDOCTL_CONTEXT"


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return [os.path.dirname(config_file.USUAL_PATH), *settings.all_given(params, "cudo_config_file")]


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    key = settings.find(params, "cudo_api_key", "CUDO_API_KEY")
    project = settings.setting(params, "cudo_project", "CUDO_PROJECT_ID")
    if not (key and project):
        path = settings.setting(params, "cudo_config_file")
        if context := config_file.read(path, settings.setting(params, "cudo_context", "CUDOCTL_CONTEXT")):
            key, project = key or context.key, project or context.project
    if not (key or project):
        return None
    if not key:
        raise FleetError(Kind.AUTH, "there is a project but no API key", "Set cudo_api_key or CUDO_API_KEY.")
    if not project:
        problem = f"there is an API key, from {key.source}, but no project"
        raise FleetError(Kind.AUTH, problem, "Set cudo_project or CUDO_PROJECT_ID.")
    from .client import Client
    from .driver import Cudo

    url = settings.endpoint(params, "cudo_endpoint", "https://rest.compute.cudo.org")
    driver = Cudo(Client(url, settings.api_key("cudo_api_key", key.value), project, clock), params, clock)
    driver.login = Login(key.source)
    return driver
