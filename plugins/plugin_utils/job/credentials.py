"""What a task file may not take with it. It can come from anybody, so only the user's own variables send these."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from ...module_utils.entry import registry
from .. import compat

OPTIONS = ("ssh_private_key_file", *(name for name in registry.connection_options() if name.endswith("_file")))


def _in_use(dormant_clouds: Collection[str]) -> list[registry.Access]:
    """The keys of an opt-in cloud that is not in use are there for other work, such as a job's own S3 calls."""
    return [access for name, access in registry.CLOUDS.items() if name not in dormant_clouds]


def is_cloud_variable(name: str, dormant_clouds: Collection[str] = ()) -> bool:
    patterns = ("GPUFLEET_.*", *(cloud.SECRET_VARIABLES for cloud in _in_use(dormant_clouds)))
    return any(re.fullmatch(pattern, name) for pattern in patterns)


class SecretFiles:
    """Known by their inodes, so that no link and no other spelling of a path gets past."""

    def __init__(
        self, options: Mapping[str, Any], named_by_user: Iterable[Path], dormant_clouds: Collection[str]
    ) -> None:
        """`options` are the `cluster_` variables of OPTIONS."""
        named = [path for cloud in _in_use(dormant_clouds) for path in cloud.secret_paths(options)]
        named += ["~/.ssh", values.text(options.get("ssh_private_key_file")), compat.private_key_file()]
        paths = [Path(os.path.expanduser(path)) for path in named if path]
        # A key in such a folder may be a link to somewhere else.
        paths += [child for path in paths if os.path.isdir(path) for child in path.glob("*")]
        self._secret = _inodes(paths)
        self._allowed = _inodes(named_by_user)
        self._lineages: dict[Path, set[tuple[int, int]]] = {}

    def refuse(self, path: Path) -> None:
        """For a file that a task file would send, by a path without links."""
        lineage = _inodes([path]) | self._lineage(path.parent)
        if lineage & self._secret and not lineage & self._allowed and path.suffix != ".pub":
            raise invalid(
                f"the task would send {printable(path)}, which may hold a key or a cloud's credentials",
                "If the nodes should have it, name it in job_file_mounts.",
            )

    def _lineage(self, folder: Path) -> set[tuple[int, int]]:
        if folder not in self._lineages:
            self._lineages[folder] = _inodes((folder, *folder.parents))
        return self._lineages[folder]


def _inodes(paths: Iterable[Path]) -> set[tuple[int, int]]:
    found = set()
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found
