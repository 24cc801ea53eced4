"""The loopback addresses and ports at which the host reaches a node's SSH server."""

from __future__ import annotations

import contextlib
import secrets
import shlex
import shutil
import socket
import sys
from pathlib import Path

from .base import SSH_PORT

PROGRAMS = "bin"  # Below the sandbox's folder, and first in the sandboxed command's PATH.
PIPE = Path(__file__).with_name("pipe.py")
ADDRESS_TRIES = 5


class SshEndpoint:
    """`host` and `port` are what the cloud reports."""

    def __init__(self, host: str, port: int, listener: socket.socket) -> None:
        self.host, self.port, self.listener = host, port, listener
        self._bound_to = listener.getsockname()

    def listening(self) -> socket.socket:
        """The listener, bound anew if a server has closed it."""
        if self.listener.fileno() < 0:
            self.listener = socket.create_server(self._bound_to)
        return self.listener


class SshEndpoints:
    def __init__(self, folder: Path) -> None:
        self._programs = folder / PROGRAMS
        self._detours = folder / "ssh-detours"

    def open_shared(self) -> SshEndpoint:
        """A free port of the address that all nodes share."""
        listener = socket.create_server(("127.0.0.1", 0))
        return SshEndpoint("127.0.0.1", listener.getsockname()[1], listener)

    def open_own(self, port: int = SSH_PORT) -> SshEndpoint:
        """An address of the node's own. The listener keeps other sandboxes from taking it too."""
        for __ in range(ADDRESS_TRIES):
            host = f"127.3.{secrets.randbelow(256)}.{secrets.randbelow(254) + 1}"
            with contextlib.suppress(OSError):
                return SshEndpoint(host, port, socket.create_server((host, port)))
        return self._open_by_detour(host, port)

    def _open_by_detour(self, host: str, port: int) -> SshEndpoint:
        """The port needs root, or this computer's own sshd has it. So have ssh itself go to another."""
        endpoint = self.open_shared()
        if not self._detours.exists():
            self._wrap_ssh()
        pipe = shlex.join([sys.executable, "-I", str(PIPE), str(endpoint.port)]).replace("%", "%%")
        with self._detours.open("a") as detours:
            detours.write(f"Host {host}\n    ProxyCommand {pipe}\n")
        return SshEndpoint(host, port, endpoint.listener)

    def _wrap_ssh(self) -> None:
        self._programs.mkdir(exist_ok=True)
        for name in ("ssh", "scp", "sftp"):
            if real := shutil.which(name):
                command = shlex.join([real, "-F", str(self._detours)])
                # Whatever `real` runs in turn must not find this wrapper again.
                without_us = f'PATH="${{PATH#{self._programs}:}}"'
                (self._programs / name).write_text(f'#!/bin/sh\n{without_us} exec {command} "$@"\n')
                (self._programs / name).chmod(0o755)
