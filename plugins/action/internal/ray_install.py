"""Internal: runs the module of this name, and sends the wheelhouse only to a node that asks for it."""

from __future__ import annotations

import tarfile
import tempfile
from pathlib import Path
from typing import Any

from ...plugin_utils.action import Action

MODULE = "gpufleet.cloud.internal.ray_install"


class ActionModule(Action):
    def execute(self) -> dict[str, Any]:
        try:
            result = self.run_module(MODULE, self.args)
        finally:
            self.remove_remote_folder()
        if not result.get("needs_wheels"):
            return result
        # One archive, since a transfer for each wheel would take far longer.
        with tempfile.NamedTemporaryFile(suffix=".tar") as file, self.remote_folder() as folder:
            with tarfile.open(file.name, "w", dereference=True) as archive:
                for wheel in Path(self.args["wheelhouse"]).expanduser().glob("*.whl"):
                    archive.add(wheel, arcname=wheel.name)
            return self.run_module(MODULE, {**self.args, "archive": self.put_file(file.name, folder, "wheels.tar")})
