"""Full nodes: systemd, sudo and sshd in their own namespaces, on an overlay of one image."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ..janitor import Janitor, remove_cgroup
from . import first_boot, image
from .base import ASYNC_FOLDER, JUMP_USER, SSH_PORT, UBUNTU, Disk, Machine, MachineSpec, Nodes, SandboxError
from .disks import Disks
from .endpoints import SshEndpoint, SshEndpoints
from .host_ports import HostPorts
from .network import Network, address_of

BOOT = Path(__file__).with_name("boot.sh")
UNSHARE = ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
# The kernel is the host's, so a node is kept away from its clock, modules and devices.
DROPPED_CAPABILITIES = ("sys_time", "sys_module", "sys_rawio", "mknod")
SYSTEMD_HALT = 3  # Added to SIGRTMIN.


def obstacle() -> str | None:
    """Why full nodes cannot run here, or None if they can."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "they need root on Linux"
    tools = ["unshare", "nsenter", "ip", "pivot_root", *([] if image.location().exists() else ["debootstrap"])]
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        return f"they need {', '.join(missing)}"
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode:
        return "this user may not create namespaces"
    cgroup = own_cgroup()
    if cgroup is None or not os.access(cgroup, os.W_OK):
        return "they need a writable cgroup v2 tree"
    return None


def own_cgroup() -> Path | None:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    paths = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    return Path(roots[0] + paths[0]) if roots and paths else None


class FullMachine(Machine):
    def __init__(self, nodes: FullNodes, serial: int, spec: MachineSpec) -> None:
        address = address_of(serial, private=spec.private_network or not spec.public_address)
        super().__init__(SSH_PORT, address)
        self.ssh_host = address
        self._nodes = nodes
        self._serial = serial
        self._image = nodes.images[spec.system]
        self._hostname = f"machine{serial}"
        self._disk = nodes.folder / self._hostname
        self._cgroup = nodes.cgroup / self._hostname
        self._process: subprocess.Popen[bytes] | None = None
        self._attachments = [nodes.disks.attach(disk) for disk in spec.disks]
        self._endpoint: SshEndpoint | None = None
        if spec.public_address:
            self._move_to(nodes.endpoints.open_own() if spec.standard_port else nodes.endpoints.open_shared())
        for name in ("work", "root"):
            (self._disk / name).mkdir(parents=True)
        first_boot.write(self._disk / "upper", self._image, self._hostname, spec, nodes.folder / ASYNC_FOLDER)

    def _move_to(self, endpoint: SshEndpoint) -> None:
        self._nodes.network.relay_ssh(endpoint.listener, self.address)
        if self._endpoint:
            self._nodes.network.end_relay(self._endpoint.listener)
        self._endpoint, self.ssh_host, self.ssh_port = endpoint, endpoint.host, endpoint.port

    def new_public_address(self) -> None:
        if self._endpoint:
            self._move_to(self._nodes.endpoints.open_own(self.ssh_port))

    def power_on(self) -> None:
        if self._process and self._process.poll() is None:
            return
        self._cut_power()  # It may have shut itself down.
        self._cgroup.mkdir()
        in_cgroup = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self._cgroup)]
        boot = ["sh", str(BOOT), str(self._image), str(self._disk), f"{self.address}/16", self._hostname]
        dropped = [name for name in DROPPED_CAPABILITIES if not (name == "mknod" and self._nodes.runs_containers)]
        boot += [str(image.torch_location()), ",".join(f"-{name}" for name in dropped)]
        boot += [attachment.boot_argument for attachment in self._attachments]
        process = self._process = subprocess.Popen(
            [*in_cgroup, *UNSHARE, *boot],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            umask=0o022,
        )
        assert process.stdin
        assert process.stdout
        with process.stdin, process.stdout:
            if not process.stdout.readline():
                raise SandboxError("a node's namespaces could not be made")
            self._nodes.network.plug(self._serial, process.pid)
            self._nodes.host_ports.open_in(process.pid, self._nodes.shared_ports)
            process.stdin.write(b"plugged\n")

    def await_ssh_banner(self) -> bool:
        """The relay accepts before sshd does, so an open port proves nothing."""
        deadline = time.monotonic() + 30
        while self._process and self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection((self.ssh_host, self.ssh_port), 5) as ssh:
                if ssh.recv(4) == b"SSH-":
                    return True
            time.sleep(0.05)
        return False

    def attach(self, disk: Disk) -> None:
        self._attachments.append(self._nodes.disks.attach(disk))
        while self._process and self._process.poll() is None:
            # Until it has become systemd, its root is the host's.
            if Path(f"/proc/{self._systemd_pid()}/comm").read_text().strip() == "systemd":
                self._attachments[-1].show_in(Path(f"/proc/{self._systemd_pid()}/root"))
                return
            time.sleep(0.02)

    def authorize(self, user: str, public_key: str) -> None:
        Path(f"/proc/{self._systemd_pid()}/root/home/{user}/.ssh/authorized_keys").write_text(f"{public_key}\n")

    def _systemd_pid(self) -> int:
        assert self._process
        return int(Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text())

    def power_off(self) -> None:
        if self._process:
            with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
                os.kill(self._systemd_pid(), signal.SIGRTMIN + SYSTEMD_HALT)
                self._process.wait(timeout=10)
        self._cut_power()

    def destroy(self) -> None:
        self._cut_power()
        for attachment in self._attachments:
            attachment.close()
        shutil.rmtree(self._disk, ignore_errors=True)

    def _cut_power(self) -> None:
        remove_cgroup(self._cgroup)
        if self._process:
            self._process.wait()
            self._nodes.network.unplug(self._process.pid)
            self._nodes.host_ports.close_in(self._process.pid)
            self._process = None


