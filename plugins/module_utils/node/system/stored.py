"""JSON files on a node that carry a format number."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from .machine import Machine, NodeError, read

MACHINE_ID = Path("/etc/machine-id")
SSH_FOLDER = Path("/etc/ssh")


def host_keys() -> list[str]:
    """The public keys of this node's sshd, without their comments."""
    return [" ".join((read(path) or "").split()[:2]) for path in sorted(SSH_FOLDER.glob("ssh_host_*_key.pub"))]


def identity() -> str:
    """Differs between two machines made from one disk image, since a first boot renews at least one of these."""
    key = (read(SSH_FOLDER / "ssh_host_ed25519_key.pub") or "").split()[:2]
    return hashlib.sha256(" ".join([(read(MACHINE_ID) or "").strip(), *key]).encode()).hexdigest()[:16]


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


def load_own(path: Path, known_format: int) -> dict[str, Any]:
    """Empty too if the file came with an image of another node."""
    content = load(path, known_format)
    return content if content.get("machine") == identity() else {}


def save_own(machine: Machine, path: Path, known_format: int, content: dict[str, Any]) -> None:
    save(machine, path, {**content, "format": known_format, "machine": identity()})


def digest(*settings: object) -> str:
    """Saved once a service runs with these settings, so that a run which dies before that is made good by the next."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
