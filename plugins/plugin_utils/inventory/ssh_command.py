"""How Ansible reaches a host, as a command line that a module on the controller can run itself."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from ..compat import CoreAction

# An image's python3 can be older than another that it has.
_ANY_PYTHON = '"$(for v in 3.14 3.13 3.12 3.11 3.10 3.9 3; do command -v python$v && break; done)"'


def ssh_command(action: CoreAction) -> list[str]:
    """For the task's own host, which is one that we rented, and so takes a key."""
    return command_line(action.connection_option)


def command_line(option: Callable[[str], Any]) -> list[str]:
    """`option` gives those of Ansible's ssh connection."""
    # ssh takes the first value of each. A shared connection could be a dead one, or outlive the command.
    fixed = {"ControlPath": "none", "BatchMode": "yes", "ConnectTimeout": option("timeout") or 10}
    key_file = option("private_key_file")
    flags = {"-p": option("port"), "-l": option("remote_user"), "-i": key_file and os.path.expanduser(key_file)}
    return [
        str(option("ssh_executable") or "ssh"),
        *(word for name, value in fixed.items() for word in ("-o", f"{name}={value}")),
        *shlex.split(option("ssh_args") or ""),
        *(word for flag, value in flags.items() if value for word in (flag, str(value))),
        *(word for name in ("ssh_common_args", "ssh_extra_args") for word in shlex.split(option(name) or "")),
        "--",
        str(option("host")),
    ]


def login(host: Mapping[str, Any], command: list[str], become_user: str | None = None) -> dict[str, Any]:
    """For `remote.call`. `host` holds the host's variables."""
    sudo = f"sudo -n -H -u {shlex.quote(become_user)} " if become_user else ""
    return {"command": command, "folder": os.getcwd(), "python": sudo + python_of(host)}


def python_of(host: Mapping[str, Any]) -> str:
    """As a piece of a shell command."""
    chosen = str(host.get("ansible_python_interpreter") or "auto")
    discovered = host.get("ansible_facts", {}).get("discovered_interpreter_python", _ANY_PYTHON)
    return str(discovered) if chosen.startswith("auto") else chosen
