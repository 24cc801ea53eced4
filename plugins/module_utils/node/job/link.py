"""The connection between a rank and its job's coordinator: lines of JSON, on a socket that never blocks."""

from __future__ import annotations

import json
import socket
import time
from typing import Any

from ..system.machine import NodeError, polls

CONNECT_SECONDS = 20
# The kernels do the probing, so a node that is only very busy is not taken for dead.
SILENCE_SECONDS = 180
_PROBING = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 15, "TCP_USER_TIMEOUT": SILENCE_SECONDS * 1000}
MAX_MESSAGE_BYTES = 1 << 21


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.is_closed = False
        self.unsent = bytearray()
        self._unread = b""
        connection.setblocking(False)
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _PROBING.items():
                if hasattr(socket, option):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)

    def send(self, **message: Any) -> None:
        self.unsent += json.dumps(message).encode() + b"\n"
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # `receive` finds the end, after whatever the peer said last.

    def receive(self) -> list[dict[str, Any]]:
        try:
            data = self.socket.recv(1 << 18)
            *lines, self._unread = (self._unread + data).split(b"\n")
            messages = [dict(json.loads(line)) for line in lines]
        except BlockingIOError:
            return []
        except (OSError, ValueError, TypeError, RecursionError):
            data, messages = b"", []
        self.is_closed = not data or len(self._unread) > MAX_MESSAGE_BYTES
        return messages

    def await_hang_up(self, seconds: float) -> None:
        """Closing first could reset the connection, and lose what the peer has not read."""
        deadline = time.monotonic() + seconds
        while not self.is_closed and time.monotonic() < deadline:
            self.flush()
            time.sleep(0.01)
            self.receive()
        self.socket.close()


def listen(address: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, 0), family=family, backlog=1024)
    except OSError:
        return socket.create_server(("", 0), family=family, backlog=1024)  # Behind NAT the address is not ours.


def connect(address: str, port: int) -> Link:
    for __ in polls(CONNECT_SECONDS, pause=1):
        try:
            return Link(socket.create_connection((address, port), timeout=10))
        except OSError as error:
            cause = error
        if isinstance(cause, ConnectionRefusedError):
            break
    raise NodeError(
        f"could not reach the head at {address}, port {port}: {cause.strerror or cause}. "
        "The nodes must reach each other on every port: run up, or set job_address for each host."
    )
