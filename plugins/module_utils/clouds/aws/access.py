"""AWS's options, and where its credentials may lie."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ...base.clock import Clock
from ...driver import Driver

OPTIONS: dict[str, dict[str, Any]] = {
    "aws_enabled": {"type": "bool"},
    "aws_profile": {"type": "str"},
    "aws_access_key_id": {"type": "str", "no_log": True},
    "aws_secret_access_key": {"type": "str", "no_log": True},
    "aws_session_token": {"type": "str", "no_log": True},
    "aws_use_metadata_server": {"type": "bool"},
    "aws_regions": {"type": "list", "elements": "str"},
    "aws_subnet": {"type": "list", "elements": "str"},
    "aws_capacity_reservation": {"type": "list", "elements": "str"},
    "aws_placement_group": {"type": "bool"},
    "aws_instance_profile": {"type": "str"},
    "aws_endpoint": {"type": "str"},
}
HOW_TO_LOG_IN = "Run 'aws configure' or 'aws sso login', or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
PACKAGES = {"botocore": "botocore", "requests": "requests"}
SECRET_VARIABLES = r"AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|(SESSION|SECURITY|CONTAINER_AUTHORIZATION)_TOKEN)"
SHARED_VARIABLES: str | None = SECRET_VARIABLES
PLAIN_VARIABLES = r"AWS_(PROFILE|(DEFAULT_)?REGION|\w+_FILE|ROLE_ARN|CA_BUNDLE|ENDPOINT_URL_EC2)"
_FILES = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}


def secret_paths(params: Mapping[str, Any]) -> list[str | None]:
    return ["~/.aws", *map(os.environ.get, (*_FILES, "AWS_WEB_IDENTITY_TOKEN_FILE"))]


def unused_credentials() -> str | None:
    if os.environ.get("AWS_ACCESS_KEY_ID"):
        return "the variable AWS_ACCESS_KEY_ID"
    paths = (os.environ.get(variable) or usual for variable, usual in _FILES.items())
    return next((f"the file {path}" for path in paths if os.path.exists(os.path.expanduser(path))), None)


def connect(params: Mapping[str, Any], clock: Clock) -> Driver | None:
    from . import credentials

    found = credentials.find(params)
    if found is None:
        return None
    from .driver import Aws

    return Aws(params, found, clock)
