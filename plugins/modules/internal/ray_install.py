#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: ray_install
short_description: Internal to the ray role
description:
  - Installs pinned Ray and Python with uv, in a folder that belongs to Ray's user.
  - Not part of the public interface.
author: The gpufleet.cloud maintainers (@gpufleet)
options:
  name:
    description: The node's name in the inventory.
    type: str
    required: true
  version:
    description: Of Ray.
    type: str
  python_version:
    description: Of Python.
    type: str
  uv_version:
    description: Of uv.
    type: str
  packages:
    description: More packages for Ray's environment.
    type: list
    elements: str
  wheelhouse:
    description: A folder of wheels to use instead of an index.
    type: str
  wheelhouse_on_node:
    description: Whether that folder is on the node.
    type: bool
  archive:
    description: The wheelhouse as the action plugin sent it.
    type: str
  is_auto:
    description: Whether that version is our choice, not the user's.
    type: bool
  user:
    description: The user that Ray runs as.
    type: str
  timeout:
    description: Seconds to wait.
    type: int
"""

EXAMPLES = r"""
- name: Use the role
  ansible.builtin.import_role:
    name: gpufleet.cloud.ray
"""

import json
import os
import platform
import pwd
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...module_utils.node import ray
from ...module_utils.node.ray import FETCHED_PYTHON, FOLDER, SERVICE, STAMP, VENV, as_user
from ...module_utils.node.system import packages
from ...module_utils.node.system.machine import (
    Machine,
    NodeError,
    attempt,
    login_user,
    make_folder,
    run,
    run_module,
)

OPTIONS: dict[str, dict[str, Any]] = {
    "version": {"type": "str"},
    "python_version": {"type": "str"},
    "uv_version": {"type": "str"},
    "packages": {"type": "list", "elements": "str"},
    "wheelhouse": {"type": "str"},
    "wheelhouse_on_node": {"type": "bool"},
    "archive": {"type": "str"},
    "is_auto": {"type": "bool"},
    "user": {"type": "str"},
    "timeout": {"type": "int"},
}
UV = FOLDER.with_name("uv") / "bin/uv"
DOWNLOAD_TIMEOUT = 1800
QUICK_PIP = {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def pip_package() -> str:
    """On EL, each Python besides the system's has its own."""
    is_the_systems = os.path.realpath(sys.executable) == os.path.realpath("/usr/bin/python3")
    return "python3-pip" if is_the_systems or shutil.which("apt-get") else f"python3.{sys.version_info[1]}-pip"


def unpack(archive: str, folder: Path) -> Path:
    folder.chmod(0o755)
    with tarfile.open(archive) as wheels:
        for member in wheels:
            if content := wheels.extractfile(member):
                with (folder / Path(member.name).name).open("wb") as wheel:
                    shutil.copyfileobj(content, wheel)
    return folder


def with_borrowed_pip(command: Sequence[str]) -> bool:
    """Unpacks Debian's pip for this one command. Installing it takes twice as long, and needs the package lock."""
    with tempfile.TemporaryDirectory() as folder:
        unpacking = "apt-get download python3-pip && dpkg-deb --extract python3-pip_*.deb ."
        if attempt("sh", "-c", unpacking, cwd=folder).returncode:
            return False
        environment = {**QUICK_PIP, "PYTHONPATH": f"{folder}/usr/lib/python3/dist-packages"}
        return not attempt(*command, env=environment, timeout=DOWNLOAD_TIMEOUT).returncode


