"""The HTTP side of an emulator: routing, a log of requests and injected faults."""

from __future__ import annotations

import copy
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: Any
    client_port: int
    target: str  # Path and query, as sent.
    raw_body: bytes


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)


class ApiError(Exception):
    def __init__(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        self.reply = Reply(status, body, headers or {})


@dataclass
class Fault:
    """Spoils the requests whose `METHOD /path` matches the regular expression `on`."""

    on: str
    kind: str = "status"  # or: drop (close the connection), html (a web page with status 200), delay
    after_write: bool = False
    status: int = 503
    body: Any = None
    retry_after: str | None = None
    seconds: float = 0
    skip: int = 0
    times: int = 1

    def strikes(self, request: Request) -> bool:
        if self.times <= 0 or not re.search(self.on, f"{request.method} {request.path}"):
            return False
        self.skip -= 1
        if self.skip >= 0:
            return False
        self.times -= 1
        return True

    def reply(self) -> Reply | None:
        if self.kind == "drop":
            return None
        if self.kind == "html":
            return Reply(200, b"<html><body>Back soon</body></html>", {"Content-Type": "text/html"})
        body = {"message": "Injected fault"} if self.body is None else self.body
        return Reply(self.status, body, {"Retry-After": self.retry_after} if self.retry_after else {})


class Service:
    """Serves `routes` on a loopback port, one request at a time."""

    now: Callable[[], float] = staticmethod(time.time)

    def __init__(self, routes: Mapping[str, Callable[..., Reply]]) -> None:
        self._routes = routes
        self.lock = threading.RLock()
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        # A test that sets a list here gets each request with the route's own reply, untouched by faults.
        self.exchanges: list[tuple[Request, Reply]] | None = None
        # Lets a test act between two requests, as another run or the cloud itself would.
        self.before_request: Callable[[Request], None] = lambda _: None
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def admit(self, request: Request) -> None:
        """Runs before every route, and may refuse the request."""

    def unknown_route(self) -> Reply:
        return Reply(404, {"detail": "Not Found"})

    def answer(self, request: Request) -> Reply | None:
        self.before_request(request)
        with self.lock:
            self.requests.append(request)
            fault = next((fault for fault in self.faults if fault.strikes(request)), None)
        if fault is None:
            return self._route(request)
        if fault.kind == "delay":
            time.sleep(fault.seconds)
            return self._route(request)
        if fault.after_write:
            self._route(request)
        return fault.reply()

    def _route(self, request: Request) -> Reply:
        with self.lock:
            reply = self._dispatch(request)
            if self.exchanges is not None:
                self.exchanges.append((request, copy.deepcopy(reply)))
            return reply

    def _dispatch(self, request: Request) -> Reply:
        for pattern, handler in self._routes.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                try:
                    self.admit(request)
                    return handler(request, *match.groups())
                except ApiError as api_error:
                    return api_error.reply
        return self.unknown_route()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, service: Service) -> None:
        self.service = service
        super().__init__(("127.0.0.1", 0), _Handler)

    def server_bind(self) -> None:
        # The inherited method looks up the host's name, which may ask a DNS server.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def _serve(self) -> None:
        url = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        try:
            body = json.loads(raw) if raw else None
        except ValueError:
            body = raw.decode(errors="replace")
        headers = {name.lower(): value for name, value in self.headers.items()}
        query = dict(parse_qsl(url.query))
        request = Request(self.command, url.path, query, headers, body, self.client_address[1], self.path, raw)
        reply = self.server.service.answer(request)
        if reply is None:
            self.connection.shutdown(socket.SHUT_RDWR)
            self.close_connection = True
        else:
            self._send(reply)

    def _send(self, reply: Reply) -> None:
        payload = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        if reply.status == HTTPStatus.NO_CONTENT:
            payload = b""
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815 - the base class sets these names

    def date_time_string(self, timestamp: float | None = None) -> str:
        return super().date_time_string(self.server.service.now())

    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002 - the base class sets this name
        """Stay quiet: the service keeps the log."""
