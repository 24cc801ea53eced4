"""Looking at a block device without writing to it."""

from __future__ import annotations

import errno
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from ..system.machine import NodeError, attempt

NO_SIGNATURE = 2  # blkid's exit status.
EDGE_BYTES = 16 << 20
SAMPLES, SAMPLE_BYTES = 256, 64 << 10


@dataclass(frozen=True)
class Device:
    path: str
    number: int
    size: int
    is_in_use: bool = False  # It or a partition is mounted, or part of an array.
    signature: dict[str, str] = field(default_factory=dict)  # As blkid names things.
    partitions: tuple[str, ...] = ()
    holders: tuple[str, ...] = ()
    is_partition: bool = False

    @property
    def filesystem(self) -> str | None:
        return self.signature["TYPE"] if self.signature.get("USAGE") == "filesystem" else None

    @property
    def content(self) -> str:
        if "PTTYPE" in self.signature or self.partitions:
            return "a partition table"
        return self.signature.get("TYPE", "data of an unknown kind")


def inspect(path: str) -> Device:
    status = os.stat(path)
    if not stat.S_ISBLK(status.st_mode):
        raise NodeError(f"{path} is not a block device.")
    kernel = Path(f"/sys/dev/block/{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}")
    return Device(
        path,
        status.st_rdev,
        size=int((kernel / "size").read_text()) * 512,
        is_in_use=_is_in_use(path),
        signature=_signature(path),
        partitions=tuple(sorted(f"/dev/{marker.parent.name}" for marker in kernel.glob("*/partition"))),
        holders=tuple(f"/dev/{holder.name}" for holder in kernel.glob("holders/*")),
        is_partition=(kernel / "partition").exists(),
    )


def is_blank(device: Device) -> bool:
    """Data need not carry a signature, so both ends and a spread of samples must read as zeros too."""
    if device.signature or device.partitions or device.is_in_use:
        return False
    spans = [(0, EDGE_BYTES), (max(0, device.size - EDGE_BYTES), EDGE_BYTES)]
    spans += [(device.size // SAMPLES * index, SAMPLE_BYTES) for index in range(SAMPLES)]
    with open(device.path, "rb", buffering=0) as disk:
        return not any(os.pread(disk.fileno(), length, start).strip(b"\0") for start, length in spans)


def _is_in_use(path: str) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_EXCL))
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        return True
    return False


def _signature(path: str) -> dict[str, str]:
    done = attempt("blkid", "--probe", "--output=export", path)
    if done.returncode == NO_SIGNATURE and not done.stdout.strip():
        return {}
    if done.returncode:
        raise NodeError(f"cannot tell what {path} holds: {done.stdout.strip()}")
    # Where the device lies says nothing of what is on it.
    lines = [line for line in done.stdout.splitlines() if not line.startswith(("DEVNAME", "PART_ENTRY"))]
    return dict(line.split("=", 1) for line in lines if "=" in line)
