"""The folder through which a job's recovery and one run of the playbook tell each other how far they are."""

from __future__ import annotations

import json
from pathlib import Path

from ...module_utils.base.files import atomic_write
from ...module_utils.base.values import Json
from ...module_utils.node.system.machine import polls, read

PERMIT_SECONDS = 600


class Handover:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def _write(self, name: str, content: Json) -> None:
        with atomic_write(self.folder / name) as draft:
            draft.write(json.dumps(content, default=str).encode())

    def _read(self, name: str) -> Json:
        return dict(json.loads(read(self.folder / name) or "{}"))

    def put_run(self, record: Json) -> None:
        self._write("run.json", record)

    def run(self) -> Json:
        return self._read("run.json")

    def put_login(self, node_id: str, login: Json) -> None:
        self._write(f"{node_id}.login", login)

    def logins(self) -> dict[str, Json]:
        return {path.stem: self._read(path.name) for path in self.folder.glob("*.login")}

    def give_permit(self, ends_at: float | None) -> None:
        """No rank starts before the job's record names its node."""
        self._write("permit.json", {"ends_at": ends_at})

    def permit(self) -> Json:
        return self._read("permit.json")

    def await_permit(self) -> bool:
        return any(self.permit() for __ in polls(PERMIT_SECONDS, pause=0.05))
