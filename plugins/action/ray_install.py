"""Internal: runs the module of this name, and sends the wheelhouse only to a node that asks for it."""

from __future__ import annotations

import tarfile
import tempfile
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

MODULE = "gpufleet.cloud.ray_install"


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Any:
        arguments = self._task.args
        try:
            result = self._execute_module(MODULE, arguments, task_vars=task_vars)
            if result.get("needs_wheels"):
                archive = self._send_wheels(Path(arguments["wheelhouse"]).expanduser())
                result = self._execute_module(MODULE, {**arguments, "archive": archive}, task_vars=task_vars)
            return result
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # noqa: SLF001 - how action plugins reach it

    def _send_wheels(self, folder: Path) -> str:
        """One archive, since a transfer for each wheel would take far longer."""
        remote_folder = self._make_tmp_path()
        with tempfile.NamedTemporaryFile(suffix=".tar") as file:
            with tarfile.open(file.name, "w", dereference=True) as archive:
                for wheel in folder.glob("*.whl"):
                    archive.add(wheel, arcname=wheel.name)
            return str(self._transfer_file(file.name, f"{remote_folder}/wheels.tar"))
