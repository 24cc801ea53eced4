"""The environment of the sandboxed command: throw-away credentials, and none of the caller's."""

from __future__ import annotations

import os
import site
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from .clouds.base import Emulator
from .janitor import MARKER_VARIABLE
from .nodes.base import ASYNC_FOLDER, JUMP_USER, Nodes
from .nodes.endpoints import PROGRAMS

CREDENTIAL_PREFIXES = (
    "GPUFLEET_",
    "HYPERBOLIC_",
    "FLUIDSTACK_",
    "ATLAS_",
    "CUDO",
    "GOOGLE_",
    "GCP_",
    "GCE_",
    "GCLOUD_",
    "CLOUDSDK_",
    "OCI_",
    "AWS_",
    "BOTO_CONFIG",
    "LAMBDA_API_KEY",
    "RCLONE_",
    "GIT_TOKEN",
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",  # Its notes would bring the user's real profiles into use.
)
# What the new home keeps of the real one, so that the user's playbooks still find their parts.
SHARED_WITH_REAL_HOME = (".ansible.cfg", ".ansible/collections", ".ansible/roles", ".ansible/plugins")


def build(folder: Path, emulators: Iterable[Emulator], dead_end: str) -> dict[str, str]:
    """`dead_end` is the address of a server that proxies nothing."""
    home = _make_home(folder)
    _refuse_schedules(folder / PROGRAMS)
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(CREDENTIAL_PREFIXES) and not name.lower().endswith("_proxy")
    }
    for emulator in emulators:
        variables |= emulator.variables(home)
    # Even a playbook that names a real endpoint and key in its options gets nowhere.
    proxies = {"http_proxy": dead_end, "https_proxy": dead_end, "no_proxy": "127.0.0.1,localhost,.localhost"}
    variables |= proxies | {name.upper(): value for name, value in proxies.items()}
    variables |= {
        MARKER_VARIABLE: str(folder),
        "HOME": str(home),
        # The last entry finds the Ansible that was installed beside the sandbox's Python.
        "PATH": f"{folder / PROGRAMS}:{os.environ.get('PATH', os.defpath)}:{Path(sys.executable).parent}",
        "PYTHONUSERBASE": site.getuserbase(),
        "ANSIBLE_PRIVATE_KEY_FILE": str(home / ".ssh/id_ed25519"),
        # With a $HOME that is not the account's, Ansible looks for an async job where it did not put it.
        "ANSIBLE_ASYNC_DIR": str(folder / ASYNC_FOLDER),
        "NO_GCE_CHECK": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return variables


def connect_nodes(nodes: Nodes, variables: dict[str, str]) -> None:
    jump_host = nodes.open_jump_host(Path(f"{variables['ANSIBLE_PRIVATE_KEY_FILE']}.pub").read_text().strip())
    nodes.proxies = {name: value for name, value in variables.items() if name.lower().endswith("_proxy")}
    # Google's libraries ask their metadata server past any proxy.
    nodes.proxies["GCE_METADATA_HOST"] = variables["http_proxy"].removeprefix("http://")
    nodes.proxies["AWS_EC2_METADATA_DISABLED"] = "true"
    variables["GPUFLEET_SANDBOX_NODES"] = nodes.kind
    variables["GPUFLEET_SANDBOX_JUMP_HOST"] = f"{JUMP_USER}@{jump_host.ssh_host}:{jump_host.ssh_port}"
    if nodes.kind == "light":
        # Ansible would skip the refusing sudo for a login called root, and let a role change the user's computer.
        variables["ANSIBLE_BECOME_ALLOW_SAME_USER"] = "true"


def start_agent(folder: Path, variables: dict[str, str]) -> subprocess.Popen[bytes]:
    """Offer the key to a plain `ssh`, which looks in the account's real home, not in $HOME."""
    variables["SSH_AUTH_SOCK"] = str(folder / "agent")
    command = ["ssh-agent", "-D", "-a", variables["SSH_AUTH_SOCK"]]
    agent = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, start_new_session=True)
    assert agent.stdout
    agent.stdout.readline()
    subprocess.run(["ssh-add", "-q", variables["ANSIBLE_PRIVATE_KEY_FILE"]], env=variables, check=True)
    return agent


def _refuse_schedules(programs: Path) -> None:
    """One would go into the user's real crontab, and outlive the sandbox."""
    programs.mkdir(exist_ok=True)
    for name in ("crontab", "systemctl"):
        (programs / name).write_text("#!/bin/sh\necho 'the sandbox leaves your own computer alone' >&2\nexit 1\n")
        (programs / name).chmod(0o755)


def _make_home(folder: Path) -> Path:
    home = folder / "home"
    (home / ".ssh").mkdir(parents=True, mode=0o700)
    (home / ".ansible").mkdir()
    for name in SHARED_WITH_REAL_HOME:
        if os.path.exists(Path.home() / name):
            (home / name).symlink_to(Path.home() / name)
    key = home / ".ssh/id_ed25519"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "sandbox", "-f", key], check=True)
    return home
