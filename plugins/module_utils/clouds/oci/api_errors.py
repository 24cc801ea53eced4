"""OCI's errors, sorted into kinds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...http import replies
from ...http.transport import ApiError, usual_kind

CLOUD = "oci"
_BAD_LOGIN = (
    "Check the key, fingerprint, user and tenancy, that a session has not run out, "
    "and that this machine's clock is right to five minutes."
)
_DENIED = "OCI gives one answer for missing and for forbidden. Check oci_compartment and the tenancy's policies."
ASK_FOR_MORE = "Ask for a higher service limit at https://cloud.oracle.com/limits"
_LIMIT = f"{ASK_FOR_MORE}, raise the compartment's quota, or use another region."
_NOT_REPLICATED = (
    "The profile's own region takes the key, so your identity domain is not replicated to this one. "
    "Name the regions that you use in oci_regions."
)


def read_api_error(status: int, body: Mapping[str, Any]) -> ApiError:
    code, said = replies.as_text(body.get("code")), str(body.get("message") or "no reason given")
    message = f"{said.rstrip('.')} [{code}]" if code else said
    # Only the words tell this 500 from a fault that another try might fix.
    if re.search("out of (host )?capacity", said, re.IGNORECASE):
        return ApiError(Kind.CAPACITY, message, code=code)
    if code in ("LimitExceeded", "QuotaExceeded"):
        # Limits on shapes are set for each availability domain.
        return ApiError(Kind.QUOTA, message, Scope.ZONE, code=code, next_step=_LIMIT)
    if status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        # On a launch it can also mean that this domain lacks the shape.
        return ApiError(Kind.AUTH, message, Scope.ZONE, code=code, next_step=_DENIED)
    if status in (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED):
        return ApiError(Kind.CONFLICT, message, is_throttling=code == "LockConflict", code=code, next_step="Run again.")
    return ApiError(usual_kind(status), message, code=code, next_step=_BAD_LOGIN if status == 401 else None)


def read_error_abroad(status: int, body: Mapping[str, Any]) -> ApiError:
    """In another region than the one that has taken the key already."""
    error = read_api_error(status, body)
    return replace(error, next_step=_NOT_REPLICATED) if status == HTTPStatus.UNAUTHORIZED else error


def is_hidden(error: FleetError) -> bool:
    """The thing is missing, or we may not see it."""
    return isinstance(error, RefusedError) and error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
