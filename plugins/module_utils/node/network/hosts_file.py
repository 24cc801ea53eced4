"""Our block in /etc/hosts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from ..system.machine import MANAGED, Machine, read

HOSTS = Path("/etc/hosts")
CLOUD_INIT_SETTINGS = Path("/etc/cloud/cloud.cfg.d")
BEGIN, END = "# BEGIN gpufleet.cloud", "# END gpufleet.cloud"


def with_block(current: str, entries: Sequence[tuple[str, Sequence[str]]]) -> str:
    """The block goes first, so that it beats older lines for the same names."""
    others = re.sub(rf"(?ms)^{re.escape(BEGIN)}\n.*?^{re.escape(END)}\n?", "", current)
    ours = {name for __, names in entries for name in names}
    others = "".join(_without_loopback_alias(line, ours) for line in others.splitlines(keepends=True))
    lines = [f"{address} {' '.join(dict.fromkeys(names))}\n" for address, names in entries]
    return f"{BEGIN}\n{''.join(lines)}{END}\n{others}"


def _without_loopback_alias(line: str, ours: set[str]) -> str:
    """Resolvers prefer loopback wherever it stands, and `127.0.1.1 <hostname>` breaks Ray and gloo."""
    address, *names = line.partition("#")[0].split() or [""]
    if not address.startswith(("127.", "::1")) or ours.isdisjoint(names):
        return line
    kept = [name for name in names if name not in ours]
    return f"{address} {' '.join(kept)}\n" if kept else ""


def update(machine: Machine, entries: Sequence[tuple[str, Sequence[str]]]) -> None:
    current = read(HOSTS) or ""
    wanted = with_block(current, entries)
    if wanted != current and machine.change(f"write {HOSTS}"):
        # In place: the file may be a bind mount, and must keep its SELinux label.
        HOSTS.write_text(wanted, encoding="utf-8", errors="surrogateescape")
    if CLOUD_INIT_SETTINGS.is_dir():
        machine.write(CLOUD_INIT_SETTINGS / "99-gpufleet.cfg", f"# {MANAGED}\nmanage_etc_hosts: false\n")
