"""Where AWS's services answer."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ...base import values
from ...base.errors import invalid, printable
from ...spec import settings

USUAL_REGION = "us-east-1"
_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-[0-9]{1,2}")


def override(params: Mapping[str, Any]) -> str | None:
    """AWS_ENDPOINT_URL is not read: it usually names another vendor's S3."""
    return settings.setting(params, "aws_endpoint", "AWS_ENDPOINT_URL_EC2")


def url(params: Mapping[str, Any], host: str, region: str) -> str:
    usual = f"https://{host}.{{region}}.amazonaws.com"
    return settings.endpoint({"aws_endpoint": override(params)}, "aws_endpoint", usual, region)


def only_regions(params: Mapping[str, Any]) -> list[str]:
    regions = list(dict.fromkeys(word.lower() for word in settings.listed(params, "aws_regions")))
    if strays := [word for word in regions if not _REGION.fullmatch(word)]:
        raise invalid(f"aws_regions: '{printable(strays[0])}' is not a region", "Write it like us-east-1.")
    return regions


def home_region(params: Mapping[str, Any], of_profile: object = None) -> str:
    """The one that is asked for the account and its regions. Other vendors' S3 has regions such as `auto`."""
    given = (*only_regions(params), os.environ.get("AWS_REGION"), os.environ.get("AWS_DEFAULT_REGION"), of_profile)
    return next((word for one in given if _REGION.fullmatch(word := values.text(one) or "")), USUAL_REGION)
