"""Volumes that the cloud or the image has mounted already, and that a bind mount then shows at their path."""

from __future__ import annotations

import os

from ...model.volumes import BIND, Mount
from ..system.machine import Machine, NodeError, attempt, polls

MOUNT_SECONDS = 120
# AWS's Deep Learning images join and format the instance store at every boot.
SCRATCH, SCRATCH_SERVICE = "/opt/dlami/nvme", "dlami-nvme.service"


def folder_of(machine: Machine, mount: Mount) -> str | None:
    """Waits for the mount: the bare folder lies on the boot disk, where data would be lost unnoticed."""
    if mount.filesystem and mount.filesystem[0] == BIND:
        folder = mount.filesystem[1]
    elif mount.volume.type == "instance" and (os.path.ismount(SCRATCH) or _is_enabled(SCRATCH_SERVICE)):
        folder = SCRATCH
    else:
        return None
    for __ in polls(min(MOUNT_SECONDS, machine.params["timeout"]), pause=1):
        if os.path.ismount(folder):
            return folder
    raise NodeError(f"nothing is mounted at {folder}, where the cloud should have put it.")


def unit_lines(folder: str | None) -> str:
    """For the bind mount's unit, which at a boot must wait in the same way."""
    if not folder:
        return ""
    # The usual dependencies would put it before all services.
    order = (
        f"DefaultDependencies=no\nAfter={SCRATCH_SERVICE} cloud-init.service remote-fs.target\nConflicts=umount.target"
    )
    return f"{order}\nBefore=umount.target\nAssertPathIsMountPoint={folder}\n"


def _is_enabled(service: str) -> bool:
    return attempt("systemctl", "is-enabled", "--quiet", service).returncode == 0
