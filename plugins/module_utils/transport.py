"""The one way to a cloud's API: pooled connections, timeouts, and retries that never repeat a create."""

from __future__ import annotations

import hashlib
import json
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, TypeVar

import requests
from urllib3.exceptions import NewConnectionError

from .clock import Clock
from .errors import FleetError, Kind, OutcomeUnknownError, Scope, printable
from .settings import is_loopback

T = TypeVar("T")

TIMEOUTS = (10, 60)  # To connect, and between bytes of the reply.
MAX_TRIES = 5
# Rate limits refill on the minute, so waiting one out takes longer than retrying a fault.
THROTTLE_PATIENCE = 120
MAX_BACKOFF = 20
POOL_SIZE = 16

_NEXT_STEPS = {
    Kind.AUTH: "Check the credentials.",
    Kind.QUOTA: "Raise the account's limit or add credit.",
    Kind.CAPACITY: "Try later, or another region or GPU.",
    Kind.UNAVAILABLE: "Check the endpoint and the cloud's status, then run again.",
}


@dataclass(frozen=True)
class Refusal:
    """A driver's reading of an error reply."""

    kind: Kind
    message: str
    scope: Scope | None = None
    is_throttling: bool = False
    code: str | None = None


class RefusedError(FleetError):
    """The cloud answered, and said no."""

    code: str | None = None


def usual_kind(status: int) -> Kind:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Kind.AUTH
    if status == HTTPStatus.CONFLICT:
        return Kind.CONFLICT
    is_our_fault = HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR
    return Kind.INVALID if is_our_fault and status != HTTPStatus.REQUEST_TIMEOUT else Kind.UNAVAILABLE


class _RetryableError(Exception):
    def __init__(self, cause: str, *, may_have_landed: bool, throttled: bool = False, wait: float = 0) -> None:
        super().__init__(cause)
        self.may_have_landed = may_have_landed
        self.throttled = throttled
        self.wait = wait


@dataclass(frozen=True)
class Api:
    cloud: str
    url: str
    sign: Callable[[requests.PreparedRequest], requests.PreparedRequest]
    secrets: tuple[str, ...]
    read_refusal: Callable[[int, Any], Refusal]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self.url, self.secrets)).encode()).hexdigest()


def with_header(name: str, value: str) -> Callable[[requests.PreparedRequest], requests.PreparedRequest]:
    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers[name] = value
        return request

    return sign


class Transport:
    def __init__(self, api: Api, clock: Clock) -> None:
        self._api = api
        self._clock = clock
        self._session = requests.Session()
        self._session.mount(api.url, requests.adapters.HTTPAdapter(pool_maxsize=POOL_SIZE))
        # As `auth`, not as a header, which requests would replace with an entry of ~/.netrc.
        self._session.auth = api.sign
        self._session.headers.update({"Accept": "application/json", "User-Agent": "gpufleet.cloud"})
        if is_loopback(api.url) and api.url.startswith("http:"):
            self._session.trust_env = False  # A proxy would carry the credentials off the machine in the clear.

    def get(self, action: str, path: str, read: Callable[[Any], T], query: Mapping[str, Any] | None = None) -> T:
        return self._call(action, requests.Request("GET", self._api.url + path, params=query), read, repeatable=True)

    def write(self, action: str, method: str, path: str, body: Mapping[str, Any] | None = None) -> None:
        """A write that does no harm when it arrives twice."""
        self._call(action, requests.Request(method, self._api.url + path, json=body), lambda _: None, repeatable=True)

    def create(self, action: str, path: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        """Resent only when it is known not to have landed. Otherwise raises OutcomeUnknownError."""
        return self._call(action, requests.Request("POST", self._api.url + path, json=body), read, repeatable=False)

    def _call(self, action: str, request: requests.Request, read: Callable[[Any], T], *, repeatable: bool) -> T:
        tries, faults, patience_ends = 0, 0, self._clock.now() + THROTTLE_PATIENCE
        while True:
            try:
                return self._try_once(action, request, read)
            except _RetryableError as fault:
                backoff = min(MAX_BACKOFF, 0.5 * 2**tries) * random.uniform(0.5, 1)
                wait = fault.wait + backoff
                tries += 1
                faults += not fault.throttled
                is_unsafe = fault.may_have_landed and not repeatable
                is_hopeless = faults >= MAX_TRIES or self._clock.now() + wait > patience_ends
                if is_unsafe or is_hopeless:
                    error = OutcomeUnknownError if is_unsafe else FleetError
                    problem, next_step = f"could not {action}: {fault}", _NEXT_STEPS[Kind.UNAVAILABLE]
                    raise error(Kind.UNAVAILABLE, problem, next_step, cloud=self._api.cloud) from None
            self._clock.sleep(wait)

    def _try_once(self, action: str, request: requests.Request, read: Callable[[Any], T]) -> T:
        response = self._send(request)
        if not HTTPStatus.OK <= response.status_code < HTTPStatus.MULTIPLE_CHOICES:
            raise self._refusal(action, response)
        try:
            return read(json.loads(response.content) if response.content else None)
        except (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError, RecursionError):
            raise _RetryableError("the reply was not what the API promises", may_have_landed=True) from None

    def _send(self, request: requests.Request) -> requests.Response:
        prepared = self._session.prepare_request(request)
        environment = self._session.merge_environment_settings(prepared.url, {}, None, None, None)
        try:
            # A redirect could take the credentials to another host.
            return self._session.send(prepared, timeout=TIMEOUTS, allow_redirects=False, **environment)
        except requests.RequestException as error:
            reason = getattr(error.args[0], "reason", None) if error.args else None
            if isinstance(error, requests.ConnectTimeout) or isinstance(reason, NewConnectionError):
                raise _RetryableError(f"no connection to {self._api.url}", may_have_landed=False) from None
            cause = f"no reply from {self._api.url} ({self._quote(reason or error)})"
            raise _RetryableError(cause, may_have_landed=True) from None

    def _refusal(self, action: str, response: requests.Response) -> Exception:
        status = response.status_code
        try:
            refusal = self._api.read_refusal(status, json.loads(response.content))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            refusal = Refusal(usual_kind(status), "the reply gives no reason")
        cause = f"{self._quote(refusal.message).rstrip('.')} (HTTP {status})"
        throttled = refusal.is_throttling or status == HTTPStatus.TOO_MANY_REQUESTS
        if throttled or refusal.kind is Kind.UNAVAILABLE:
            wait = self._retry_after(response.headers.get("Retry-After", ""))
            return _RetryableError(cause, may_have_landed=not throttled, throttled=throttled, wait=wait)
        next_step = _NEXT_STEPS.get(refusal.kind, "Check the options against the cloud's rules.")
        error = RefusedError(
            refusal.kind, f"could not {action}: {cause}", next_step, cloud=self._api.cloud, scope=refusal.scope
        )
        error.code = refusal.code
        return error

    def _retry_after(self, header: str) -> float:
        if header.strip().isdecimal():
            return float(header)
        try:
            return max(0, parsedate_to_datetime(header).timestamp() - self._clock.now())
        except (ValueError, TypeError):
            return 0

    def _quote(self, text: object) -> str:
        quoted = str(text)
        for secret in self._api.secrets:
            quoted = quoted.replace(secret, "********")
        return printable(quoted)
