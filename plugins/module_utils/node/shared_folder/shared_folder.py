"""One folder of the head that every node has at the same path."""

from __future__ import annotations

from pathlib import Path

from ...base import values
from ...base.values import Json
from ...model import volumes
from ..system import stored
from ..system.machine import NodeError, polls
from ..system.mount_table import mounted

RECORD = Path("/etc/gpufleet/shared-folder.json")
FORMAT = 1
USUAL_PATH = "/shared"
PROTOCOLS = ("auto", "nfs", "sshfs")
SERVICE = "gpufleet-shared-folder"
MOUNT_SECONDS = 60


def parse_path(option: str, value: object) -> str | None:
    """Empty for no folder, and None where it is left out."""
    if values.is_blank(value):
        return None
    switch = values.as_boolean(value)
    return volumes.mount_path(option, value) if switch is None else USUAL_PATH if switch else ""


def read_record() -> Json:
    return stored.load_own(RECORD, FORMAT) if RECORD.exists() else {}


def await_mounted() -> list[str]:
    """Its path, if there is one. A worker that has just started may be ahead of its head."""
    record = read_record()
    if not record:
        return []
    for __ in polls(MOUNT_SECONDS):
        if record["is_head"] or record["place"] in mounted():
            return [record["path"]]
    raise NodeError(f"the shared folder {record['path']} is not mounted. Run up, or see: journalctl -u {SERVICE}")
