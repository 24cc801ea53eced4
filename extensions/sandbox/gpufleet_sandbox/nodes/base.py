"""What an emulator asks of the machines behind its records."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

STAND_IN_NVIDIA_SMI = Path(__file__).with_name("nvidia-smi")
SSH_PORT = 22
FIRST_RECORD_PORT = 20000
JUMP_USER = "jump"
UBUNTU, EL = "ubuntu", "el"  # The images of full nodes.
ASYNC_FOLDER = "async"  # Below the sandbox's folder, on the host and on full nodes alike.


class SandboxError(Exception):
    """A failure that the person running the sandbox can act on."""


@dataclass(frozen=True)
class Disk:
    device: str  # Its path on the node, such as /dev/disk/by-id/google-data.
    key: str  # Names the backing store, which outlives the machine until `Nodes.drop_disk`.
    size_gib: int
    read_only: bool = False


@dataclass(frozen=True)
class RdmaCard:
    interface: str
    gigabits: int
    link_layer: str = "Ethernet"


@dataclass(frozen=True)
class MachineSpec:
    user: str
    authorized_keys: tuple[str, ...]
    gpu_name: str
    gpu_count: int
    private_network: bool
    public_address: bool = True  # Without one, only the jump host reaches it, at port 22 of `Machine.address`.
    standard_port: bool = False  # The API reports no SSH port, so `Machine.ssh_host` must answer on port 22.
    image_firewall: bool = False  # An image like Ubuntu brings rules that reject all but SSH. EL has firewalld anyway.
    disks: tuple[Disk, ...] = ()
    system: str = UBUNTU
    tpu_chips: int = 0
    rdma_cards: tuple[RdmaCard, ...] = ()
    mounted_folders: tuple[str, ...] = ()  # The image or the cloud mounts something there. Here, an empty tmpfs.

    @property
    def has_amd_gpus(self) -> bool:
        return bool(re.search(r"\bMI[0-9]{3}", self.gpu_name.upper()))

    @property
    def has_nvswitch(self) -> bool:
        return self.gpu_count >= 8 and bool(re.search(r"\b(A100|[HB][123]00)(?!.*PCIE)", self.gpu_name.upper()))

    @property
    def gpu_list(self) -> str:
        """The file that the stand-in nvidia-smi reads."""
        return "" if self.has_amd_gpus else f"{self.gpu_name}\n" * self.gpu_count


def loopback_address(serial: int) -> str:
    """Not 127.0.0.1, where a service of the user's may own the port."""
    return f"127.1.{serial // 250}.{serial % 250 + 1}"


def private_address(serial: int) -> str:
    return f"127.2.{serial // 250}.{serial % 250 + 1}"


class Machine:
    """An address with nothing behind it. The other kinds of node add a computer."""

    ssh_host = "127.0.0.1"

    def __init__(self, ssh_port: int, address: str) -> None:
        self.ssh_port = ssh_port
        self.address = address

    def power_on(self) -> None:
        """Boot from the machine's disk, unless it is running."""

    def power_off(self) -> None:
        """End every process and keep the disk."""

    def destroy(self) -> None:
        """End every process and drop the disk."""

    def new_public_address(self) -> None:
        """Change `ssh_host`. The old address leads nowhere afterwards."""

    def attach(self, disk: Disk) -> None:
        """Plug in a disk, while the machine runs or not."""


class RecordMachine(Machine):
    def __init__(self, serials: Iterator[int], spec: MachineSpec) -> None:
        serial = next(serials)
        port = SSH_PORT if spec.standard_port or not spec.public_address else FIRST_RECORD_PORT + serial
        super().__init__(port, private_address(serial))
        self.ssh_host = loopback_address(serial) if spec.public_address else self.address
        self._serials = serials

    def new_public_address(self) -> None:
        if self.ssh_host != self.address:
            self.ssh_host = loopback_address(next(self._serials))


class Nodes:
    """Makes records: machines that only exist in the API."""

    kind = "records"

    def __init__(self) -> None:
        self._serials = itertools.count(1)
        self.shared_ports: list[int] = []  # Of the host's loopback, which nodes that boot later find on their own.
        self.proxies: dict[str, str] = {}  # Variables for nodes on the host's network, that keep downloads off it.

    def create(self, spec: MachineSpec) -> Machine:
        return RecordMachine(self._serials, spec)

    def open_jump_host(self, public_key: str) -> Machine:
        """Let that key in at the host through which nodes without a public address are reached."""
        return Machine(FIRST_RECORD_PORT, private_address(0))

    def drop_disk(self, key: str) -> None:
        """Delete a disk's backing store, if any machine has used it."""

    def close(self) -> None:
        """Destroy every machine."""
