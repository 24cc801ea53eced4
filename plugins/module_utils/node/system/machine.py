"""The node that a module runs on: its commands, files and services. Code in this folder must run on Python 3.9."""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from ...base.errors import FleetError
from ...base.files import atomic_write
from .packing import unpack

RECORD = Path("/etc/gpufleet/node.json")
RECORD_FORMAT = 1
NAME_OPTION = {"name": {"type": "str", "required": True}}
MANAGED = "Managed by gpufleet.cloud: changes here are overwritten."
SBIN = "/usr/local/sbin:/usr/sbin:/sbin:/usr/bin"
TIMED_OUT, NOT_INSTALLED = 124, 127  # Exit statuses, as a shell gives them.


class NodeError(Exception):
    """A message for the user."""


class Machine:
    def __init__(self, params: Mapping[str, Any], check_mode: bool) -> None:
        self.params = params
        self.check_mode = check_mode
        self.changes: list[str] = []
        self.warnings: list[str] = []

    def change(self, what: str) -> bool:
        """Note a change, and say whether to make it."""
        self.changes.append(what)
        return not self.check_mode

    def write(self, path: Path, text: str, mode: int = 0o644, owner: pwd.struct_passwd | None = None) -> bool:
        """Replace a file in one step. True if it differed."""
        if read(path) == text and path.stat().st_mode & 0o777 == mode:
            return False
        if self.change(f"write {path}"):
            make_folder(path.parent, owner)
            with atomic_write(path, mode) as draft:
                draft.write(text.encode())
                if owner:
                    os.fchown(draft.fileno(), owner.pw_uid, owner.pw_gid)
        return True

    def remove(self, path: Path) -> None:
        if path.exists() and self.change(f"remove {path}"):
            path.unlink()

    def install_service(self, name: str, unit: str) -> None:
        self.write(Path(f"/etc/systemd/system/{name}.service"), f"# {MANAGED}\n{unit}")
        state = service_state(name)
        is_current = state["UnitFileState"] == "enabled" and state["NeedDaemonReload"] == "no"
        if not is_current and self.change(f"enable {name}"):
            run("systemctl", "enable", name)


def read(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except FileNotFoundError:
        return None


def file_in_memory() -> IO[bytes]:
    """For secrets: it has no name, and is on no disk. conda's builds of Python lack `os.memfd_create`."""
    return tempfile.TemporaryFile(dir="/dev/shm")


def make_folder(path: Path, owner: pwd.struct_passwd | None = None) -> None:
    if not path.exists():
        path.mkdir(parents=True, exist_ok=True)
        if owner:
            os.chown(path, owner.pw_uid, owner.pw_gid)


def read_record() -> dict[str, Any]:
    """What the node role settled on this node; empty before its first run."""
    record: dict[str, Any] = json.loads(read(RECORD) or "{}")
    if record.get("format", RECORD_FORMAT) > RECORD_FORMAT:
        raise NodeError(f"a newer gpufleet.cloud wrote {RECORD}. Upgrade the collection.")
    return record


def attempt(*command: str, timeout: float = 120, **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a command, with its errors in `stdout`. A missing program and a timeout become exit statuses."""
    # A login user's PATH may lack the sbin folders.
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    options["env"] = {**os.environ, "PATH": path, "LC_ALL": "C.UTF-8", **options.get("env", {})}
    options.setdefault("input", "")
    options.setdefault("stderr", subprocess.STDOUT)
    try:
        return subprocess.run(
            command, stdout=subprocess.PIPE, text=True, errors="replace", timeout=timeout, check=False, **options
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, NOT_INSTALLED, f"{command[0]} is not installed")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, TIMED_OUT, f"no answer within {timeout:g}s")


def run(*command: str, **options: Any) -> str:
    done = attempt(*command, **options)
    if done.returncode:
        raise NodeError(f"'{' '.join(command)}' failed: {done.stdout.strip()[-1500:]}")
    return done.stdout


def service_state(name: str) -> dict[str, str]:
    wanted = "ActiveState,MainPID,NRestarts,NeedDaemonReload,UnitFileState"
    lines = run("systemctl", "show", name, f"--property={wanted}").splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line)


def pause_after(waited: float, longest: float) -> float:
    """So that a short wait ends soon after its cause, and a long one costs little."""
    return min(longest, max(0.005, waited / 10))


def polls(seconds: float, pause: float = 0.3, *, is_eager: bool = False) -> Iterator[None]:
    began = time.monotonic()
    yield
    while (waited := time.monotonic() - began) < seconds:
        time.sleep(pause_after(waited, pause) if is_eager else pause)
        yield


def login_user(name: str | None) -> pwd.struct_passwd:
    name = name or os.environ.get("SUDO_USER")
    with contextlib.suppress(KeyError):
        return pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid())
    raise NodeError(f"there is no user {name}.")


def perform(work: Callable[[Machine], dict[str, Any]], params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Every node-side module takes the node's `name`, so that each error says where it happened."""
    members = {"members": unpack(params["members"])} if params.get("members") else {}
    machine = Machine({**params, **members}, check_mode)
    os.umask(0o022)
    try:
        result = work(machine)
    except (NodeError, FleetError, OSError) as error:
        result = {"failed": True, "msg": f"{params['name']}: {error}"}
    return {"changed": bool(machine.changes), "changes": machine.changes, "notes": machine.warnings, **result}


def run_module(spec: dict[str, dict[str, Any]], work: Callable[[Machine], dict[str, Any]]) -> None:
    # Not at the top: this file also runs on nodes that were sent no part of Ansible.
    from ansible.module_utils.basic import AnsibleModule

    module = AnsibleModule({**NAME_OPTION, **spec}, supports_check_mode=True)
    result = perform(work, module.params, module.check_mode)
    (module.fail_json if result.pop("failed", False) else module.exit_json)(**result)
