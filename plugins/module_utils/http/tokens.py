"""A bearer token that is fetched when first needed, and again before it runs out."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..base.clock import Clock

if TYPE_CHECKING:
    import requests

RENEWAL_MARGIN_SECONDS = 225


class BearerToken:
    def __init__(self, fetch: Callable[[], tuple[str, float]], clock: Clock) -> None:
        """`fetch` gives a token and the seconds that it lasts, or raises FleetError."""
        self._fetch = fetch
        self._clock = clock
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = 0.0

    def sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        with self._lock:
            if self._clock.now() >= self._renew_at:
                self._token, lifetime = self._fetch()
                self._renew_at = self._clock.now() + max(lifetime / 2, lifetime - RENEWAL_MARGIN_SECONDS)
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def expire(self) -> None:
        """The cloud has turned it down."""
        with self._lock:
            self._renew_at = 0
