"""Ports of the host's loopback that full nodes find on their own, so that one URL serves the controller and nodes."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .loop import BackgroundLoop
from .network import close_servers, enter_namespace, relay

LOOPBACK = "127.0.0.1"


class HostPorts:
    def __init__(self) -> None:
        self._loop = BackgroundLoop()
        self._servers: dict[int, list[asyncio.Server]] = {}

    def open_in(self, pid: int, ports: Sequence[int]) -> None:
        """In the network namespace of process `pid`."""
        # A thread of its own, since it stays in that namespace.
        with ThreadPoolExecutor(1, initializer=enter_namespace, initargs=(pid,)) as inside:
            listeners = list(inside.map(lambda port: socket.create_server((LOOPBACK, port)), ports))
        self._servers[pid] = [
            self._loop.run(asyncio.start_server(partial(relay, LOOPBACK, port), sock=listener))
            for port, listener in zip(ports, listeners, strict=True)
        ]

    def close_in(self, pid: int) -> None:
        self._loop.run(close_servers(*self._servers.pop(pid, [])))

    def close(self) -> None:
        self._loop.close()
