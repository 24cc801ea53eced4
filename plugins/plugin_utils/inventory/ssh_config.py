"""A cluster's nodes as `Host` entries of an OpenSSH config file, in a block that leaves the rest of the file alone."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from ...module_utils.base.files import atomic_write
from .. import compat
from .user_settings import options_in

LOGIN_FILE = "~/.ssh/gpufleet"


def users_file() -> Path:
    return Path("~/.ssh/config").expanduser()


def own_folder() -> Path:
    return Path("~/.ssh/gpufleet.d").expanduser()


def login_file() -> Path:
    """For `ssh -F`. Nothing else reads it."""
    return Path(LOGIN_FILE).expanduser()


def usual_files() -> str:
    """`-F` turns them off, and Ansible's ssh reads them."""
    return f"Include {_quoted(str(users_file()))} /etc/ssh/ssh_config\n"


def named_file(setting: object) -> Path | None:
    """None unless `cluster_ssh_config` is a path."""
    is_path = setting is not None and values.as_boolean(setting) is None
    return Path(os.path.expanduser(str(setting).strip())).absolute() if is_path else None


def check_target(setting: object) -> None:
    path = named_file(setting)
    if path and ("/" not in str(setting) or path.is_dir() or not path.parent.is_dir()):
        problem = f"cluster_ssh_config: '{printable(setting)}' is not true, false or a file in a folder that exists"
        raise invalid(problem, "Write a path with a slash, like ./ssh_config.")


def include_line() -> str:
    return f"Include {_quoted(str(own_folder() / '*.conf'))}\n"


def host_entries(hosts: Sequence[Mapping[str, Any]]) -> str:
    """From the very variables that Ansible connects with, so that both trust the same keys and take the same way."""
    lines = []
    for host in hosts:
        variables = host["variables"]
        key_file = variables.get("ansible_ssh_private_key_file") or compat.private_key_file()
        options = [
            f"HostName={variables['ansible_host']}",
            f"Port={variables['ansible_port']}",
            f"User={variables['ansible_user']}",
            *([f"IdentityFile={_quoted(os.path.abspath(key_file).replace('%', '%%'))}"] if key_file else []),
            *map("=".join, options_in(variables["ansible_ssh_common_args"])),
        ]
        lines += [f"Host {host['name']}", *(f"  {option.replace('=', ' ', 1)}" for option in options)]
    # What follows the block was meant for all hosts, not for our last one.
    return "\n".join([*lines, "Match all\n"]) if lines else ""


def with_block(current: str, label: str, body: str) -> str:
    """A new block goes first, because ssh takes the first value that it finds. An empty body removes the block."""
    begin, end = f"# BEGIN gpufleet.cloud {label}", f"# END gpufleet.cloud {label}"
    block = f"{begin}\n{body}{end}\n" if body else ""
    old = re.search(rf"(?ms)^{re.escape(begin)}\r?\n.*?^{re.escape(end)}(\r?\n|\Z)", current)
    return current[: old.start()] + block + current[old.end() :] if old else block + current


def put_block(path: Path, label: str, body: str, *, check_mode: bool) -> bool:
    """True if the file differed. One of our own that ends up empty is deleted."""
    target = path.resolve()  # It may be a link into somebody's dotfiles.
    if with_block(_read(target), label, body) == _read(target):
        return False
    if check_mode:
        return True
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _locked(target.parent):
        text = with_block(_read(target), label, body)
        if not text and path.parent == own_folder():
            target.unlink(missing_ok=True)
            return True
        with atomic_write(target, target.stat().st_mode & 0o777 if target.exists() else 0o600) as draft:
            draft.write(text.encode(errors="surrogateescape"))
    return True


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two runs for two clusters may write one file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS cannot lock a folder.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _quoted(path: str) -> str:
    return f'"{path}"' if re.search(r"[\s'#]", path) else path
