"""JSON files on a node that carry a format number."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .machine import Machine, NodeError, read


def load(path: Path, known_format: int) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(read(path) or "{}")
    except ValueError:
        raise NodeError(f"{path} is not JSON. Delete it and run again.") from None
    if content.get("format", known_format) > known_format:
        raise NodeError(f"a newer gpufleet.cloud wrote {path}. Upgrade the collection.")
    return content


def unless_inherited(content: dict[str, Any], node_id: str | None) -> dict[str, Any]:
    """Empty if another node wrote it, as when this node's image was made from that one."""
    return {} if node_id and content.get("node_id") not in (None, node_id) else content


def save(machine: Machine, path: Path, content: dict[str, Any]) -> None:
    machine.write(path, json.dumps(content, indent=2, sort_keys=True) + "\n")
