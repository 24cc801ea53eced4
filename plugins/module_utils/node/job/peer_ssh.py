"""SSH from the head to a job's nodes, for mpirun, pdsh and the like. The key lasts as long as the job."""

from __future__ import annotations

import contextlib
import fcntl
import getpass
import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...base.files import atomic_write
from ...base.values import Json
from ..network.cluster_ssh import KNOWN_HOSTS
from ..system import stored
from ..system.machine import attempt, read
from .container import Container
from .processes import MARKER_VARIABLE
from .store import Job, base_folder

CLIENTS = ("ssh", "scp", "sftp")
# The real client is the next on PATH.
_WRAPPER = """#!/bin/sh
PATH=$(printf %s ":$PATH:" | sed 's|:[^:]*/.gpufleet/jobs/[^:]*||g; s|^:||; s|:$||') exec {client} -F {config} "$@"
"""


def describe() -> Json:
    """How to log in to this node."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    with contextlib.suppress(KeyError, OSError):
        port = int(connection[3]) if len(connection) == 4 else 22
        return {"user": getpass.getuser(), "port": port, "host_keys": stored.host_keys()}
    return {}


def programs(job: Job) -> Path:
    return job.folder / "ssh/bin"


def make_key(job: Job, peers: Sequence[Json]) -> str | None:
    """On the head. Gives the public key."""
    folder = job.folder / "ssh"
    programs(job).mkdir(parents=True, exist_ok=True)
    if attempt("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", str(folder / "key")).returncode:
        shutil.rmtree(folder)
        return None
    known, entries = [], []
    for peer in peers:
        address = peer["address"]
        known += [f"{address},[{address}]:{peer['port']} {key}\n" for key in peer["host_keys"]]
        entries += [f"Host {address} {peer['name']}", f"HostName {address}", f"User {peer['user']}"]
        entries += [f"Port {peer['port']}", f'IdentityFile "{folder}/key"', "IdentityFile ~/.ssh/id_rsa"]
        entries += ["IdentityFile ~/.ssh/id_ed25519"]
        entries += [f'GlobalKnownHostsFile "{folder}/known_hosts" {KNOWN_HOSTS} /etc/ssh/ssh_known_hosts']
    (folder / "known_hosts").write_text("".join(known))
    # The first value of each setting holds, so the user's own come first.
    lines = ["Include ~/.ssh/config", *entries, "Host *", "Include /etc/ssh/ssh_config", ""]
    (folder / "config").write_text("\n".join(lines))
    for client in CLIENTS:
        (programs(job) / client).write_text(_WRAPPER.format(client=client, config=shlex.quote(str(folder / "config"))))
        (programs(job) / client).chmod(0o700)
    return (folder / "key.pub").read_text().strip()


def admit(job: Job, key: str, container: Container | None) -> None:
    """What the head starts here belongs to the job: it runs in its container, and stops with it."""
    shell = shlex.join(container.command("bash")) if container else '"$SHELL"'
    entry = job.folder / "enter.sh"
    entry.write_text(
        f"! flock --nonblock --shared {shlex.quote(str(job.lock))} true || exit 255\n"
        f"export {MARKER_VARIABLE}={shlex.quote(job.marker)}\n"
        f'exec {shell} -c "${{SSH_ORIGINAL_COMMAND:-exec bash -l}}"\n'
    )
    _set_line(job, f'command="sh {shlex.quote(str(entry))}" {key} {_comment(job)}')


def withdraw(job: Job) -> None:
    if (job.folder / "enter.sh").exists():
        with contextlib.suppress(OSError):
            _set_line(job, None)
    shutil.rmtree(job.folder / "ssh", ignore_errors=True)


def _comment(job: Job) -> str:
    return f"gpufleet-job:{job.marker}"


def _set_line(job: Job, line: str | None) -> None:
    path = (Path.home() / ".ssh/authorized_keys").resolve()
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with (base_folder() / "keys.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lines = (read(path) or "").splitlines()
        wanted = [one for one in lines if not one.endswith(f" {_comment(job)}")] + ([line] if line else [])
        if wanted != lines:
            with atomic_write(path, durable=True) as draft:
                draft.write("".join(f"{one}\n" for one in wanted).encode(errors="surrogateescape"))
