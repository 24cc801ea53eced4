"""Where a node's logs and results go on the controller. The node's bundle is not trusted to name places."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ...module_utils.base.errors import invalid, printable
from ...module_utils.base.files import atomic_write
from ...module_utils.node.job.bundle import Member
from ...module_utils.node.job.results import fingerprint


class Destination:
    def __init__(self, folder: Path, host: str) -> None:
        self.folder = folder
        self._files = folder / host
        self._logs = {"output.log": folder / f"{host}.log", "gang.log": folder / f"{host}.gang.log"}

    def present(self) -> dict[str, list[int]]:
        paths = {f"files/{path.relative_to(self._files)}": path for path in self._files.rglob("*")} | self._logs
        return {key: fingerprint(path) for key, path in paths.items() if path.is_file()}

    def unpack(self, members: Iterable[Member]) -> None:
        for member in members:
            path = self._path(member.key)
            path.parent.mkdir(parents=True, exist_ok=True)
            # So that a transfer which breaks off leaves no half of a checkpoint under its name.
            with atomic_write(path, member.mode & 0o755 | 0o600) as draft:
                draft.writelines(member.pieces)
            os.utime(path, ns=(member.mtime_ns,) * 2)

    def _path(self, key: str) -> Path:
        if key in self._logs:
            return self._logs[key]
        first, *parts = key.split("/")
        if first != "files" or not parts or {"", ".", ".."} & set(parts):
            raise invalid(f"the node sent a file with the name '{printable(key)}'")
        return self._files.joinpath(*parts)
