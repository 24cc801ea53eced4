"""Talking to the hosts of Atlas: one token for all of them, and what their errors mean."""

from __future__ import annotations

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from ...base.clock import Clock
from ...base.errors import FleetError, Kind, RefusedError, Scope
from ...http import replies
from ...http.tokens import BearerToken
from ...http.transport import Api, ApiError, Transport, usual_kind, with_header
from .atlas_credentials import Credentials, expiry_of

CLOUD = "fluidstack"
BASE = "/api/v1alpha1"
AUDIENCE = "https://api.fluidstack.io"
ASSUMED_TOKEN_SECONDS = 600
# The regions answer 403 to a bad token, and the global host 401.
_TOKEN_ERRORS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_CHECK_ACCESS = "Check the credentials and their role. If they are for some regions only, set fluidstack_regions."


class Session:
    def __init__(self, credentials: Credentials, token_url: str, clock: Clock) -> None:
        self._credentials = credentials
        self._clock = clock
        self._secrets = (credentials.secret,)
        self._oauth = Transport(Api(CLOUD, token_url, lambda request: request, self._secrets, _read_api_error), clock)
        self._token = BearerToken(self._fetch_token, clock)

    def transport(self, url: str) -> Transport:
        if self._credentials.client_id:
            sign, renew = self._token.sign, self._token.expire
            api = Api(CLOUD, url, sign, self._secrets, _read_api_error, renew, renew_after=_TOKEN_ERRORS)
        else:
            bearer = with_header("Authorization", f"Bearer {self._credentials.secret}")
            api = Api(CLOUD, url, bearer, self._secrets, _read_api_error)
        return Transport(api, self._clock)

    def _fetch_token(self) -> tuple[str, float]:
        form = {
            "grant_type": "client_credentials",
            "client_id": self._credentials.client_id,
            "client_secret": self._credentials.secret,
            "audience": AUDIENCE,
        }
        try:
            return self._oauth.call("log in", "POST", "/oauth/token", self._read_token, form=form)
        except RefusedError as api_error:
            # As a RefusedError, its status would pass for the answer to the request that needed the token.
            raise FleetError(Kind.AUTH, api_error.problem, "Check the client's id and secret.", cloud=CLOUD) from None

    def _read_token(self, body: Mapping[str, Any], _headers: object) -> tuple[str, float]:
        token = body["access_token"]
        if not re.fullmatch(r"[!-~]+", token):
            raise ValueError("not a token")
        claimed = (expiry_of(token) or 0) - self._clock.now()
        return token, replies.number(body.get("expires_in")) or (claimed if claimed > 0 else ASSUMED_TOKEN_SECONDS)


def _read_api_error(status: int, body: Mapping[str, Any]) -> ApiError:
    """The vendor documents no error codes, so the text decides what the status does not."""
    message = str(body.get("message") or body.get("error_description") or body.get("error") or "no reason given")
    if status == HTTPStatus.NOT_IMPLEMENTED:
        return ApiError(Kind.UNSUPPORTED, message, Scope.REGION, next_step="The region lacks that feature.")
    kind = usual_kind(status)
    if kind is not Kind.UNAVAILABLE and status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.TOO_MANY_REQUESTS):
        if status == HTTPStatus.PAYMENT_REQUIRED:
            return ApiError(Kind.QUOTA, message, Scope.CLOUD)
        if re.search(r"(?i)\bquota\b", message):
            return ApiError(Kind.QUOTA, message)
        if re.search(r"(?i)out.of.stock|(no|insufficient|not enough) capacity", message):
            return ApiError(Kind.CAPACITY, message)
    return ApiError(kind, message, next_step=_CHECK_ACCESS if kind is Kind.AUTH else None)
