"""Light nodes: an SSH server each, running commands as the current user in a home folder of its own."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import asyncssh

from ..janitor import MARKER_VARIABLE, end_marked_processes
from .base import JUMP_USER, SSH_PORT, STAND_IN_NVIDIA_SMI, Machine, MachineSpec, Nodes, private_address
from .endpoints import SshEndpoints
from .loop import BackgroundLoop, copy_stream

# A role that got root here would change the user's own computer.
REFUSING_SUDO = "#!/bin/sh\necho 'sudo: light sandbox nodes have no root access' >&2\nexit 1\n"


class LightMachine(Machine):
    def __init__(self, nodes: LightNodes, serial: int, spec: MachineSpec) -> None:
        super().__init__(SSH_PORT, "127.0.0.1" if spec.public_address else private_address(serial))
        self._nodes = nodes
        self._loop = nodes.loop
        self._folder = folder = nodes.folder / f"machine{serial}"
        self._home = folder / "home"
        self._keys = self._home / ".ssh/authorized_keys"
        self._spec = spec
        self.host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._server: asyncssh.SSHAcceptor | None = None
        self._connections: list[asyncssh.SSHServerConnection] = []
        self._path = f"{folder}/bin:/usr/bin:/bin"
        self._write_disk()
        self._endpoint = (
            nodes.endpoints.open_own() if spec.standard_port and spec.public_address else nodes.endpoints.open_shared()
        )
        if spec.public_address:
            self.ssh_host, self.ssh_port = self._endpoint.host, self._endpoint.port
        else:
            self.ssh_host = self.address
            nodes.private_ports[self.address] = self._endpoint.port

    def _write_disk(self) -> None:
        programs = self._folder / "bin"
        programs.mkdir(parents=True)
        self._home.mkdir()
        (programs / "python3").symlink_to(Path(sys.executable).resolve())
        for name, text in {"nvidia-smi": STAND_IN_NVIDIA_SMI.read_text(), "sudo": REFUSING_SUDO}.items():
            (programs / name).write_text(text)
            (programs / name).chmod(0o755)
        (self._folder / "gpus").write_text(self._spec.gpu_list)
        self._keys.parent.mkdir(mode=0o700)
        self._keys.write_text("".join(f"{key}\n" for key in self._spec.authorized_keys))
        (self._home / ".profile").write_text(f"export PATH='{self._path}'\n")

    def power_on(self) -> None:
        if not self._server:
            self._loop.run(self._listen())

    def power_off(self) -> None:
        self._loop.run(self._hang_up())
        end_marked_processes(self._folder)

    def new_public_address(self) -> None:
        if self._spec.public_address:
            was_on = self._server is not None
            self._loop.run(self._hang_up())
            old, self._endpoint = self._endpoint, self._nodes.endpoints.open_own(self.ssh_port)
            old.listener.close()
            self.ssh_host = self._endpoint.host
            if was_on:
                self.power_on()

    def inherit_address(self, other: LightMachine) -> None:
        """Take over the address of a machine that is gone, as in a cloud that recycles them."""
        self.power_off()
        self._endpoint = other._endpoint
        self.ssh_host, self.ssh_port = other.ssh_host, other.ssh_port
        self.power_on()

    def destroy(self) -> None:
        if self._folder.exists():
            self.power_off()
            self._endpoint.listener.close()
            shutil.rmtree(self._folder, ignore_errors=True)

    async def _listen(self) -> None:
        user, connections = self._spec.user, self._connections
        private_ports = self._nodes.private_ports
        keys_file = self._keys

        class OneUserServer(asyncssh.SSHServer):
            def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
                self.connection = conn
                connections.append(conn)

            def begin_auth(self, username: str) -> bool:
                self.connection.set_authorized_keys(_read_keys(keys_file) if username == user else None)
                return True

            def public_key_auth_supported(self) -> bool:
                return True

            def connection_requested(self, dest_host: str, dest_port: int, orig_host: str, orig_port: int) -> Any:
                if dest_port != SSH_PORT or dest_host not in private_ports:
                    return False
                return self.connection.forward_connection("127.0.0.1", private_ports[dest_host])

        self._server = await asyncssh.listen(
            sock=self._endpoint.listening(),
            config=None,
            server_factory=OneUserServer,
            server_host_keys=[self.host_key],
            process_factory=self._execute,
            sftp_factory=True,
            allow_scp=True,
            encoding=None,
            gss_host=None,
        )

    async def _hang_up(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
        while self._connections:
            self._connections.pop().abort()

    async def _execute(self, session: asyncssh.SSHServerProcess[bytes]) -> None:
        # The login user has no account on this computer, so the shell could not find their home.
        command = (session.command or "sh").replace(f"~{self._spec.user}", "~")
        process = await asyncio.create_subprocess_shell(
            command,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=self._home,
            start_new_session=True,
            env={
                "HOME": str(self._home),
                "PATH": self._path,
                "USER": self._spec.user,
                "LANG": os.environ.get("LANG", "C.UTF-8"),
                "SANDBOX_GPU_LIST": str(self._folder / "gpus"),
                MARKER_VARIABLE: str(self._folder),
                **self._nodes.proxies,
            },
        )
        feeding = asyncio.ensure_future(_feed(session.stdin, process.stdin))
        with contextlib.suppress(OSError, asyncssh.Error):
            await asyncio.gather(
                copy_stream(process.stdout, session.stdout), copy_stream(process.stderr, session.stderr)
            )
        session.exit(await process.wait())
        feeding.cancel()


def _read_keys(path: Path) -> asyncssh.SSHAuthorizedKeys:
    """At each login, and passing over the lines that it cannot use, as sshd does."""
    keys = asyncssh.SSHAuthorizedKeys()
    for line in path.read_text(errors="replace").splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):
            keys.load(line)
    return keys


async def _feed(reader: Any, writer: Any) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, asyncssh.Error, asyncssh.TerminalSizeChanged):
        await copy_stream(reader, writer)


class LightNodes(Nodes):
    kind = "light"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.loop = BackgroundLoop()
        self.endpoints = SshEndpoints(folder)
        self.private_ports: dict[str, int] = {}  # Where the nodes without a public address really listen.
        self._machines: list[LightMachine] = []

    def create(self, spec: MachineSpec) -> Machine:
        return self._boot(next(self._serials), spec)

    def open_jump_host(self, public_key: str) -> Machine:
        return self._boot(0, MachineSpec(JUMP_USER, (public_key,), "", 0, private_network=True))

    def _boot(self, serial: int, spec: MachineSpec) -> Machine:
        machine = LightMachine(self, serial, spec)
        self._machines.append(machine)
        machine.power_on()
        return machine

    def close(self) -> None:
        for machine in self._machines:
            machine.destroy()
        self.loop.close()
