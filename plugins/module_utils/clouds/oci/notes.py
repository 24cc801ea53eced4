"""What a launch writes into an instance's metadata, since no listing shows it. This is stored data."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from ...http import replies
from ...http.replies import Row

KEY = "gpufleet"


@dataclass(frozen=True)
class Notes:
    """All are None on a machine that is not ours, or whose notes somebody has spoiled."""

    user: str | None = None
    price: float | None = None
    bills_stopped: bool | None = None
    image: str | None = None  # As the option had it.
    image_name: str | None = None
    disk_size: float | None = None
    disk_vpus: float | None = None
    subnet: str | None = None
    subnet_compartment: str | None = None
    is_public: bool | None = None
    security_group: str | None = None
    compute_cluster: str | None = None

    def encode(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value is not None})


def notes_of(instance: Row) -> Notes:
    try:
        stored = replies.as_dict(json.loads(replies.as_dict(instance.get("metadata"))[KEY]))
    except (KeyError, TypeError, ValueError, RecursionError):
        return Notes()
    fields: dict[str, Any] = {name: replies.as_text(stored.get(name)) for name in asdict(Notes())}
    fields |= {name: replies.number(stored.get(name)) for name in ("price", "disk_size", "disk_vpus")}
    fields |= {name: bool(stored[name]) for name in ("bills_stopped", "is_public") if name in stored}
    return Notes(**fields)
