"""The health checks that a node makes on itself. Each gives its problems as sentences."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence

from ...model.volumes import Mount
from ..system import gpus
from ..system.machine import attempt

# The Xids that point at the hardware or its firmware. The others are mostly a program's own mistakes.
HARDWARE_XIDS = {
    48: "double-bit ECC error",
    62: "microcontroller halt",
    64: "memory remapping failed",
    74: "NVLink error",
    79: "fell off the bus",
    92: "too many single-bit ECC errors",
    95: "uncontained ECC error",
    119: "GSP timeout",
    120: "GSP error",
    140: "unrecovered ECC error",
}
LEAST_FREE_SHARE = 0.1  # Keeps a small volume from being full by definition.
LEAST_FREE_INODES = 1000


def gpu_count(wanted: int, found: int, complaint: str) -> list[str]:
    if found < wanted:
        return [gpus.shortfall(found, wanted, complaint)]
    return [f"nvidia-smi fails: {complaint}"] if found and complaint else []


def ecc_errors() -> list[str]:
    done = attempt("nvidia-smi", "--query-gpu=ecc.errors.uncorrected.volatile.total", "--format=csv,noheader")
    counts = [line.strip() for line in done.stdout.splitlines()] if done.returncode == 0 else []
    return [
        f"GPU {index} has {count} uncorrected ECC error(s)"
        for index, count in enumerate(counts)
        if count.isdecimal() and int(count)
    ]


def kernel_log() -> str | None:
    """None if this user may not read it."""
    for command in (("dmesg",), ("sudo", "-n", "dmesg")):
        if (done := attempt(*command)).returncode == 0:
            return done.stdout
    return None


def xid_errors(log: str) -> list[str]:
    events = {(device, int(xid)) for device, xid in re.findall(r"NVRM: Xid \((?:PCI:)?([\w:.]+)\): (\d+)", log)}
    return [
        f"the GPU at {device} logged Xid {xid} ({HARDWARE_XIDS[xid]})"
        for device, xid in sorted(events)
        if xid in HARDWARE_XIDS
    ]


def disks(mounts: Sequence[Mount], least_free_gib: float) -> list[str]:
    missing = [mount for mount in mounts if not os.path.ismount(os.path.realpath(mount.volume.path))]
    problems = [f"the volume {mount.volume.name} is not mounted at {mount.volume.path}" for mount in missing]
    writable = [mount.volume.path for mount in mounts if mount not in missing and not mount.volume.is_read_only]
    by_device: dict[int, str] = {}
    for path in ("/", os.path.expanduser("~"), *writable):
        with contextlib.suppress(FileNotFoundError):
            by_device.setdefault(os.stat(path).st_dev, path)
    return problems + [problem for path in by_device.values() if (problem := _lack_of_room(path, least_free_gib))]


def _lack_of_room(path: str, least_free_gib: float) -> str | None:
    usage = os.statvfs(path)
    free, total = (blocks * usage.f_frsize / 2**30 for blocks in (usage.f_bavail, usage.f_blocks))
    if free < min(least_free_gib, total * LEAST_FREE_SHARE):
        return f"{path} has {free:.1f} GiB free of {total:.1f}"
    if usage.f_files and usage.f_favail < min(LEAST_FREE_INODES, usage.f_files * LEAST_FREE_SHARE):
        return f"{path} has run out of inodes"
    return None
