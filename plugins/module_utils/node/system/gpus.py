"""Counting the GPUs that the driver really sees."""

from __future__ import annotations

import math

from ...base import values
from ...base.errors import invalid, printable
from .machine import attempt

UNSEEN_BY_NVIDIA_SMI = ("TPU", "MI")  # Google's and AMD's accelerators.


def expected(accelerator: object, number: object) -> int:
    """How many GPUs nvidia-smi must show."""
    if str(accelerator).upper().startswith(UNSEEN_BY_NVIDIA_SMI):
        return 0
    try:
        return math.ceil(float(values.text(number) or 0))
    except (ValueError, OverflowError):
        raise invalid(f"node_gpu_count: '{printable(number)}' is not a number") from None


def count() -> tuple[int, str]:
    """The number, and what nvidia-smi said if it was unhappy."""
    done = attempt("nvidia-smi", "-L")
    # MIG slices are listed indented, and a GPU that fell off the bus as an error line.
    gpus = sum(line.startswith("GPU ") and "UUID" in line for line in done.stdout.splitlines())
    return gpus, done.stdout.strip().rpartition("\n")[2] if done.returncode else ""


def shortfall(found: int, wanted: int, complaint: str) -> str:
    return f"nvidia-smi sees {found} of {wanted} GPUs" + (f" ({complaint})" if complaint else "")
