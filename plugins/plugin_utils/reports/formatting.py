"""Tables, money and times as the playbooks print them."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...module_utils.base.clock import span
from ...module_utils.base.errors import printable
from ...module_utils.base.values import Json
from ...module_utils.http import replies


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [list(header), *(["-" if value is None else printable(value) for value in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def dollars(amount: float | None) -> str:
    return "unknown" if amount is None else f"${amount:.2f}/h"


def gpus(thing: Json) -> str | None:
    model = thing.get("accelerator_variant") or thing["accelerator"]
    return f"{model}:{thing['accelerator_count']}" if model else None


def place(thing: Json) -> str:
    return printable("/".join(filter(None, (thing["cloud"], thing["region"], thing["zone"]))))


def age(cluster: Json) -> str | None:
    launched_at = replies.as_timestamp(cluster["launched_at"])
    return span(max(0, time.time() - launched_at)) if launched_at else None


def expiry(cluster: Json) -> str:
    expires_at = replies.as_timestamp(cluster["expires_at"])
    if not expires_at:
        return "never"
    left = expires_at - time.time()
    return f"{cluster['expires_at']} ({f'in {span(left)}' if left > 0 else 'passed'})"


def node_table(cluster: Json) -> list[str]:
    rows = [
        (
            node["name"],
            node["state"],
            gpus(node),
            node["ssh_host"] and f"{node['ssh_user']}@{node['ssh_host']}:{node['ssh_port']}",
            node["id"],
        )
        for node in cluster["nodes"]
    ]
    return table(("NODE", "STATE", "GPUS", "SSH", "ID"), rows)
