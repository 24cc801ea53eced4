"""What earlier runs have set up on this node. Needs no root."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .. import ray
from ..network.mesh import read_mesh
from ..shared_folder import shared_folder
from ..slurm.slurm import read_slurm


def describe() -> dict[str, Any]:
    """`mesh_state` is present, absent (it was declined), or None."""
    engines = {"ray": Path(f"/etc/systemd/system/{ray.SERVICE}.service").exists(), "slurm": bool(read_slurm())}
    return {
        "engines": [name for name, is_there in engines.items() if is_there],
        "mesh_state": read_mesh().get("state"),
        "shared_folder": shared_folder.read_record().get("path"),
    }
