"""SSH from the head to the cluster's nodes, with a key that stays on the head and host keys known beforehand."""

from __future__ import annotations

import pwd
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..system import stored
from ..system.machine import MANAGED, Machine, attempt, make_folder, read, run

KEY = ".ssh/gpufleet_cluster"
COMMENT = "gpufleet-cluster"
CONFIG = Path("/etc/ssh/ssh_config.d/gpufleet.conf")
KNOWN_HOSTS = Path("/etc/gpufleet/ssh_known_hosts")


def describe(user: pwd.struct_passwd) -> dict[str, Any]:
    """How the head logs in to this node."""
    port = re.search(r"(?m)^port (\d+)$", attempt("sshd", "-T").stdout)
    return {"user": user.pw_name, "port": int(port[1]) if port else 22, "host_keys": stored.host_keys()}


def public_key(machine: Machine, user: pwd.struct_passwd, *, renew: bool) -> str:
    private, public = Path(user.pw_dir, KEY), Path(user.pw_dir, f"{KEY}.pub")
    if private.exists() and not renew and (known := read(public)):
        return known.strip()
    _make_ssh_folder(machine, user)
    with tempfile.TemporaryDirectory() as scratch:
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", COMMENT, "-f", f"{scratch}/key")
        machine.write(private, Path(scratch, "key").read_text(), 0o600, user)
        made = Path(scratch, "key.pub").read_text()
    machine.write(public, made, owner=user)
    return made.strip()


def authorise(machine: Machine, user: pwd.struct_passwd, key: str) -> None:
    """The key of an earlier head goes; every other key stays."""
    path = Path(user.pw_dir, ".ssh/authorized_keys").resolve()
    lines = (read(path) or "").splitlines()
    if [line for line in lines if line.endswith(f" {COMMENT}")] != [key]:
        _make_ssh_folder(machine, user)
        others = [line for line in lines if not line.endswith(f" {COMMENT}")]
        machine.write(path, "\n".join([*others, key, ""]), 0o600, user)


def introduce(machine: Machine, members: Sequence[Mapping[str, Any]], names: Mapping[str, str]) -> None:
    entries, known = [], []
    for member in members:
        name, login = names[member["name"]], member["login"]
        options = {
            "HostName": member["address"],
            "Port": login["port"],
            "User": login["user"],
            "IdentityFile": f"~/{KEY}",
            "HostKeyAlias": name.lower(),
            "GlobalKnownHostsFile": KNOWN_HOSTS,
            "UserKnownHostsFile": "/dev/null",
            "StrictHostKeyChecking": "yes",
        }
        entries += [f"Host {name} {member['address']}", *(f"  {key} {value}" for key, value in options.items())]
        known += [f"{name.lower()} {key}" for key in login["host_keys"]]
    machine.write(KNOWN_HOSTS, "\n".join([f"# {MANAGED}", *known, ""]))
    machine.write(CONFIG, "\n".join([f"# {MANAGED}", *entries, ""]))


def _make_ssh_folder(machine: Machine, user: pwd.struct_passwd) -> None:
    folder = Path(user.pw_dir, ".ssh")
    if not folder.exists() and machine.change(f"make {folder}"):
        make_folder(folder, user)
        folder.chmod(0o700)
