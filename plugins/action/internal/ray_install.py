"""Internal: chooses Ray's Python for the whole cluster, and runs the module of this name where anything is missing."""

from __future__ import annotations

import tarfile
import tempfile
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.node import ray
from ...modules.internal import ray_install
from ...plugin_utils.inventory.members import Members
from . import on_node

FOUND = ("address", "interface", "gpu_count", "tpu_count")


class ActionModule(on_node.ActionModule):
    def execute(self) -> dict[str, Any]:
        args = dict(self.args)
        wanted, asked = args.pop("members"), values.text(args["python_version"]) or ray.AUTO
        me, version = self.given("", [wanted["results"]])[wanted["results"]], str(args["version"])
        chosen = Members(self, **wanted).summary(f"python {asked}", lambda members: ray.choose_python(asked, members))
        args |= {"python_version": chosen, "is_auto": asked.lower() == ray.AUTO}
        # As the module reads a list: a comma inside an entry belongs to a range of versions.
        packages = args["packages"] or []
        args["packages"] = packages.split(",") if isinstance(packages, str) else list(packages)
        has_base = ray.has_base(me["installed"], version, args["python_version"], is_auto=args["is_auto"])
        result = {} if has_base and ray.is_complete(me["installed"], args["packages"]) else self._install(args)
        python = result.pop("installed", me["installed"]).get("runs_on")
        # In check mode there may be nothing to ask yet.
        versions = python and f"Ray {version} on Python {python}"
        return {**result, **{key: me[key] for key in FOUND}, "versions": versions}

    def _install(self, args: dict[str, Any]) -> dict[str, Any]:
        if not args["wheelhouse"] or values.as_boolean(args["wheelhouse_on_node"]) or self.check_mode:
            try:
                return self.work_on_node(ray_install, args)
            finally:
                self.remove_remote_folder()
        # One archive, since a transfer for each wheel would take far longer.
        with tempfile.NamedTemporaryFile(suffix=".tar") as file, self.remote_folder() as folder:
            with tarfile.open(file.name, "w", dereference=True) as archive:
                for wheel in Path(args["wheelhouse"]).expanduser().glob("*.whl"):
                    archive.add(wheel, arcname=wheel.name)
            return self.work_on_node(ray_install, {**args, "archive": self.put_file(file.name, folder, "wheels.tar")})
