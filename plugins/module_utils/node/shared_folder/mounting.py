"""A worker's side of the shared folder: a service that mounts it, and tries again until the head is there."""

from __future__ import annotations

import os
import pwd
import shutil
from pathlib import Path

from ...base.values import Json
from ..system import packages, services, stored
from ..system.machine import MANAGED, SBIN, Machine, NodeError, attempt, make_folder, polls, read, run
from ..system.mount_table import mounted
from .shared_folder import MOUNT_SECONDS, SERVICE

KEY = Path("/etc/gpufleet/shared-folder.key")
KNOWN_HOSTS = Path("/etc/gpufleet/shared-folder.known_hosts")
UNIT_FILE = Path(f"/etc/systemd/system/{SERVICE}.service")
UNIT = """\
[Unit]
Description=gpufleet.cloud shared folder
Wants=network-online.target
After=network-online.target gpufleet-mesh.service
StartLimitIntervalSec=0

[Service]
{start}
ExecStopPost=-/bin/umount --lazy --force {place}
RestartSec=2

[Install]
WantedBy=multi-user.target
"""
# By the program that shows it is there: the package on Debian, and on EL.
_PACKAGES = {"nfs": ("mount.nfs", "nfs-common", "nfs-utils"), "sshfs": ("sshfs", "sshfs", "fuse-sshfs")}


def public_key(machine: Machine, *, renew: bool) -> str:
    """A key that came with an image may be another node's too."""
    public = Path(f"{KEY}.pub")
    if (renew or not public.exists()) and machine.change(f"make {KEY}"):
        make_folder(KEY.parent)
        KEY.unlink(missing_ok=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", str(KEY))
    return (read(public) or "").strip()


def unit(protocol: str, head: Json, user: pwd.struct_passwd, place: str) -> str:
    source = f"{head['address']}:{head['place']}"
    if protocol == "nfs":
        # A file that another node has just made must not stay "not found".
        mount = f"/bin/mount --types nfs4 --options hard,lookupcache=positive,actimeo=1 {source} {place}"
        return UNIT.format(
            start=f"Type=oneshot\nRemainAfterExit=yes\nRestart=on-failure\nExecStart={mount}", place=place
        )
    options = (
        f"allow_other,default_permissions,uid={user.pw_uid},gid={user.pw_gid},dir_cache=no,auto_cache,reconnect,"
        f"IdentityFile={KEY},IdentitiesOnly=yes,UserKnownHostsFile={KNOWN_HOSTS},HostKeyAlias=head,BatchMode=yes,"
        "ServerAliveInterval=15,ConnectTimeout=10"
    )
    mount = f"/usr/bin/sshfs -f -F /dev/null -p {head['port']} -o {options} {head['user']}@{source} {place}"
    return UNIT.format(start=f"Restart=always\nExecStart={mount}", place=place)


def mount(machine: Machine, protocol: str, head: Json, user: pwd.struct_passwd, place: str, earlier: Json) -> str:
    """Gives a digest of the settings, for the record."""
    program, on_debian, on_el = _PACKAGES[protocol]
    if not shutil.which(program, path=SBIN):
        packages.install(machine, on_debian if shutil.which("apt-get") else on_el, machine.params["timeout"])
    is_ours = mounted().get(place) in ("fuse.sshfs", "nfs4") and UNIT_FILE.exists()
    if not is_ours and (place in mounted() or (os.path.isdir(place) and os.listdir(place))):
        raise NodeError(f"the shared folder would hide what is in {place}. Move that, or choose another path.")
    text = unit(protocol, head, user, place)
    applied = stored.digest(text, head["host_keys"])
    if is_ours and earlier.get("applied") == applied and services.is_active(SERVICE):
        return applied
    if machine.change(f"mount {place}"):
        attempt("systemctl", "stop", SERVICE)
        # It is root's and closed, so that nothing is written to this node's disk while the folder is away.
        os.makedirs(place, exist_ok=True)
        os.chown(place, 0, 0)
        os.chmod(place, 0o555)
        machine.write(KNOWN_HOSTS, "".join([f"# {MANAGED}\n", *(f"head {key}\n" for key in head["host_keys"])]))
        machine.install_service(SERVICE, text)
        attempt("systemctl", "start", "--no-block", SERVICE)
        if not any(place in mounted() for __ in polls(MOUNT_SECONDS, pause=0.1)):
            raise services.start_failure("The shared folder's mount", SERVICE)
    return applied


def unmount(machine: Machine) -> None:
    if UNIT_FILE.exists() and machine.change("unmount the shared folder"):
        run("systemctl", "disable", "--now", SERVICE)
    for path in (UNIT_FILE, KEY, Path(f"{KEY}.pub"), KNOWN_HOSTS):
        machine.remove(path)
