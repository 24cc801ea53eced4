"""conda and uv, for scripts that count on them."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ...base.values import Json
from ..system.machine import NodeError, attempt, read
from . import helper
from .downloads import download, tools_folder

INSTALL_SECONDS = 900
RAY_ROLES_UV = Path("/opt/gpufleet/uv/bin/uv")
# SkyPilot's place, which scripts name.
CONDA = '"$HOME"/miniconda3'
_USE_CONDA = f"source {CONDA}/etc/profile.d/conda.sh && conda activate base\n"

# Runs shell code as the job's scripts are run, and gives its exit status.
Run = Callable[[str], int]


def provide(wanted: Json, startup: Path, run: Run) -> None:
    """Adds to `startup` what the job's shell lacks. A failure is only noted: the script may never get that far."""
    for tool, install in (("conda", _conda), ("uv", _uv)):
        if tool in wanted and run(f"type {' '.join(wanted[tool]['for'])} >/dev/null 2>&1"):
            try:
                startup.write_text((read(startup) or "") + install(wanted[tool], run))
            except NodeError as error:
                helper.say(f"could not install {tool}: {error}")


def _conda(wanted: Json, run: Run) -> str:
    if run(f"[ -e {CONDA}/etc/profile.d/conda.sh ]"):
        installer = tools_folder() / "miniforge.sh"
        if not installer.exists():
            download(wanted["url"].replace("{arch}", os.uname().machine), installer, "job_miniforge_url")
        helper.say("installing conda in ~/miniconda3")
        if run(
            f'said=$(bash {shlex.quote(str(installer))} -b -u -p {CONDA} 2>&1) || {{ tail -n 5 <<<"$said"; false; }}'
        ):
            installer.unlink()
            raise NodeError("Miniforge's installer failed")
        # SkyPilot's conda asks no question either.
        run(f"{CONDA}/bin/conda config --system --set always_yes true")
    return _USE_CONDA


def _uv(wanted: Json, run: Run) -> str:
    """It is one file, and so serves containers too."""
    folder = tools_folder() / "uv"
    program = folder / "bin/uv"
    if not program.exists() and RAY_ROLES_UV.exists():
        shutil.copytree(RAY_ROLES_UV.parent, program.parent, dirs_exist_ok=True)
    if not program.exists():
        if attempt(sys.executable, "-m", "pip", "--version").returncode:
            helper.install("python3-pip")
        helper.say("installing uv")
        done = attempt(sys.executable, "-m", "pip", "install", f"--target={folder}", "uv", timeout=INSTALL_SECONDS)
        if done.returncode:
            raise NodeError(helper.last_line(done.stdout))
    return f"PATH=$PATH:{shlex.quote(str(program.parent))}\n"
