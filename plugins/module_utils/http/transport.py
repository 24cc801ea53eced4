"""The one way to a cloud's API: pooled connections, timeouts, and retries that never repeat a create."""

from __future__ import annotations

import contextlib
import hashlib
import json
import random
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ..base.clock import Clock
from ..base.errors import Kind, OutageError, OutcomeUnknownError, RefusedError, Scope, printable
from . import debug_log
from .throttle import Throttle

# Ansible wants every file to import without third-party packages. A Transport raises the error when it is made.
_MISSING_PACKAGE: ImportError | None = None
try:
    import requests
    from urllib3.exceptions import NewConnectionError
except ImportError as error:
    _MISSING_PACKAGE = error

T = TypeVar("T")
Fields = Mapping[str, Any]
Headers = Mapping[str, str]

TIMEOUTS = (10, 60)  # To connect, and between bytes of the reply.
MAX_TRIES = 5
# Rate limits refill on the minute, so waiting one out takes longer than retrying a fault.
THROTTLE_PATIENCE = 120
MAX_BACKOFF = 20
POOL_SIZE = 16
MAX_REPLY_MIB = 64

_NEXT_STEPS = {
    Kind.AUTH: "Check the credentials.",
    Kind.QUOTA: "Raise the account's limit or add credit.",
    Kind.CAPACITY: "Try later, or another region or GPU.",
    Kind.UNAVAILABLE: "Check the endpoint and the cloud's status, then run again.",
}


@dataclass(frozen=True)
class ApiError:
    """A driver's reading of an error reply."""

    kind: Kind
    message: str
    scope: Scope | None = None
    is_throttling: bool = False
    code: str | None = None
    next_step: str | None = None
    wait: float = 0  # Where the body, not a header, says when to come back.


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


@dataclass
class Writes:
    """The reconciler's view of the tries behind one call of a driver, whatever the driver makes of their errors."""

    before_resend: Callable[[], None] = lambda: None
    may_have_landed: bool = False


_writes: ContextVar[Writes | None] = ContextVar("writes", default=None)


@contextlib.contextmanager
def watch_writes(writes: Writes) -> Iterator[None]:
    """Covers the requests of this thread. If `before_resend` raises, the write is not sent again."""
    token = _writes.set(writes)
    try:
        yield
    finally:
        _writes.reset(token)


@dataclass(frozen=True)
class Api:
    cloud: str
    url: str
    sign: Callable[[requests.PreparedRequest], requests.PreparedRequest]
    secrets: Collection[str]
    read_api_error: Callable[[int, Any], ApiError]
    renew: Callable[[], None] | None = None  # Called once after a status of `renew_after`, before another try.
    request_id_header: str | None = None  # Quoted in errors, for the vendor's support.
    renew_after: tuple[int, ...] = (HTTPStatus.UNAUTHORIZED,)
    ca_bundle: str | None = None  # The certificates to trust, in place of the usual ones.
    is_text: bool = False  # Replies reach `read` as text, not as parsed JSON.
    decode: Callable[[bytes], Any] | None = None  # For replies that are not JSON: gives lists and dicts all the same.
    timeouts: tuple[float, float] | None = None
    # Holds a request to that URL back until the cloud's rate limit allows it.
    pace: Callable[[str], contextlib.AbstractContextManager[None]] = lambda _: contextlib.nullcontext()

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr((self.url, self.secrets)).encode()).hexdigest()


def with_header(name: str, value: str) -> Callable[[requests.PreparedRequest], requests.PreparedRequest]:
    def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers[name] = value
        return request

    return sign


def _backoff(tries: int) -> float:
    return min(MAX_BACKOFF, 0.5 * 2.0**tries) * random.uniform(0.5, 1)


def _http_date(header: str) -> float | None:
    try:
        return parsedate_to_datetime(header).timestamp()
    except (ValueError, TypeError, OverflowError):
        return None


