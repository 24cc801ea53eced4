"""The token service: OAuth 2 client credentials in, a JWT out."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Callable
from urllib.parse import parse_qsl

from ..server import ApiError, Reply, Request

AUDIENCE = "https://api.fluidstack.io"


class Issuer:
    def __init__(self, client_secret: str, now: Callable[[], float]) -> None:
        self.client_id = secrets.token_hex(8)
        self.client_secret = client_secret
        self.lifetime = 3600
        self.expiries: dict[str, int] = {}  # By token. Clearing it revokes them all.
        self._now = now

    def issue(self) -> str:
        expiry = int(self._now()) + self.lifetime
        parts = ({"alg": "RS256", "typ": "JWT"}, {"aud": AUDIENCE, "sub": f"{self.client_id}@clients", "exp": expiry})
        encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
        token = ".".join([*encoded, secrets.token_urlsafe(32)])
        self.expiries[token] = expiry
        return token

    def grant(self, request: Request) -> Reply:
        if not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            raise _api_error(400, "invalid_request", "The body must be a form")
        form = dict(parse_qsl(request.raw_body.decode(errors="replace")))
        if form.get("grant_type") != "client_credentials":
            raise _api_error(400, "unsupported_grant_type", "Unsupported grant type")
        if (form.get("client_id"), form.get("client_secret")) != (self.client_id, self.client_secret):
            raise _api_error(401, "invalid_client", "Unknown client, or wrong secret")
        if form.get("audience") != AUDIENCE:
            raise _api_error(403, "access_denied", "Unknown audience")
        return Reply(200, {"access_token": self.issue(), "token_type": "Bearer", "expires_in": self.lifetime})

    def accepts(self, request: Request) -> bool:
        scheme, __, token = request.headers.get("authorization", "").partition(" ")
        return scheme == "Bearer" and self._now() < self.expiries.get(token, 0)


def _api_error(status: int, code: str, description: str) -> ApiError:
    return ApiError(status, {"error": code, "error_description": description})
