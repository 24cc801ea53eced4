"""Lambda's options and credentials. The package is not called `lambda`, which is a keyword."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ...base.clock import Clock
from ...base.errors import FleetError, Kind
from ...driver import Driver, Login
from ...spec import settings

OPTIONS: dict[str, dict[str, Any]] = {
    "lambda_enabled": {"type": "bool"},
    "lambda_api_key": {"type": "str", "no_log": True},
    "lambda_endpoint": {"type": "str"},
}
KEY_FILE = "~/.lambda_cloud/lambda_keys"
HOW_TO_LOG_IN = f"Set LAMBDA_API_KEY, or put the line 'api_key = ...' in {KEY_FILE}."
PACKAGES = {"requests": "requests"}
SECRET_VARIABLES = r"LAMBDA_API_KEY"
SHARED_VARIABLES: str | None = SECRET_VARIABLES
PLAIN_VARIABLES = r""


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return [os.path.dirname(KEY_FILE)]


def unused_credentials() -> str | None:
    if os.environ.get("LAMBDA_API_KEY"):
        return "the variable LAMBDA_API_KEY"
    return f"the file {KEY_FILE}" if os.path.exists(os.path.expanduser(KEY_FILE)) else None


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    key = settings.find(params, "lambda_api_key", "LAMBDA_API_KEY") or _key_in_file()
    if not key:
        return None
    from .driver import Lambda

    url = settings.endpoint(params, "lambda_endpoint", "https://cloud.lambda.com")
    driver = Lambda(url, settings.api_key("lambda_api_key", key.value), clock)
    driver.login = Login(key.source)
    driver.options_to_note = {"lambda_endpoint": url} if settings.setting(params, "lambda_endpoint") else {}
    return driver


def _key_in_file() -> settings.Found | None:
    if (text := settings.from_file(KEY_FILE)) is None:
        return None
    if line := re.search(r"""(?im)^[ \t]*api_key[ \t]*=[ \t]*["']?([^\s"']+)""", text):
        return settings.Found(line[1], f"the file {KEY_FILE}")
    raise FleetError(Kind.AUTH, f"{KEY_FILE} has no line 'api_key = ...'", "Repair or remove the file.")
