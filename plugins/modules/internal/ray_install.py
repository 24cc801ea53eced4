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
  private_ip:
    description: As the cloud reports it.
    type: str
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
import pwd
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from ...module_utils.node.network import cluster_address
from ...module_utils.node.ray import FOLDER, SERVICE, VENV
from ...module_utils.node.system import gpus, packages
from ...module_utils.node.system.machine import (
    Machine,
    NodeError,
    attempt,
    login_user,
    make_folder,
    read,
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
    "private_ip": {"type": "str"},
    "user": {"type": "str"},
    "timeout": {"type": "int"},
}
STAMP = FOLDER / "installed.json"
UV = FOLDER.with_name("uv") / "bin/uv"
DOWNLOAD_TIMEOUT = 1800


def as_user(user: pwd.struct_passwd) -> dict[str, Any]:
    """Root must not run what Ray's user can rewrite."""
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def unpack(archive: str, folder: Path) -> Path:
    folder.chmod(0o755)
    with tarfile.open(archive) as wheels:
        for member in wheels:
            if content := wheels.extractfile(member):
                with (folder / Path(member.name).name).open("wb") as wheel:
                    shutil.copyfileobj(content, wheel)
    return folder


def install_uv(machine: Machine, wheelhouse: Path | None) -> None:
    version = machine.params["uv_version"]
    if attempt(str(UV), "--version").stdout.split()[:2] == ["uv", version]:
        return
    if wheelhouse is None:
        if attempt(sys.executable, "-m", "pip", "--version").returncode:
            packages.install(machine, "python3-pip", machine.params["timeout"])
        target = f"--target={UV.parents[1]}"
        run(sys.executable, "-m", "pip", "install", "--upgrade", target, f"uv=={version}", timeout=DOWNLOAD_TIMEOUT)
        return
    wheel = next(wheelhouse.glob(f"uv-{version}-*{os.uname().machine}*.whl"), None)
    if wheel is None:
        raise NodeError(f"the wheelhouse {machine.params['wheelhouse']} has no wheel of uv {version} for this node.")
    make_folder(UV.parent)
    with zipfile.ZipFile(wheel) as files:
        UV.write_bytes(files.read(f"uv-{version}.data/scripts/uv"))
    UV.chmod(0o755)


def install(machine: Machine, user: pwd.struct_passwd, wheelhouse: Path | None, is_new_base: bool) -> None:
    params = machine.params
    make_folder(FOLDER, user)
    install_uv(machine, wheelhouse)

    def uv(*arguments: str) -> None:
        environment = {"HOME": user.pw_dir, "UV_PYTHON_INSTALL_DIR": str(FOLDER / "python"), "UV_NO_CACHE": "1"}
        run(str(UV), *arguments, cwd=FOLDER, env=environment, timeout=DOWNLOAD_TIMEOUT, **as_user(user))

    if is_new_base:
        attempt("systemctl", "stop", SERVICE)
        STAMP.unlink(missing_ok=True)
        uv("venv", "--clear", f"--python={params['python_version']}", str(VENV))
    source = ["--no-index", f"--find-links={wheelhouse}"] if wheelhouse else []
    uv("pip", "install", f"--python={VENV}", *source, "--", f"ray[default]=={params['version']}", *params["packages"])


def work(machine: Machine) -> dict[str, Any]:
    params, user = machine.params, login_user(machine.params["user"])
    base = {"ray": params["version"], "python": params["python_version"]}
    wanted = {**base, "packages": params["packages"]}
    installed = json.loads(read(STAMP) or "{}") if (VENV / "bin/ray").exists() else {}
    if installed != wanted and machine.change(f"install Ray {params['version']}"):
        if params["wheelhouse"] and not (params["wheelhouse_on_node"] or params["archive"]):
            return {"needs_wheels": True}
        with tempfile.TemporaryDirectory() as scratch:
            wheelhouse = Path(params["wheelhouse"]) if params["wheelhouse"] else None
            if params["archive"]:
                wheelhouse = unpack(params["archive"], Path(scratch))
            install(machine, user, wheelhouse, is_new_base=not base.items() <= installed.items())
        machine.write(STAMP, json.dumps(wanted))

    address = cluster_address.current(params["private_ip"])
    python = attempt(str(VENV / "bin/python"), "--version", **as_user(user))
    return {
        "address": address.ip,
        "interface": address.interface,
        "gpu_count": gpus.count()[0],
        # In check mode there may be nothing to ask yet.
        "versions": None if python.returncode else f"Ray {params['version']} on {python.stdout.strip()}",
    }


if __name__ == "__main__":
    run_module(OPTIONS, work)
