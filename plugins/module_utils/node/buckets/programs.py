"""Getting rclone and FUSE onto a node."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

from ...base.files import atomic_write
from ..job import helper
from ..job.downloads import download, tools_folder
from ..system.machine import NodeError, attempt, read

FUSE_SETTINGS = Path("/etc/fuse.conf")
_PROCESSORS = {"x86_64": "amd64", "aarch64": "arm64"}


def rclone_for(backend: str, url: str) -> str:
    """The node's own, else its distribution's, else rclone's own build: Debian leaves Oracle's backend out."""
    own = tools_folder() / "rclone"

    def fitting() -> str | None:
        programs = filter(None, (shutil.which("rclone"), shutil.which(own)))
        return next(
            (str(one) for one in programs if not attempt(str(one), "help", "backend", backend).returncode), None
        )

    if found := fitting():
        return found
    if not shutil.which("rclone"):
        with contextlib.suppress(NodeError):
            helper.install("rclone")
        if found := fitting():
            return found
    with tempfile.TemporaryDirectory(dir=tools_folder()) as scratch:
        archive = Path(scratch, "rclone.zip")
        download(url.replace("{arch}", _PROCESSORS.get(os.uname().machine, "")), archive, "job_rclone_url")
        try:
            with zipfile.ZipFile(archive) as files, atomic_write(own, 0o755) as draft:
                draft.write(files.read(next(name for name in files.namelist() if Path(name).name == "rclone")))
        except (zipfile.BadZipFile, StopIteration):
            raise NodeError("job_rclone_url is not a zip file with rclone in it") from None
    return str(own)


def fusermount() -> str:
    if not (shutil.which("fusermount3") or shutil.which("fusermount")):
        helper.install("fuse3")
    return shutil.which("fusermount3") or "fusermount"


def lets_others_in() -> bool:
    """Whether a mount can be opened to root, as which a container runs."""
    if os.geteuid() == 0 or re.search(r"(?m)^\s*user_allow_other", read(FUSE_SETTINGS) or ""):
        return True
    sudo = helper.as_root()
    return (
        bool(sudo)
        and not attempt("sudo", "-n", "tee", "-a", str(FUSE_SETTINGS), input="\nuser_allow_other\n").returncode
    )
