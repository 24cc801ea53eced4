"""Starting a job's script in the shell that its author expects."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

# Values travel in the environment alone, never in a file or an argument. Under this prefix they get past the login
# scripts, which would overwrite PATH and the like.
PREFIX = "_GPUFLEET_SET_"
# `conda activate` needs conda's shell functions. The mark shows that no login script has replaced this shell.
LAUNCHER = f"""exec 2>&1
: >"$1"
for _name in "${{!{PREFIX}@}}"; do export "${{_name#{PREFIX}}}=${{!_name}}"; unset "$_name"; done
for _name in $(compgen -A function -X '!*conda*'); do export -f "$_name"; done
cd -- "$2" && shift 2 && exec "$@"
"""


class Script:
    def __init__(self, path: Path, honours_shebang: bool, reads_bashrc: bool) -> None:
        self._path = path
        self._began = path.with_suffix(".began")
        self._honours_shebang = honours_shebang
        self._reads_bashrc = reads_bashrc

    def start(
        self, text: str, workdir: str, variables: Mapping[str, str], marker: Mapping[str, str], output: int
    ) -> subprocess.Popen[bytes]:
        self._path.write_text(text, encoding="utf-8", errors="surrogateescape")
        self._path.chmod(0o700)
        # Not executed directly, since a home can be mounted noexec.
        shebang = text.partition("\n")[0][2:].strip().split(None, 1) if text.startswith("#!") else []
        interpreter = shebang if self._honours_shebang and shebang else ["/bin/bash"]
        # Most ~/.bashrc files return at once unless the shell is interactive.
        shell = ["/bin/bash", "-lic" if self._reads_bashrc else "-lc", LAUNCHER, "bash"]
        return subprocess.Popen(
            [*shell, str(self._began), workdir, *interpreter, str(self._path)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,  # Until the launcher runs: bash complains that it has no terminal.
            cwd=Path.home(),
            env={**os.environ, **marker, **{PREFIX + name: value for name, value in variables.items()}},
            start_new_session=True,
        )

    def has_begun(self) -> bool:
        return self._began.exists()