class Transport:
    """One host's. A `read` function turns the reply's JSON into a value; if it raises, the reply counts as garbled."""

    def __init__(self, api: Api, clock: Clock) -> None:
        if _MISSING_PACKAGE:
            raise _MISSING_PACKAGE
        self._api = api
        self._clock = clock
        self._throttle = Throttle(POOL_SIZE)
        self._session = requests.Session()
        self._url, parts = api.url, urlsplit(api.url)
        # Names under .localhost mean loopback (RFC 6761), but many resolvers would ask a name server.
        if parts.scheme == "http" and (parts.hostname or "").endswith(".localhost"):
            self._url = f"http://127.0.0.1:{parts.port or 80}"
            self._session.headers["Host"] = parts.netloc
        self._session.mount(self._url, requests.adapters.HTTPAdapter(pool_maxsize=POOL_SIZE))
        # As `auth`, not as a header, which requests would replace with an entry of ~/.netrc.
        self._session.auth = api.sign
        self._session.headers.update({"Accept": "application/json", "User-Agent": "gpufleet.cloud"})
        if api.url.startswith("http:"):  # Loopback, or a metadata server.
            self._session.trust_env = False  # A proxy would carry the credentials off the machine in the clear.

    def get(
        self,
        action: str,
        path: str,
        read: Callable[[Any], T],
        query: Fields | None = None,
        headers: Headers | None = None,
    ) -> T:
        return self.call(action, "GET", path, lambda body, _: read(body), query=query, headers=headers)

    def write(self, action: str, method: str, path: str, body: Fields | None = None, **parts: Any) -> None:
        """A write that does no harm when it arrives twice, and whose reply says nothing."""
        self.call(action, method, path, lambda *_: None, body=body, **parts)

    def call(
        self,
        action: str,
        method: str,
        path: str,
        read: Callable[[Any, Headers], T],
        *,
        body: Fields | None = None,
        form: Fields | None = None,
        query: Fields | None = None,
        headers: Headers | None = None,
        is_read: bool = False,
        not_yet: Collection[str] = (),
    ) -> T:
        """Any request that does no harm when it arrives twice. `read` gets the reply's headers too.

        `is_read` marks a POST that changes nothing. A refusal with a code in `not_yet` is waited out: it comes from a
        part of the cloud that has yet to learn of an earlier write.
        """
        request = requests.Request(method, self._url + path, headers, data=form, params=query, json=body)
        return self._persist(action, request, read, may_resend=True, is_read=is_read, not_yet=not_yet)

    def create(
        self,
        action: str,
        path: str,
        body: Fields,
        read: Callable[[Any], T],
        *,
        query: Fields | None = None,
        headers: Headers | None = None,
        has_retry_token: bool = False,
    ) -> T:
        """Resent only if it is known not to have landed, or carries a token by which the cloud spots a repeat.

        Raises OutcomeUnknownError if it may have landed and no try got an answer.
        """
        request = requests.Request("POST", self._url + path, headers, params=query, json=body)
        return self._persist(action, request, lambda reply, _: read(reply), may_resend=has_retry_token)

    def _persist(
        self,
        action: str,
        request: requests.Request,
        read: Callable[[Any, Headers], T],
        *,
        may_resend: bool,
        is_read: bool = False,
        not_yet: Collection[str] = (),
    ) -> T:
        tries, faults, patience_ends = 0, 0, self._clock.now() + THROTTLE_PATIENCE
        may_have_landed, renew, is_write = False, self._api.renew, request.method != "GET" and not is_read
        writes = (is_write and _writes.get()) or Writes()
        while True:
            try:
                return self._try_once(action, request, read)
            except RefusedError as api_error:
                if renew and api_error.status in self._api.renew_after:
                    renew()
                    renew = None
                    continue
                api_error.follows_lost_try = may_have_landed
                if api_error.code not in not_yet or self._clock.now() > patience_ends:
                    raise
                wait, tries = _backoff(tries), tries + 1
            except _RetryableError as fault:
                wait = fault.wait + _backoff(tries)
                tries += 1
                faults += not fault.throttled
                may_have_landed |= fault.may_have_landed and is_write
                writes.may_have_landed |= may_have_landed
                is_hopeless = faults >= MAX_TRIES or self._clock.now() + wait > patience_ends
                if is_hopeless or (may_have_landed and not may_resend):
                    error = OutcomeUnknownError if may_have_landed else OutageError
                    problem, next_step = f"could not {action}: {fault}", _NEXT_STEPS[Kind.UNAVAILABLE]
                    raise error(Kind.UNAVAILABLE, problem, next_step, cloud=self._api.cloud) from None
            self._clock.sleep(wait)
            with watch_writes(Writes()):  # Its own requests, for a token say, are not the ones that are watched.
                writes.before_resend()

    def _try_once(self, action: str, request: requests.Request, read: Callable[[Any, Headers], T]) -> T:
        with self._api.pace(request.url):
            asked_at = self._clock.now()
            response, content = self._send(request)
        if date := _http_date(response.headers.get("Date", "")):
            self._clock.compare(self._api.cloud, date, asked_at)
        if len(content) > MAX_REPLY_MIB << 20:
            problem = f"could not {action}: the reply is larger than {MAX_REPLY_MIB} MiB"
            raise OutcomeUnknownError(Kind.UNAVAILABLE, problem, "Check the endpoint.", cloud=self._api.cloud)
        if not HTTPStatus.OK <= response.status_code < HTTPStatus.MULTIPLE_CHOICES:
            raise self._api_error(action, response, content)
        try:
            if self._api.is_text:
                return read(content.decode(), response.headers)
            return read(self._decode(content) if content else None, response.headers)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise _RetryableError("the reply was not what the API promises", may_have_landed=True) from None

    def _decode(self, content: bytearray) -> Any:
        return self._api.decode(bytes(content)) if self._api.decode else json.loads(content)

    def _send(self, request: requests.Request) -> tuple[requests.Response, bytearray]:
        try:
            prepared = self._session.prepare_request(request)
        except OutcomeUnknownError as error:
            # The fetch of a token got no answer. The request itself was never sent.
            raise _RetryableError(error.problem, may_have_landed=False, wait=THROTTLE_PATIENCE) from None
        environment = self._session.merge_environment_settings(prepared.url, {}, True, self._api.ca_bundle, None)
        api = self._api
        exchange = debug_log.Exchange(
            api.cloud, prepared, tuple(api.secrets), time.monotonic(), api.is_text, api.decode
        )
        try:
            # A redirect could take the credentials to another host.
            with (
                self._throttle.turn(),
                self._session.send(
                    prepared, timeout=api.timeouts or TIMEOUTS, allow_redirects=False, **environment
                ) as response,
            ):
                content = bytearray()
                for chunk in response.iter_content(1 << 20):
                    content += chunk
                    if len(content) > MAX_REPLY_MIB << 20:
                        break
                debug_log.record(exchange, response, content)
                return response, content
        except requests.RequestException as error:
            debug_log.record(exchange, error)
            reason = getattr(error.args[0], "reason", None) if error.args else None
            if isinstance(error, requests.ConnectTimeout) or isinstance(reason, NewConnectionError):
                raise _RetryableError(f"no connection to {self._api.url}", may_have_landed=False) from None
            cause = f"no reply from {self._api.url} ({self._quote(reason or error, prepared)})"
            raise _RetryableError(cause, may_have_landed=True) from None

    def _api_error(self, action: str, response: requests.Response, content: bytearray) -> Exception:
        status = response.status_code
        try:
            api_error = self._api.read_api_error(status, self._decode(content))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            api_error = ApiError(usual_kind(status), "the reply gives no reason")
        request_id = response.headers.get(self._api.request_id_header or "")
        trace = f"HTTP {status}" + (f", request {printable(request_id)}" if request_id else "")
        cause = f"{self._quote(api_error.message, response.request).rstrip('.')} ({trace})"
        # Some clouds answer 429 for a spent quota or no stock too, which no waiting fixes.
        is_lasting = api_error.kind in (Kind.CAPACITY, Kind.QUOTA)
        throttled = api_error.is_throttling or (status == HTTPStatus.TOO_MANY_REQUESTS and not is_lasting)
        if throttled:
            self._throttle.fall_back()
        if throttled or api_error.kind is Kind.UNAVAILABLE:
            wait = api_error.wait or self._retry_after(response.headers.get("Retry-After", ""))
            return _RetryableError(cause, may_have_landed=not throttled, throttled=throttled, wait=wait)
        next_step = api_error.next_step or _NEXT_STEPS.get(
            api_error.kind, "Check the options against the cloud's rules."
        )
        if api_error.kind is Kind.AUTH and (skew := self._clock.describe_skew(self._api.cloud)):
            next_step = f"Set the clock: {skew}."
        error = RefusedError(
            api_error.kind, f"could not {action}: {cause}", next_step, cloud=self._api.cloud, scope=api_error.scope
        )
        error.code, error.status = api_error.code, status
        return error

    def _retry_after(self, header: str) -> float:
        if header.strip().isdecimal():
            return float(header)
        return max(0, (_http_date(header) or 0) - self._clock.now())

    def _quote(self, text: object, request: requests.PreparedRequest) -> str:
        quoted = str(text)
        fetched_token = str(request.headers.get("Authorization", "")).partition(" ")[2]
        for secret in filter(None, (*self._api.secrets, fetched_token)):
            quoted = quoted.replace(secret, "********")
        return printable(quoted)
