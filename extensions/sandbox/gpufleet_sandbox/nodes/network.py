"""The network of full nodes: a bridge with no route out, and loopback ports that lead to each node's sshd."""

from __future__ import annotations

import asyncio
import contextlib
import ctypes
import os
import socket
import subprocess
from functools import partial
from pathlib import Path

from .base import SSH_PORT, SandboxError
from .loop import BackgroundLoop, copy_stream

CLONE_NEWNET = 0x40000000
PRIVATE_PREFIX = "10.77"
# A range reserved for benchmarks plays the public addresses of a cloud with no private network.
PUBLIC_PREFIX = "198.18"


def address_of(serial: int, *, private: bool) -> str:
    return f"{PRIVATE_PREFIX if private else PUBLIC_PREFIX}.{serial // 250 + 1}.{serial % 250 + 1}"


class Network:
    def __init__(self) -> None:
        # The holder owns the namespace, and ends when our end of its pipe closes, however we die.
        self._holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if not (self._holder.stdout and self._holder.stdout.readline()):
            raise SandboxError("a network namespace could not be made")
        self._ip(
            "link add bridge0 address 02:00:00:ff:ff:ff type bridge",
            f"address add {PRIVATE_PREFIX}.0.1/16 dev bridge0",
            f"address add {PUBLIC_PREFIX}.0.1/16 dev bridge0",
            "link set bridge0 up",
        )
        self._relays: dict[socket.socket, asyncio.Server] = {}
        self._loop = BackgroundLoop()
        self._loop.run(self._enter_namespace())

    def plug(self, serial: int, pid: int) -> None:
        """Give the namespace of process `pid` an eth0 on the bridge."""
        # A fixed MAC keeps the neighbours' ARP entries valid over a reboot.
        mac = f"02:00:00:00:{serial >> 8:02x}:{serial & 255:02x}"
        self._ip(
            f"link add node{pid} type veth peer name eth0 address {mac} netns {pid}",
            f"link set node{pid} master bridge0 up",
        )

    def unplug(self, pid: int) -> None:
        """Sockets that still have data to send keep a dead node's namespace alive, and it would answer for the next."""
        with contextlib.suppress(SandboxError):  # The link has gone with its namespace.
            self._ip(f"link delete node{pid}")

    def relay_ssh(self, listener: socket.socket, address: str) -> None:
        """Have a socket of the host lead to port 22 of `address`."""
        self._relays[listener] = self._loop.run(asyncio.start_server(partial(relay, address, SSH_PORT), sock=listener))

    def end_relay(self, listener: socket.socket) -> None:
        self._loop.run(close_servers(self._relays.pop(listener)))

    def close(self) -> None:
        self._loop.run(close_servers(*self._relays.values()))
        self._loop.close()
        self._holder.communicate()

    async def _enter_namespace(self) -> None:
        enter_namespace(self._holder.pid)  # From here on the loop's new sockets are on the bridge.

    def _ip(self, *commands: str) -> None:
        ip = ["nsenter", f"--target={self._holder.pid}", "--net", "ip", "-batch", "-"]
        done = subprocess.run(ip, input="\n".join(commands), text=True, capture_output=True, check=False)
        if done.returncode:
            raise SandboxError(f"the nodes' network could not be set up: {done.stderr.strip()}")


def enter_namespace(pid: int) -> None:
    """Moves the calling thread alone into the network namespace of that process."""
    with Path(f"/proc/{pid}/ns/net").open() as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
            raise SandboxError(f"setns failed: {os.strerror(ctypes.get_errno())}")


async def relay(address: str, port: int, client_reader: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    with contextlib.closing(client), contextlib.suppress(OSError, asyncio.CancelledError):
        server_reader, server = await asyncio.open_connection(address, port)
        await asyncio.gather(_forward(client_reader, server), _forward(server_reader, client))


async def close_servers(*relays: asyncio.Server) -> None:
    for server in relays:
        server.close()


async def _forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        await copy_stream(reader, writer)
