"""Where a node's logs and results go on the controller. The node's archive is not trusted to name places."""

from __future__ import annotations

import os
import shutil
import tarfile
from pathlib import Path

from ...module_utils.base.errors import invalid, printable
from ...module_utils.node.job.results import fingerprint


class Destination:
    def __init__(self, folder: Path, host: str) -> None:
        self.folder = folder
        self._files = folder / host
        self._logs = {"output.log": folder / f"{host}.log", "gang.log": folder / f"{host}.gang.log"}

    def present(self) -> dict[str, list[int]]:
        paths = {f"files/{path.relative_to(self._files)}": path for path in self._files.rglob("*")} | self._logs
        return {key: fingerprint(path) for key, path in paths.items() if path.is_file()}

    def unpack(self, archive: str) -> None:
        with tarfile.open(archive, "r|") as members:
            for member in members:
                path = self._path(member.pax_headers.get("key", ""))
                content = members.extractfile(member) if member.isreg() else None
                if content is None:
                    raise invalid("the node sent something other than a file")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file, 1 << 20)
                path.chmod(member.mode & 0o755 | 0o600)
                os.utime(path, ns=(int(member.pax_headers["mtime_ns"]),) * 2)

    def _path(self, key: str) -> Path:
        if key in self._logs:
            return self._logs[key]
        first, *parts = key.split("/")
        if first != "files" or not parts or {"", ".", ".."} & set(parts):
            raise invalid(f"the node sent a file with the name '{printable(key)}'")
        return self._files.joinpath(*parts)
