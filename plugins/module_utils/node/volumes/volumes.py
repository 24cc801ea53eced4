"""Mounting volumes, each by a systemd mount unit. Unlike a line in fstab, one that fails cannot stop a boot."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...model.volumes import BIND, Mount
from ..system import packages
from ..system.machine import MANAGED, SBIN, Machine, NodeError, attempt, login_user, run, service_state
from . import mounted_elsewhere, volume_devices
from .block_devices import Device

VIRTIOFS_DEVICES = Path("/sys/fs/virtiofs")
LOCK = Path("/run/gpufleet-volumes.lock")
# Even a read-only mount would replay the journal, which a shared disk does not allow.
WITHOUT_REPLAY = {"ext3": "noload", "ext4": "noload", "xfs": "norecovery"}
UNIT = """\
[Unit]
Description=Volume {name} (gpufleet.cloud)
Before=gpufleet-ray.service slurmd.service
{after}
[Mount]
What={source}
Where={path}
Type={filesystem}
Options={options},nofail

[Install]
WantedBy=multi-user.target
"""


def mount_all(machine: Machine, mounts: Sequence[Mount]) -> None:
    if not mounts:
        return
    shared = sum(bool(mount.filesystem) for mount in mounts)
    with LOCK.open("w") as lock:
        # Two runs at once must not both find a disk blank.
        fcntl.flock(lock, fcntl.LOCK_EX)
        for mount in mounts:
            try:
                _mount(machine, mount, os.path.realpath(mount.volume.path), is_only=shared == 1)
            except NodeError as error:
                raise NodeError(f"volume {mount.volume.name}: {error}") from None


def _mount(machine: Machine, mount: Mount, path: str, *, is_only: bool) -> None:
    """`is_only` says that no other volume is a shared file system."""
    current, folder = _mounted_at(path), mounted_elsewhere.folder_of(machine, mount)
    if folder == path:
        if mount.volume.is_read_only:
            raise NodeError(f"the cloud has mounted it writable at {path}. Choose another path for read_only.")
        return
    if not current and os.path.exists(path) and os.listdir(path):
        raise NodeError(f"mounting it would hide the files in {path}. Move them, or choose another path.")
    if folder:
        if current and not os.path.samefile(folder, path):
            raise NodeError(f"{current} is mounted at {path} already.")
        filesystem, source, lasting_source = "none", folder, folder
    elif mount.filesystem:
        filesystem, source = _shared(machine, mount.filesystem, path, current, is_only=is_only)
        lasting_source = source
    else:
        device = _device(machine, mount, path, current)
        if device is None:
            return
        filesystem, source, lasting_source = device.signature["TYPE"], device.path, _lasting_name(device)

    options = ("ro" if mount.volume.is_read_only else "rw") + (f",{BIND}" if folder else "")
    if mount.volume.is_read_only and filesystem in WITHOUT_REPLAY:
        options += f",{WITHOUT_REPLAY[filesystem]}"
    fields = {"source": lasting_source, "filesystem": filesystem, "options": options}
    _mount_at_boot(machine, path, name=mount.volume.name, after=mounted_elsewhere.unit_lines(folder), **fields)
    is_as_asked = current and bool(os.statvfs(path).f_flag & os.ST_RDONLY) == mount.volume.is_read_only
    if not is_as_asked and machine.change(f"mount {path}"):
        # Not through the unit: its errors would go to the journal, and without udev it knows no new UUID.
        if current:
            run("umount", path)
        os.makedirs(path, exist_ok=True)
        run("mount", "--types", filesystem, "--options", options, source, path)
        if (mount.filesystem or folder) and not mount.volume.is_read_only:
            _give_to_login_user_if_new(path)


def _shared(
    machine: Machine, named: tuple[str, str], path: str, current: str | None, *, is_only: bool
) -> tuple[str, str]:
    """A shared file system's type and source, with what it takes to mount it installed."""
    filesystem, source = named
    source = virtiofs_tag(source, is_only=is_only) if filesystem == "virtiofs" else source
    if current and current.rstrip("/") != source.rstrip("/"):
        raise NodeError(f"{current} is mounted at {path} already.")
    if filesystem.startswith("nfs") and not shutil.which("mount.nfs", path=SBIN):
        packages.install(machine, "nfs-common" if shutil.which("apt-get") else "nfs-utils", machine.params["timeout"])
    return filesystem, source


def virtiofs_tag(assumed: str, *, is_only: bool) -> str:
    """A cloud may not say which tag a file system gets. Kernels from 6.9 on list them."""
    tags = sorted(path.read_text().strip() for path in VIRTIOFS_DEVICES.glob("*/tag"))
    if not tags or assumed in tags:
        return assumed
    if len(tags) == 1 and is_only:
        return tags[0]
    raise NodeError(f"no virtio-fs device has the tag {assumed}, only {', '.join(tags)}. Name one in node_volumes.")


def _mount_at_boot(machine: Machine, path: str, **fields: str) -> None:
    unit = run("systemd-escape", "--path", "--suffix=mount", path).strip()
    is_rewritten = machine.write(Path("/etc/systemd/system", unit), f"# {MANAGED}\n{UNIT.format(path=path, **fields)}")
    if (is_rewritten or service_state(unit)["UnitFileState"] != "enabled") and machine.change(f"enable {unit}"):
        run("systemctl", "enable", unit)


def _device(machine: Machine, mount: Mount, path: str, current: str | None) -> Device | None:
    mounted = os.stat(current).st_rdev if current and os.path.exists(current) else None
    device = volume_devices.existing(machine, mount, mounted)
    if current and (device is None or device.number != mounted):
        raise NodeError(f"{current} is mounted at {path} already.")
    return device or volume_devices.create(machine, mount)


def _mounted_at(path: str) -> str | None:
    """The source of the topmost mount there."""
    done = attempt("findmnt", "--noheadings", "--nofsroot", "--output=SOURCE", "--mountpoint", path)
    return done.stdout.strip().rpartition("\n")[2] if done.returncode == 0 else None


def _lasting_name(device: Device) -> str:
    """Names like /dev/sdb change between boots. A UUID comes second, since a clone of a disk has the same one."""
    if device.path.startswith("/dev/disk/") or "UUID" not in device.signature:
        return device.path
    return f"/dev/disk/by-uuid/{device.signature['UUID']}"


def _give_to_login_user_if_new(path: str) -> None:
    # A server may refuse this to root.
    with contextlib.suppress(OSError):
        if os.stat(path).st_uid == 0 and not os.listdir(path):
            user = login_user(None)
            os.chown(path, user.pw_uid, user.pw_gid)
