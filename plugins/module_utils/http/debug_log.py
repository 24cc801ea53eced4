"""The log of requests and replies that the option debug_log asks for: a line of JSON for each, without secrets."""

from __future__ import annotations

import contextlib
import json
import os
import platform
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..base.clock import iso_time
from ..base.errors import printable
from .redaction import HIDDEN, Redactor

if TYPE_CHECKING:
    from requests import PreparedRequest, Response

LONGEST_BODY = 50_000  # A page of a catalogue has megabytes.


@dataclass(frozen=True)
class Exchange:
    cloud: str
    request: PreparedRequest
    secrets: Iterable[str]
    started: float  # By time.monotonic.
    is_sensitive: bool = False  # The reply may be a bare token or key, under any name.
    decode: Callable[[bytes], Any] | None = None  # Of a reply that is not JSON.


class _Log:
    def __init__(self) -> None:
        self.path: str | None = None
        self.redactor = Redactor()
        self.lock = threading.Lock()

    def append(self, entry: Mapping[str, Any]) -> None:
        """In one write, so that the lines of two processes do not mix."""
        line = json.dumps({"time": iso_time(time.time()), "process": os.getpid(), **entry})
        with open(str(self.path), "ab", buffering=0, opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(f"{line}\n".encode())


_log = _Log()


def start(path: str | None) -> str | None:
    """For the whole process. Returns a warning if the file cannot be written: a log must never block a teardown."""
    _log.path = path and os.path.expanduser(path)
    try:
        if path:
            _log.append({"python": platform.python_version(), "system": platform.system()})
    except (OSError, ValueError) as error:
        _log.path = None
        return f"debug_log cannot be written, so there is none: {printable(error)}"
    return None


def record(exchange: Exchange, outcome: Response | Exception, content: bytes | bytearray = b"") -> None:
    if not _log.path:
        return
    request, redactor = exchange.request, _log.redactor
    with _log.lock, contextlib.suppress(OSError, RecursionError):
        redactor.learn(exchange.secrets)
        url, __, query = str(request.url).partition("?")
        entry: dict[str, Any] = {"cloud": exchange.cloud, "seconds": round(time.monotonic() - exchange.started, 3)}
        entry |= {"headers": redactor.headers(request.headers), "body": _request_body(request)}
        entry |= {"method": request.method, "url": redactor.text(url), "query": redactor.form(query)}
        if isinstance(outcome, Exception):
            entry["error"] = redactor.text(f"{type(outcome).__name__}: {outcome}")
        else:
            is_hidden = exchange.is_sensitive and outcome.ok
            body = redactor.body(bytes(content), may_be_a_secret=outcome.ok, decode=exchange.decode)
            reply = HIDDEN if is_hidden else _shortened(body)
            entry |= {"status": outcome.status_code, "reply_headers": redactor.headers(outcome.headers), "reply": reply}
        _log.append(entry)


def _request_body(request: PreparedRequest) -> Any:
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    if "urlencoded" in str(request.headers.get("Content-Type")):
        return _log.redactor.form(body.decode(errors="replace"))
    return _shortened(_log.redactor.body(body, may_be_a_secret=True))


def _shortened(body: Any) -> Any:
    text = json.dumps(body)
    return body if len(text) <= LONGEST_BODY else f"{text[:LONGEST_BODY]}... ({len(text)} characters in all)"
