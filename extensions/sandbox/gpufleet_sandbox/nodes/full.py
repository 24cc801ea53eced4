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
from pathlib import Path

from ..janitor import Janitor, remove_cgroup
from . import image
from .base import ASYNC_FOLDER, Machine, MachineSpec, Nodes, SandboxError
from .network import Network, address_of

BOOT = Path(__file__).with_name("boot.sh")
UNSHARE = ["unshare", "--mount", "--net", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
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
    cgroup = _own_cgroup()
    if cgroup is None or not os.access(cgroup, os.W_OK):
        return "they need a writable cgroup v2 tree"
    return None


def _own_cgroup() -> Path | None:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
    paths = [line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines() if line.startswith("0::")]
    return Path(roots[0] + paths[0]) if roots and paths else None


class FullMachine(Machine):
    def __init__(self, nodes: FullNodes, serial: int, spec: MachineSpec) -> None:
        address = address_of(serial, private=spec.private_network)
        super().__init__(nodes.network.relay_ssh(address), address)
        self._nodes = nodes
        self._serial = serial
        self._hostname = f"machine{serial}"
        self._disk = nodes.folder / self._hostname
        self._cgroup = nodes.cgroup / self._hostname
        self._process: subprocess.Popen[bytes] | None = None
        self._write_disk(spec)

    def _write_disk(self, spec: MachineSpec) -> None:
        """Do what a cloud's first-boot agent would."""
        etc = self._disk / "upper/etc"
        for folder in (etc / "ssh/cloud-keys", etc / "tmpfiles.d", self._disk / "work", self._disk / "root"):
            folder.mkdir(parents=True)
        files = {
            "hostname": f"{self._hostname}\n",
            "hosts": f"127.0.0.1 localhost\n127.0.1.1 {self._hostname}\n",
            "machine-id": f"{os.urandom(16).hex()}\n",
            "tmpfiles.d/ansible-async.conf": f"d {self._nodes.folder / ASYNC_FOLDER} 1777\n",
            "sandbox-gpus": spec.gpu_list,
            f"ssh/cloud-keys/{spec.user}": "\n".join(spec.authorized_keys) + "\n",
        }
        for name, text in files.items():
            (etc / name).write_text(text)
        for path in [etc.parent, *etc.parent.rglob("*")]:
            path.chmod(0o755 if path.is_dir() else 0o644)
        host_key = etc / "ssh/ssh_host_ed25519_key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", host_key], check=True)

    def power_on(self) -> None:
        self._cgroup.mkdir()
        in_cgroup = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self._cgroup)]
        boot = ["sh", str(BOOT), str(self._nodes.image), str(self._disk), f"{self.address}/16", self._hostname]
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

    def power_off(self) -> None:
        if self._process:
            pid = self._process.pid
            with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
                os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGRTMIN + SYSTEMD_HALT)
                self._process.wait(timeout=10)
        self._cut_power()

    def destroy(self) -> None:
        self._cut_power()
        shutil.rmtree(self._disk, ignore_errors=True)

    def _cut_power(self) -> None:
        remove_cgroup(self._cgroup)
        if self._process:
            self._process.wait()
            self._process = None


class FullNodes(Nodes):
    kind = "full"

    def __init__(self, folder: Path, janitor: Janitor) -> None:
        super().__init__()
        if reason := obstacle():
            raise SandboxError(f"full nodes cannot run here: {reason}")
        self.image = image.ensure()
        self.folder = folder
        self.cgroup = Path(f"{_own_cgroup()}/{folder.name}")
        janitor.watch("cgroup", self.cgroup)
        self.cgroup.mkdir()
        self.network = Network()
        self._machines: list[FullMachine] = []
        self._boot_one_on_trial()

    def _boot_one_on_trial(self) -> None:
        """Kernels and containers refuse mounts in too many ways to check for each."""
        machine = FullMachine(self, 0, MachineSpec("ubuntu", (), "", 0, private_network=True))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.network.close)
            try:
                machine.power_on()
                if not machine.await_ssh_banner():
                    raise SandboxError("full nodes cannot run here: a trial node did not boot")
            finally:
                machine.destroy()
            on_failure.pop_all()

    def create(self, spec: MachineSpec) -> Machine:
        machine = FullMachine(self, next(self._serials), spec)
        self._machines.append(machine)
        machine.power_on()
        return machine

    def close(self) -> None:
        for machine in self._machines:
            machine.destroy()
        self.network.close()
