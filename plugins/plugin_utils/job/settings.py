"""The `job_*` variables that say what to do with a job. A blank one counts as left out."""

from __future__ import annotations

import ipaddress
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable

ACTIONS = ("run", "follow", "cancel", "status", "fetch")
DEFAULTS = {
    "action": "run",
    "detach": False,
    "queue": False,
    "stop_grace": 10,
    "fetch_to": "job-results",
    "output_lines": 50,
    "reconnect_timeout": 600,
    "keepalive": "2m",
    "upload_timeout": 600,
    "ssh": True,
    "torchrun_variables": True,
}
NAMES = (*DEFAULTS, "id", "time_limit", "fetch", "master_port", "address", "rclone_url", "launch", "down_after")
RCLONE_URL = "https://downloads.rclone.org/v1.73.3/rclone-v1.73.3-linux-{arch}.zip"
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


@dataclass(frozen=True)
class Settings:
    action: str
    id: str | None
    detach: bool
    queue: bool
    time_limit: float | None
    stop_grace: float
    fetch_at_end: tuple[str, ...] | None  # None fetches nothing, and () the logs alone.
    fetch_to: Path
    master_port: int | None
    address: str | None
    output_lines: int
    reconnect_timeout: float
    keepalive: float
    upload_timeout: float
    ssh: bool
    torchrun_variables: bool
    rclone_url: str
    launch: bool | None
    down_after: bool

    @property
    def fetch(self) -> tuple[str, ...] | None:
        """What this run fetches."""
        return None if self.detach else self.fetch_at_end


def parse(variables: Mapping[str, Any]) -> Settings:
    given = {**DEFAULTS, **variables}
    action = values.choice("job_action", given["action"], ACTIONS)
    job_id, port = values.text(given.get("id")), given.get("master_port")
    if job_id and not _ID.fullmatch(job_id):
        raise invalid(f"job_id: '{printable(job_id)}' must be up to 64 letters, digits, dots, hyphens and underscores")
    detach = values.boolean("job_detach", given["detach"]) and action == "run"
    settings = Settings(
        action=action,
        id=job_id,
        detach=detach,
        queue=values.boolean("job_queue", given["queue"]),
        time_limit=values.seconds("job_time_limit", given["time_limit"], 1) if "time_limit" in given else None,
        stop_grace=values.seconds("job_stop_grace", given["stop_grace"], 0),
        fetch_at_end=_patterns(given.get("fetch", action == "fetch"), action),
        fetch_to=Path(str(given["fetch_to"])).expanduser().absolute(),
        master_port=None if port is None else values.whole_number("job_master_port", port, 1, 65535),
        address=_address(given["address"]) if "address" in given else None,
        output_lines=values.whole_number("job_output_lines", given["output_lines"], 0, 100_000),
        keepalive=values.duration_or_off("job_keepalive", given["keepalive"]),
        reconnect_timeout=values.seconds("job_reconnect_timeout", given["reconnect_timeout"], 0),
        upload_timeout=values.seconds("job_upload_timeout", given["upload_timeout"], 1),
        ssh=values.boolean("job_ssh", given["ssh"]),
        torchrun_variables=values.boolean("job_torchrun_variables", given["torchrun_variables"]),
        rclone_url=values.text(given.get("rclone_url")) or RCLONE_URL,
        launch=values.boolean("job_launch", given["launch"]) if "launch" in given else None,
        down_after=values.boolean("job_down_after", given.get("down_after", False)),
    )
    if settings.down_after and action != "run":
        raise invalid(f"job_down_after has no meaning with job_action={action}, which launches nothing")
    return settings


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(2)}"


def _patterns(value: object, action: str) -> tuple[str, ...] | None:
    if values.as_boolean(value):
        return ()
    if values.as_boolean(value) is False or str(value).strip() == "[]":
        return () if action == "fetch" else None
    if isinstance(value, (list, tuple)):
        return tuple(map(str, value))
    # Not values.items: a pattern may end in a bracket.
    listed = re.sub(r"^\[(.*)\]$", r"\1", str(value).strip())
    return tuple(word for part in re.split("[,\n]", listed) if (word := part.strip("'\" \t\r")))


def _address(value: object) -> str:
    try:
        return str(ipaddress.ip_address(str(value).strip()))
    except ValueError:
        raise invalid(f"job_address: '{printable(value)}' is not an IP address") from None
