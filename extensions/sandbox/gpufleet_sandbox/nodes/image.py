"""The Debian 12 image of full nodes, built once and cached."""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from .base import STAND_IN_NVIDIA_SMI, SandboxError

PACKAGES = "systemd,systemd-sysv,dbus,openssh-server,sudo,python3,iproute2,netbase,procps,apt-utils,ca-certificates"
PYTHON_VERSION = "3.11"
CUSTOMISE = Path(__file__).with_name("customise.sh")
RAY_DEFAULTS = Path(__file__).resolve().parents[4] / "roles/ray/defaults/main.yml"


def location() -> Path:
    """Where the image lives. Its name changes with everything that goes into it."""
    recipe = [PACKAGES, CUSTOMISE.read_text(), STAND_IN_NVIDIA_SMI.read_text(), *_wheels()]
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:12]
    return Path(os.environ.get("GPUFLEET_SANDBOX_CACHE") or "/var/cache/gpufleet-sandbox") / f"image-{digest}"


def ensure() -> Path:
    image = location()
    image.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (image.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            print(f"sandbox: building the node image in {image.parent}, once (about 2 minutes)", file=sys.stderr)
            _build(image)
    return image


def _wheels() -> list[str]:
    pins = yaml.safe_load(RAY_DEFAULTS.read_text())
    return [f"ray[default]=={pins['ray_version']}", f"uv=={pins['ray_uv_version']}"]


def _build(image: Path) -> None:
    draft = image.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    # Mounts made in a private namespace cannot outlive an interrupted build.
    private = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    _run(*private, "debootstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", str(draft))
    shutil.copy("/etc/hosts", draft / "etc/hosts")
    _run(*private, "chroot", str(draft), "/bin/sh", "-c", CUSTOMISE.read_text())
    shutil.copy(STAND_IN_NVIDIA_SMI, draft / "usr/bin/nvidia-smi")
    (draft / "usr/bin/nvidia-smi").chmod(0o755)
    platforms = [f"--platform=manylinux{tag}_{platform.machine()}" for tag in ("2014", "_2_17", "_2_28", "_2_34")]
    target = ["--only-binary=:all:", f"--python-version={PYTHON_VERSION}", *platforms]
    _run(sys.executable, "-m", "pip", "download", *target, f"--dest={draft}/srv/wheels", *_wheels())
    draft.rename(image)


def _run(*command: str) -> None:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        umask=0o022,
        check=False,
    )
    if done.returncode:
        raise SandboxError(f"the node image could not be built:\n{done.stdout[-2000:]}")
