"""What an emulator asks of the machines behind its records."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path

STAND_IN_NVIDIA_SMI = Path(__file__).with_name("nvidia-smi")
ASYNC_FOLDER = "async"  # Below the sandbox's folder, on the host and on full nodes alike.


class SandboxError(Exception):
    """A failure that the person running the sandbox can act on."""


@dataclass(frozen=True)
class MachineSpec:
    user: str
    authorized_keys: tuple[str, ...]
    gpu_name: str
    gpu_count: int
    private_network: bool

    @property
    def gpu_list(self) -> str:
        """The file that the stand-in nvidia-smi reads."""
        return f"{self.gpu_name}\n" * self.gpu_count


class Machine:
    """An address with nothing behind it. The other kinds of node add a computer."""

    ssh_host = "127.0.0.1"

    def __init__(self, ssh_port: int, address: str) -> None:
        self.ssh_port = ssh_port
        self.address = address

    def power_on(self) -> None:
        """Boot from the machine's disk."""

    def power_off(self) -> None:
        """End every process and keep the disk."""

    def destroy(self) -> None:
        """End every process and drop the disk."""


class Nodes:
    """Makes records: machines that only exist in the API."""

    kind = "records"

    def __init__(self) -> None:
        self._serials = itertools.count(1)

    def create(self, spec: MachineSpec) -> Machine:
        serial = next(self._serials)
        machine = Machine(20000 + serial, f"127.2.{serial // 250}.{serial % 250 + 1}")
        # Not 127.0.0.1, where a service of the user's may own that port.
        machine.ssh_host = f"127.1.{serial // 250}.{serial % 250 + 1}"
        return machine

    def close(self) -> None:
        """Destroy every machine."""
