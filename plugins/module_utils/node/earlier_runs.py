"""What earlier runs have set up on this node. Needs no root."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .mesh import read_mesh

ENGINE_FILES = {
    "ray": Path("/etc/systemd/system/gpufleet-ray.service"),
    "slurm": Path("/etc/gpufleet/slurm.json"),
}


def describe() -> dict[str, Any]:
    """`mesh_state` is present, absent (it was declined), or None."""
    return {
        "engines": [engine for engine, path in ENGINE_FILES.items() if path.exists()],
        "mesh_state": read_mesh().get("state"),
    }
