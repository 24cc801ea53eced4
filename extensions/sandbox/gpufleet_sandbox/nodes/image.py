"""The Debian 12 image of full nodes and their optional PyTorch, each built once and cached."""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

from .base import SandboxError

PACKAGES = (
    "systemd,systemd-sysv,dbus,openssh-server,sudo,python3,iproute2,netbase,procps,apt-utils,ca-certificates,"
    "e2fsprogs,mount"
)
PYTHON_VERSION = "3.11"
CUSTOMISE = Path(__file__).with_name("customise.sh")
RAY_DEFAULTS = Path(__file__).resolve().parents[4] / "roles/ray/defaults/main.yml"
TORCH_VERSION = "2.13.0"
TORCHRUN = "#!/srv/torch/bin/python\nfrom torch.distributed.run import main\n\nmain()\n"


def location() -> Path:
    """Where the image lives. Its name changes with everything that goes into it."""
    recipe = [PACKAGES, CUSTOMISE.read_text(), *_wheels()]
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:12]
    return _cache() / f"image-{digest}"


def torch_location() -> Path:
    """A virtual environment that nodes see at /srv/torch, if it has been built."""
    return _cache() / f"torch-{TORCH_VERSION}-python{PYTHON_VERSION}"


def ensure() -> Path:
    return _cached(location(), _build, "building the node image", "about 2 minutes")


def ensure_torch() -> Path:
    return _cached(torch_location(), _build_torch, "installing PyTorch for the nodes", "about a minute")


def _cache() -> Path:
    return Path(os.environ.get("GPUFLEET_SANDBOX_CACHE") or "/var/cache/gpufleet-sandbox")


def _cached(folder: Path, build: Callable[[Path], None], doing: str, duration: str) -> Path:
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"sandbox: {doing} in {folder.parent}, once ({duration})", file=sys.stderr)
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            build(draft)
            draft.rename(folder)
    return folder


def _wheels() -> list[str]:
    pins = yaml.safe_load(RAY_DEFAULTS.read_text())
    return [f"ray[default]=={pins['ray_version']}", f"uv=={pins['ray_uv_version']}"]


def _build(draft: Path) -> None:
    # Mounts made in a private namespace cannot outlive an interrupted build.
    private = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    _run(*private, "debootstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", str(draft))
    shutil.copy("/etc/hosts", draft / "etc/hosts")
    _run(*private, "chroot", str(draft), "/bin/sh", "-c", CUSTOMISE.read_text())
    _pip("download", f"--dest={draft}/srv/wheels", *_wheels())


def _build_torch(draft: Path) -> None:
    _pip("install", f"--target={draft}/lib/python{PYTHON_VERSION}/site-packages", f"torch=={TORCH_VERSION}", "numpy")
    (draft / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    (draft / "bin").mkdir()
    for name in ("python", "python3"):
        (draft / "bin" / name).symlink_to("/usr/bin/python3")
    (draft / "bin/torchrun").write_text(TORCHRUN)
    _run("chmod", "a+rx", *(str(draft / name) for name in (".", "pyvenv.cfg", "bin", "bin/torchrun")))


def _pip(*arguments: str) -> None:
    """Run the host's pip for the nodes' Python."""
    tags = ("manylinux2014", "manylinux_2_17", "manylinux_2_28", "manylinux_2_34", "linux")
    platforms = [f"--platform={tag}_{platform.machine()}" for tag in tags]
    _run(
        sys.executable, "-m", "pip", *arguments, "--only-binary=:all:", f"--python-version={PYTHON_VERSION}", *platforms
    )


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