def install_uv(machine: Machine, wheelhouse: Path | None) -> None:
    version = machine.params["uv_version"]
    if attempt(str(UV), "--version").stdout.split()[:2] == ["uv", version]:
        return
    if wheelhouse is None:
        fetch = (sys.executable, "-m", "pip", "install", "--upgrade", f"--target={UV.parents[1]}", f"uv=={version}")
        if attempt(sys.executable, "-c", "import pip").returncode:
            if with_borrowed_pip(fetch):
                return
            packages.install(machine, pip_package(), machine.params["timeout"])
        run(*fetch, env=QUICK_PIP, timeout=DOWNLOAD_TIMEOUT)
        return
    wheel = next(wheelhouse.glob(f"uv-{version}-*{os.uname().machine}*.whl"), None)
    if wheel is None:
        raise NodeError(f"the wheelhouse {machine.params['wheelhouse']} has no wheel of uv {version} for this node.")
    make_folder(UV.parent)
    with zipfile.ZipFile(wheel) as files:
        UV.write_bytes(files.read(f"uv-{version}.data/scripts/uv"))
    UV.chmod(0o755)


def uv(user: pwd.struct_passwd, *arguments: str) -> None:
    environment = {"HOME": user.pw_dir, "UV_PYTHON_INSTALL_DIR": str(FOLDER / "python"), "UV_NO_CACHE": "1"}
    run(str(UV), *arguments, cwd=FOLDER, env=environment, timeout=DOWNLOAD_TIMEOUT, **as_user(user))


def install(machine: Machine, user: pwd.struct_passwd, wheelhouse: Path | None, python: str | None) -> None:
    """Into a new environment with that Python, or else into the one that is there."""
    params = machine.params
    if python:
        attempt("systemctl", "stop", SERVICE)
        STAMP.unlink(missing_ok=True)
        uv(user, "venv", "--clear", f"--python={python}", str(VENV))
    source = ["--no-index", f"--find-links={wheelhouse}"] if wheelhouse else []
    # Ray copies this environment and runs its pip, for a task that lists packages.
    pip = ["pip"] if not wheelhouse or any(wheelhouse.glob("pip-*.whl")) else []
    wanted = (f"ray[default]=={params['version']}", *pip, *params["packages"])
    uv(user, "pip", "install", f"--python={VENV}", *source, "--", *wanted)
    if not pip and attempt(str(VENV / "bin/python"), "-m", "ensurepip", **as_user(user)).returncode:
        machine.warnings.append("The wheelhouse has no pip, so Ray's jobs cannot list packages in a runtime_env.")


def install_anew(machine: Machine, user: pwd.struct_passwd, wheelhouse: Path | None) -> None:
    """An older Ray, one of the packages or a wheelhouse may have nothing for the node's own Python."""
    python = machine.params["python_version"]
    try:
        install(machine, user, wheelhouse, python)
    except NodeError as error:
        if not (machine.params["is_auto"] and python == platform.python_version()):
            raise
        try:
            install(machine, user, wheelhouse, FETCHED_PYTHON)
        except NodeError:
            raise error from None
        machine.warnings.append(f"Ray runs on Python {FETCHED_PYTHON}, since it could not be installed for {python}.")


def work(machine: Machine) -> dict[str, Any]:
    params, user = machine.params, login_user(machine.params["user"])
    found = ray.installed(user)
    keeps_base = ray.has_base(found, params["version"], params["python_version"], is_auto=params["is_auto"])
    if machine.change(f"install Ray {params['version']}"):
        with tempfile.TemporaryDirectory() as scratch:
            wheelhouse = Path(params["wheelhouse"]) if params["wheelhouse"] else None
            if params["archive"]:
                wheelhouse = unpack(params["archive"], Path(scratch))
            make_folder(FOLDER, user)
            install_uv(machine, wheelhouse)
            if keeps_base:
                install(machine, user, wheelhouse, None)
            else:
                install_anew(machine, user, wheelhouse)
        python = found["python"] if keeps_base else ray.AUTO if params["is_auto"] else params["python_version"]
        stamp = {"ray": params["version"], "python": python, "packages": params["packages"], "pip": True}
        machine.write(STAMP, json.dumps(stamp))
    return {"installed": ray.installed(user)}


if __name__ == "__main__":
    run_module(OPTIONS, work)
