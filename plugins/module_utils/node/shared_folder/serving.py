"""The head's side of the shared folder. Either way it is served to the workers' cluster addresses alone."""

from __future__ import annotations

import os
import pwd
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...base.values import Json
from ..system import packages
from ..system.machine import MANAGED, SBIN, Machine, attempt, make_folder, read, run, service_state

EXPORTS = Path("/etc/exports.d/gpufleet.exports")
NFS_SETTINGS = Path("/etc/nfs.conf.d/gpufleet.conf")
NFS_SERVICE = "nfs-server"
COMMENT = "gpufleet-shared-folder"
# Containers write as root. A fixed id keeps the workers' handles valid when the head's disk gets another number.
_EXPORT_OPTIONS = "rw,sync,no_subtree_check,no_root_squash,fsid=6770666c656574000000000000000001"


def kernel_has(filesystem: str) -> bool:
    listed = (read(Path("/proc/filesystems")) or "").split()
    return filesystem in listed or not attempt("modprobe", "--dry-run", filesystem).returncode


def exports(path: str, workers: Sequence[Json]) -> str:
    clients = " ".join(f"{one['address']}({_EXPORT_OPTIONS})" for one in workers)
    return f"# {MANAGED}\n{path} {clients}\n"


def serve(machine: Machine, user: pwd.struct_passwd, path: str, protocol: str, workers: Sequence[Json]) -> None:
    """An empty `path` ends the service, and leaves the files."""
    if path and not os.path.isdir(path) and machine.change(f"make {path}"):
        make_folder(Path(path), user)
    served = workers if path else []
    _admit(machine, user, served if protocol == "sshfs" else [])
    if protocol == "nfs" and served:
        _export(machine, os.path.realpath(path), served)
    elif EXPORTS.exists():
        machine.remove(EXPORTS)
        if not machine.check_mode:
            attempt("exportfs", "-ra")


def _export(machine: Machine, path: str, workers: Sequence[Json]) -> None:
    # Before the package starts the server. Version 4 needs no port but 2049.
    machine.write(NFS_SETTINGS, f"# {MANAGED}\n[nfsd]\nvers3=n\nthreads=64\n")
    if not shutil.which("exportfs", path=SBIN):
        package = "nfs-kernel-server" if shutil.which("apt-get") else "nfs-utils"
        packages.install(machine, package, machine.params["timeout"])
    machine.write(EXPORTS, exports(path, workers))
    if machine.check_mode:
        return
    state = service_state(NFS_SERVICE)
    if (state["ActiveState"], state["UnitFileState"]) != ("active", "enabled"):
        machine.change("start the NFS server")
        run("systemctl", "enable", "--now", NFS_SERVICE)
    run("exportfs", "-ra")


def _admit(machine: Machine, user: pwd.struct_passwd, workers: Sequence[Json]) -> None:
    path = Path(user.pw_dir, ".ssh/authorized_keys").resolve()
    lines = (read(path) or "").splitlines()
    wanted = [f'from="{one["address"]}",restrict,command="internal-sftp" {one["key"]} {COMMENT}' for one in workers]
    if [line for line in lines if line.endswith(f" {COMMENT}")] != wanted:
        others = [line for line in lines if not line.endswith(f" {COMMENT}")]
        machine.write(path, "\n".join([*others, *wanted, ""]), 0o600, user)
