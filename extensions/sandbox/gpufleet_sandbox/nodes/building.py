"""Building things for full nodes once, and keeping them."""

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

from .base import SandboxError


def folder(name: str, *recipe: object) -> Path:
    """Its name changes with everything that goes into it."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    return Path(os.environ.get("GPUFLEET_SANDBOX_CACHE") or "/var/cache/gpufleet-sandbox", f"{name}-{digest}")


def once(target: Path, build: Callable[[Path], None], doing: str | None = None) -> Path:
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with target.with_name(f"{target.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            if doing:
                print(f"sandbox: {doing} in {target.parent}, once (a few minutes)", file=sys.stderr)
            draft = target.with_name(f"{target.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            build(draft)
            draft.rename(target)
    return target


def pip(python_version: str, *arguments: str) -> None:
    """Run the host's pip for a node's Python."""
    tags = ("manylinux2014", "manylinux_2_17", "manylinux_2_28", "manylinux_2_34", "linux")
    options = [f"--python-version={python_version}", *(f"--platform={tag}_{platform.machine()}" for tag in tags)]
    run(sys.executable, "-m", "pip", *arguments, "--only-binary=:all:", *options)


def has_micromamba() -> bool:
    return bool(shutil.which("micromamba"))


def conda_environment(prefix: Path, *arguments: str) -> None:
    options = ("--yes", "--always-copy", "--override-channels", "--channel=conda-forge", f"--prefix={prefix}")
    run("micromamba", "create", *options, *arguments)


def python(version: str) -> Path:
    """A Python from conda-forge, without pip, that runs from any folder."""

    def build(draft: Path) -> None:
        conda_environment(draft, f"python={version}")
        for unwanted in (f"lib/python{version}/site-packages", "include", "share", "conda-meta"):
            shutil.rmtree(draft / unwanted)
        (draft / f"lib/python{version}/site-packages").mkdir()
        run("chmod", "-R", "a+rX", str(draft))

    return once(folder(f"python{version}"), build)


def run(*command: str) -> str:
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
    return done.stdout