class FullNodes(Nodes):
    kind = "full"

    def __init__(self, folder: Path, janitor: Janitor, systems: Collection[str], runs_containers: bool) -> None:
        super().__init__()
        self.runs_containers = runs_containers
        if reason := obstacle():
            raise SandboxError(f"full nodes cannot run here: {reason}")
        if lacking := set(systems) - set(image.buildable()):
            print(f"sandbox: without micromamba, the image {UBUNTU} stands in for {min(lacking)}", file=sys.stderr)
        self.images = image.ensure({UBUNTU, *systems} - lacking)
        self.folder = folder
        self.cgroup = Path(f"{own_cgroup()}/{folder.name}")
        janitor.watch("cgroup", self.cgroup)
        self.cgroup.mkdir()
        self.network = Network()
        self.host_ports = HostPorts()
        self.endpoints = SshEndpoints(folder)
        self.disks = Disks(folder / "disks")
        self._jump_host = FullMachine(self, 0, MachineSpec(JUMP_USER, (), "", 0, private_network=True))
        self._machines = [self._jump_host]
        # Its boot is the trial too: kernels and containers refuse mounts in too many ways to check for each.
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._jump_host.power_on()
            if not self._jump_host.await_ssh_banner():
                raise SandboxError("full nodes cannot run here: a trial node did not boot")
            on_failure.pop_all()

    def create(self, spec: MachineSpec) -> Machine:
        spec = spec if spec.system in self.images else replace(spec, system=UBUNTU)
        machine = FullMachine(self, next(self._serials), spec)
        self._machines.append(machine)
        machine.power_on()
        return machine

    def open_jump_host(self, public_key: str) -> Machine:
        self._jump_host.authorize(JUMP_USER, public_key)
        return self._jump_host

    def drop_disk(self, key: str) -> None:
        self.disks.file(key).unlink(missing_ok=True)

    def close(self) -> None:
        for machine in self._machines:
            machine.destroy()
        self.host_ports.close()
        self.network.close()
