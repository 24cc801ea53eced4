"""Data disks of full nodes: sparse files behind loop devices."""

from __future__ import annotations

import hashlib
import os
import stat
import subprocess
from pathlib import Path

from .base import Disk, SandboxError


class Attachment:
    """A loop device that the kernel frees once we and the node let go of it, however we end."""

    def __init__(self, disk: Disk, file: Path) -> None:
        self.disk = disk
        self.loop_device = _losetup("--find", "--show", *(["--read-only"] if disk.read_only else []), str(file))
        self._handle = Path(self.loop_device).open("rb", buffering=0)  # noqa: SIM115
        _losetup("--detach", self.loop_device)  # Of a device that is open, this takes effect at the last close.

    @property
    def boot_argument(self) -> str:
        number = os.fstat(self._handle.fileno()).st_rdev
        return f"{self.loop_device}:{os.major(number)}:{os.minor(number)}:{self.disk.device}"

    def show_in(self, root: Path) -> None:
        """Does for a node that runs what boot.sh does at a boot."""
        os.mknod(f"{root}{self.loop_device}", stat.S_IFBLK | 0o660, os.fstat(self._handle.fileno()).st_rdev)
        link = Path(f"{root}{self.disk.device}")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(self.loop_device)

    def close(self) -> None:
        self._handle.close()


class Disks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def file(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode()).hexdigest()[:16]

    def attach(self, disk: Disk) -> Attachment:
        self._folder.mkdir(exist_ok=True)
        with self.file(disk.key).open("ab") as store:
            store.truncate(max(store.tell(), disk.size_gib << 30))
        return Attachment(disk, self.file(disk.key))


def _losetup(*arguments: str) -> str:
    done = subprocess.run(["losetup", *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SandboxError(f"a disk could not be attached: {done.stderr.strip()}")
    return done.stdout.strip()
