"""From a volume's devices to the one device that holds its file system. Only a blank device is written to."""

from __future__ import annotations

import glob
import math
import os
import shutil

from ...model.volumes import Mount
from ..system import packages
from ..system.machine import SBIN, Machine, NodeError, attempt, login_user, polls, run
from . import block_devices
from .block_devices import Device

RAID_MEMBER = "linux_raid_member"
ATTACH_SECONDS = 30
SIZE_TOLERANCE = 0.01
MKFS_SECONDS = 1800


def existing(machine: Machine, mount: Mount, mounted: int | None) -> Device | None:
    """The device with the volume's file system, if it is there to be mounted.

    `mounted` is the number of the device that is at the volume's path now.
    """
    device = _whole(_find(machine, mount, mounted))
    return device and _filesystem_on(device, mounted)


def create(machine: Machine, mount: Mount) -> Device | None:
    """Stripe and format what is blank. None if check mode left that undone."""
    members = _find(machine, mount, None)
    device = _whole(members) or _stripe(machine, mount, members)
    if device is None or device.filesystem:
        return device
    _refuse_unless_blank(mount, device)
    if not machine.change(f"format {device.path}"):
        return None
    if not shutil.which("mkfs.ext4", path=SBIN):
        packages.install(machine, "e2fsprogs", machine.params["timeout"])
    user = login_user(None)
    extended = f"root_owner={user.pw_uid}:{user.pw_gid},nodiscard,lazy_journal_init=1"
    run("mkfs.ext4", "-q", "-m", "0", "-E", extended, device.path, timeout=MKFS_SECONDS)
    # systemd unmounts a file system whose device udev has not announced.
    attempt("udevadm", "settle")
    return block_devices.inspect(device.path)


def _whole(members: list[Device]) -> Device | None:
    """The only member, or the running array that they form."""
    if len(members) == 1:
        return members[0]
    return block_devices.inspect(members[0].holders[0]) if _form_an_array(members) and members[0].holders else None


def _form_an_array(members: list[Device]) -> bool:
    is_raid = all(member.signature.get("TYPE") == RAID_MEMBER for member in members)
    return is_raid and len({member.signature["UUID"] for member in members}) == 1


def _filesystem_on(device: Device, mounted: int | None) -> Device | None:
    """The device itself, or its only partition that has one."""
    if device.filesystem:
        return device
    inside = [part for part in map(block_devices.inspect, device.partitions) if part.filesystem]
    return inside[0] if len(inside) == 1 and (not inside[0].is_in_use or inside[0].number == mounted) else None


def _refuse_unless_blank(mount: Mount, device: Device) -> None:
    if not block_devices.is_blank(device):
        raise NodeError(
            f"{device.path} holds {device.content}, so it is left untouched. "
            "Mount it yourself, or erase it if nothing on it matters."
        )
    if mount.volume.is_read_only:
        raise NodeError(f"{device.path} is blank and read-only, so there is nothing to mount.")


def _find(machine: Machine, mount: Mount, mounted: int | None) -> list[Device]:
    for __ in polls(min(ATTACH_SECONDS, machine.params["timeout"]), pause=1):
        found = [_matches(mount, pattern, mounted) for pattern in mount.devices]
        if all(found):
            return list({device.number: device for devices in found for device in devices}.values())
    size = f" of {mount.volume.size:g} GiB" if mount.volume.size else ""
    raise NodeError(f"there is no free device{size} at {mount.devices[found.index([])]}. Is the disk attached?")


def _matches(mount: Mount, pattern: str, mounted: int | None) -> list[Device]:
    if not glob.has_magic(pattern):
        return [block_devices.inspect(pattern)] if os.path.exists(pattern) else []
    by_number = {device.number: device for device in map(block_devices.inspect, sorted(glob.glob(pattern)))}
    disks = [device for device in by_number.values() if not device.is_partition]
    if mount.volume.type == "instance":
        return [disk for disk in disks if not disk.is_in_use or mounted in _numbers(disk) or _is_our_member(disk)]
    if ours := [disk for disk in disks if mounted in _numbers(disk)]:
        return ours
    fitting = [disk for disk in disks if not disk.is_in_use and _has_size(disk, mount.volume.size)]
    if len(fitting) > 1:
        # Even blank disks are not interchangeable: one of them may be deleted with the cluster.
        raise NodeError(
            f"it could be any of {', '.join(disk.path for disk in fitting)}. "
            "Give the volumes different sizes, or name the device in node_volumes."
        )
    return fitting


def _numbers(disk: Device) -> list[int]:
    return [disk.number, *(block_devices.inspect(path).number for path in disk.partitions)]


def _has_size(disk: Device, size_gib: float | None) -> bool:
    return size_gib is None or math.isclose(disk.size / 2**30, size_gib, rel_tol=SIZE_TOLERANCE)


def _is_our_member(disk: Device) -> bool:
    return disk.signature.get("TYPE") == RAID_MEMBER and "gpufleet-" in disk.signature.get("LABEL", "")


def _stripe(machine: Machine, mount: Mount, members: list[Device]) -> Device | None:
    exists = _form_an_array(members)
    if not exists:
        for member in members:
            _refuse_unless_blank(mount, member)
    if not shutil.which("mdadm", path=SBIN):
        packages.install(machine, "mdadm", machine.params["timeout"])
    array = f"/dev/md/gpufleet-{mount.volume.name[:18]}"  # An array's name has 32 characters at most.
    if not machine.change(f"{'assemble' if exists else 'create'} {array}"):
        return None
    layout = ["--level=0", f"--raid-devices={len(members)}", "--homehost=any", "--run"]
    run("mdadm", *(["--assemble", array] if exists else ["--create", array, *layout]), *(one.path for one in members))
    return block_devices.inspect(array)
