"""Installing distribution packages on a node whose first boot may still hold the lock."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from .machine import Machine, NodeError, attempt, polls, read

# Long enough never to interrupt a working dpkg, which would leave it broken.
INSTALL_TIMEOUT = 3600
_LOCKED = re.compile(r"Could not get lock|Unable to (acquire|lock)|is another process using it|Waiting for process")
_DNF_INSTALL = ("dnf", "install", "--assumeyes", "--setopt=exit_on_lock=True")
_UNKNOWN_TO_DNF = re.compile(r"Unable to find a match|nothing provides")
_EXTRA_REPOSITORY = re.compile(r"(?m)^(ol\d+_(?:developer_EPEL|codeready_builder)|epel|crb|powertools)\s")


def install(machine: Machine, package: str, lock_timeout: float) -> None:
    """`package` may be several names with spaces between. A login user goes through sudo."""
    if not machine.change(f"install {package}"):
        return
    if shutil.which("apt-get"):
        # A mirror that fails to update matters only if the install then fails too.
        _run_when_unlocked(("apt-get", "update"), lock_timeout)
        command: tuple[str, ...] = ("apt-get", "install", "--yes", "--no-install-recommends", *package.split())
    elif shutil.which("dnf"):
        command = (*_DNF_INSTALL, *package.split())
    else:
        raise NodeError(f"{package} is missing, and there is neither apt-get nor dnf to install it.")
    failure = _run_when_unlocked(command, lock_timeout)
    if failure and command[0] == "dnf" and _UNKNOWN_TO_DNF.search(failure):
        failure = _run_when_unlocked((*command, *_extra_repositories(lock_timeout)), lock_timeout)
    if failure:
        raise NodeError(f"could not install {package}: {failure}")


def _extra_repositories(lock_timeout: float) -> list[str]:
    """Options that enable EPEL for one command, and CodeReady Builder for what its packages need."""
    system = dict(re.findall(r'(?m)^(\w+)="?(\w+)', read(Path("/etc/os-release")) or ""))
    release = f"oracle-epel-release-el{system.get('VERSION_ID')}" if system.get("ID") == "ol" else "epel-release"
    # If this fails, so does the install, with the more telling error.
    _run_when_unlocked((*_DNF_INSTALL, release), lock_timeout)
    known = attempt("dnf", "--quiet", "repolist", "--all").stdout
    return [f"--enablerepo={name}" for name in _EXTRA_REPOSITORY.findall(known)]


def _run_when_unlocked(command: tuple[str, ...], lock_timeout: float) -> str | None:
    """The end of the output if the command failed."""
    # needrestart would otherwise restart the services of a node that is at work.
    environment = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
    if os.geteuid():
        # Under a shell of the user's own, whose environment tells a job that is being stopped to leave this alone.
        settings = (f"{name}={value}" for name, value in environment.items())
        command = ("sh", "-c", 'sudo -n env "$@"; exit', "sh", *settings, *command)
    for __ in polls(lock_timeout, pause=2):
        done = attempt(*command, timeout=INSTALL_TIMEOUT, env=environment)
        if not done.returncode:
            return None
        if not _LOCKED.search(done.stdout) and "already locked" not in done.stdout:
            return done.stdout.strip()[-1000:]
    raise NodeError(f"another process has held the package lock for {lock_timeout:g}s. Let it end, then run again.")
