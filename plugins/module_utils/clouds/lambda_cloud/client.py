"""Lambda's API: its rate limits, its envelope and its errors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from ...base.clock import Clock
from ...base.errors import Kind, OutcomeUnknownError, RefusedError, Scope
from ...http import paging, replies
from ...http.pace import Pace
from ...http.replies import Row
from ...http.transport import Api, ApiError, Transport, usual_kind, with_header

T = TypeVar("T")

CLOUD, BASE = "lambda", "/api/v1"
LAUNCH = "/instance-operations/launch"
REQUEST_SECONDS, LAUNCH_SECONDS = 1, 12
MAX_CREATES = 3
GONE = "global/object-does-not-exist"
_ERRORS: dict[str, tuple[Kind, Scope | None, str | None]] = {
    "instance-operations/launch/insufficient-capacity": (Kind.CAPACITY, None, None),
    "global/quota-exceeded": (Kind.QUOTA, Scope.CLOUD, "The limit grows as invoices are paid; support can raise it."),
    "global/account-inactive": (Kind.AUTH, None, "Verify the account's address and add a card in Lambda's console."),
    "global/invalid-address": (Kind.AUTH, None, "Correct the billing address in Lambda's console."),
    "firewall-rulesets/firewall-ruleset-in-use": (Kind.CONFLICT, None, None),
    "global/internal-error": (Kind.UNAVAILABLE, None, None),  # It comes with status 409 too.
}


def read_api_error(status: int, body: Mapping[str, Any]) -> ApiError:
    error = replies.as_dict(body.get("error")) or body
    code = replies.as_text(error.get("code"))
    message = str(error.get("message") or "no reason given").rstrip(".") + (f" [{code}]" if code else "")
    usual = Kind.UNAVAILABLE if str(code).startswith("provider/") else usual_kind(status)
    kind, scope, next_step = _ERRORS.get(str(code), (usual, None, None))
    return ApiError(kind, message, scope, code=code, next_step=next_step)


class Client:
    def __init__(self, url: str, api_key: str, clock: Clock) -> None:
        api = Api(CLOUD, url, with_header("Authorization", f"Bearer {api_key}"), (api_key,), read_api_error)
        self.fingerprint = api.fingerprint
        self._pace = Pace(f"{CLOUD}-{api.fingerprint[:16]}", clock)
        self._http = Transport(replace(api, pace=self._turn), clock)

    def _turn(self, url: str) -> contextlib.AbstractContextManager[None]:
        return self._pace.turn(
            {"request": REQUEST_SECONDS} | ({"launch": LAUNCH_SECONDS} if url.endswith(LAUNCH) else {})
        )

    def get(self, action: str, path: str, read: Callable[[Any], T]) -> T:
        return self._http.get(action, BASE + path, lambda body: read(body["data"]))

    def rows(self, action: str, path: str, read: Callable[[Row], T]) -> list[T]:
        """No page is asked for, and a list then comes whole. Should one come in pages all the same, all are read."""

        def read_page(body: Row) -> tuple[list[T], str | None]:
            return list(map(read, replies.rows(body["data"]))), body.get("page_token")

        def page(token: str | None) -> tuple[list[T], str | None]:
            return self._http.get(action, BASE + path, read_page, {"page_token": token} if token else None)

        return paging.follow_tokens(CLOUD, action, page)

    def send(self, action: str, method: str, path: str, body: Row, read: Callable[[Any], T]) -> T:
        """A write that does no harm when it arrives twice."""
        return self._http.call(action, method, BASE + path, lambda reply, _: read(reply["data"]), body=body)

    def create(self, action: str, path: str, body: Row, read: Callable[[Any], T]) -> T:
        return self._http.create(action, BASE + path, body, lambda reply: read(reply["data"]))

    def remove(self, action: str, method: str, path: str, body: Row | None = None) -> None:
        try:
            self._http.write(action, method, BASE + path, body)
        except RefusedError as error:
            if error.code != GONE:
                raise

    def create_once(
        self, action: str, path: str, body: Row, read: Callable[[Any], T], find: Callable[[], T | None]
    ) -> T:
        """For things that cost nothing. There is no retry token, so `find` settles a create that got no answer."""
        for __ in range(MAX_CREATES - 1):
            try:
                return self.create(action, path, body, read)
            except OutcomeUnknownError:
                if (found := find()) is not None:
                    return found
        return self.create(action, path, body, read)
