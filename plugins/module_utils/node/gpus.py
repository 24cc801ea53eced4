"""Counting the GPUs that the driver really sees."""

from __future__ import annotations

from .machine import attempt


def count() -> tuple[int, str]:
    """The number, and what nvidia-smi said if it was unhappy."""
    done = attempt("nvidia-smi", "-L")
    # MIG slices are listed indented, and a GPU that fell off the bus as an error line.
    gpus = sum(line.startswith("GPU ") and "UUID" in line for line in done.stdout.splitlines())
    return gpus, done.stdout.strip().rpartition("\n")[2] if done.returncode else ""
