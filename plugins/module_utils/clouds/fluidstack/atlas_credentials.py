"""Finding Atlas credentials: an OAuth client, whose tokens we renew, or one token that will run out."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...base.clock import Clock, iso_time
from ...base.errors import FleetError, Kind
from ...driver import Login
from ...http import replies
from ...spec import settings

TOKEN_FILE = "~/.fluidstack/token"
_SOURCES_IN_ORDER = ("the option", "the variable GPUFLEET_", "the variable")
_LATEST_DATE = 253_402_300_799  # The end of the year 9999.


@dataclass(frozen=True)
class Credentials:
    login: Login
    secret: str = field(repr=False)  # The client's, or else the token.
    client_id: str | None = None


def find(params: Mapping[str, Any], clock: Clock, *, with_file: bool) -> Credentials | None:
    client_id = settings.find(params, "fluidstack_client_id", "ATLAS_CLIENT_ID")
    secret = settings.find(params, "fluidstack_client_secret", "ATLAS_CLIENT_SECRET")
    token = settings.find(params, "fluidstack_token", "ATLAS_API_TOKEN")
    halves = [half for half in (client_id, secret) if half]
    if token and all(_rank(token) < _rank(half) for half in halves):
        return _from_token(token, clock)
    if client_id and secret:
        return Credentials(Login(secret.source), secret.value, client_id.value)
    if halves:
        missing = "secret" if client_id else "id"
        next_step = f"Set fluidstack_client_{missing} or ATLAS_CLIENT_{missing.upper()}."
        raise FleetError(Kind.AUTH, f"{halves[0].source} is set, but the client's {missing} is not", next_step)
    token = settings.find_in_file(TOKEN_FILE) if with_file else None
    return _from_token(token, clock) if token else None


def _rank(found: settings.Found) -> int:
    return next(rank for rank, start in enumerate(_SOURCES_IN_ORDER) if found.source.startswith(start))


def _from_token(token: settings.Found, clock: Clock) -> Credentials:
    expires_at = expiry_of(settings.api_key("fluidstack_token", token.value))
    if expires_at and expires_at <= clock.now():
        next_step = "Get a new one, or use ATLAS_CLIENT_ID and ATLAS_CLIENT_SECRET, which renew themselves."
        raise FleetError(Kind.AUTH, f"the token in {token.source} expired at {iso_time(expires_at)}", next_step)
    return Credentials(Login(token.source, expires=True, expires_at=expires_at), token.value)


def expiry_of(token: str) -> float | None:
    """A JWT's own word, unverified: it only tells when to renew or to warn."""
    try:
        expiry = replies.number(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return None
    return expiry if expiry and expiry <= _LATEST_DATE else None
