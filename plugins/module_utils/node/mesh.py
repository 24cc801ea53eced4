"""What a node remembers of its mesh."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .stored import load

INTERFACE = "gpufleet0"
RECORD = Path("/etc/gpufleet/mesh.json")
RECORD_FORMAT = 1


def read_mesh() -> dict[str, Any]:
    """Empty before the mesh role's first run."""
    return load(RECORD, RECORD_FORMAT)


def readdressed(members: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The members, with the mesh's address and interface for those that are on this node's mesh."""
    addresses = read_mesh().get("addresses", {})
    return [
        {**member, "address": addresses[member["name"]], "interface": INTERFACE}
        if member["name"] in addresses
        else member
        for member in members
    ]
