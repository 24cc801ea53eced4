"""Starting a job's scripts in the shell that their author expects, on the node or in a container."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..system.machine import file_in_memory
from .container import Container
from .processes import MARKER_VARIABLE

# Values travel in the environment alone, never in a file or an argument. Under this prefix they get past the login
# scripts, which would overwrite PATH and the like.
PREFIX = "_GPUFLEET_SET_"
# Its arguments are a mark, the workdir, a file of shell code, a folder for the front of PATH, and a command.
# `conda activate` needs conda's shell functions. The mark shows that no login script has replaced this shell.
_LAUNCHER = f"""exec 2>&1
: >"$1"
[ ! -e "$3" ] || source "$3"
for _name in "${{!{PREFIX}@}}"; do export "${{_name#{PREFIX}}}=${{!_name}}"; unset "$_name"; done
for _name in $(compgen -A function -X '!*conda*'); do export -f "$_name"; done
[ ! -d "$4" ] || PATH=$4:$PATH
cd -- "$2" && shift 4 || exit
"""
_RUN_COMMAND = _LAUNCHER + 'exec "$@"'
# As SkyPilot does, in an interactive shell: most ~/.bashrc files return at once in any other. That one ignores SIGTERM.
_RUN_TASK = _LAUNCHER + 'set +m && trap "exit 143" TERM && source "$0"'
# The login shell makes way, so that its ~/.bash_logout cannot change the exit status.
_LOG_IN = ("/bin/bash", "-lic", 'exec "$@"', "bash")
# The engine's client would cut off what a script leaves in the background, so output goes past it.
_ENTER = """while IFS= read -r -d '' _entry; do export "$_entry"; done; exec "$@" </dev/null >"$0" 2>/dev/null"""


@dataclass(frozen=True)
class Shell:
    """Where and how the scripts of one stage run."""

    workdir: str  # As the scripts see it.
    variables: Mapping[str, str]
    is_task: bool
    marker: str
    startup: Path
    programs: Path
    container: Container | None

    def start(self, script: Path, text: str, output: int, output_pipe: Path) -> subprocess.Popen[bytes]:
        """`output_pipe` is the name under which a container finds `output`."""
        script.write_text(text, encoding="utf-8", errors="surrogateescape")
        script.chmod(0o700)
        began(script).unlink(missing_ok=True)
        command = self._command(script, text)
        variables = {PREFIX + name: value for name, value in self.variables.items()}
        if not self.container:
            # No errors until the launcher runs: bash complains that it has no terminal.
            environment = {**os.environ, MARKER_VARIABLE: self.marker, **variables}
            return _spawn(command, environment, subprocess.DEVNULL, output, subprocess.DEVNULL)
        with file_in_memory() as entries:
            entries.write(b"".join(os.fsencode(f"{name}={value}\0") for name, value in variables.items()))
            entries.seek(0)
            inside = self.container.command("bash", "-c", _ENTER, str(output_pipe), *command)
            return _spawn(inside, {**os.environ, MARKER_VARIABLE: self.marker}, entries.fileno(), output, output)

    def _command(self, script: Path, text: str) -> list[str]:
        # A container's login scripts would reset the PATH that its image sets.
        bash = "bash" if self.container else "/bin/bash"
        places = [str(script), str(began(script)), self.workdir, str(self.startup), str(self.programs)]
        if self.is_task:
            return [*(() if self.container else _LOG_IN), bash, "-ic", _RUN_TASK, *places]
        # Not executed directly, since a home can be mounted noexec.
        shebang = text.partition("\n")[0][2:].strip().split(None, 1) if text.startswith("#!") else []
        return [bash, "-c" if self.container else "-lc", _RUN_COMMAND, *places, *(shebang or [bash]), str(script)]


def began(script: Path) -> Path:
    return script.with_suffix(".began")


def _spawn(
    command: Sequence[str], environment: Mapping[str, str], stdin: int, stdout: int, stderr: int
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=Path.home(), env=environment, start_new_session=True
    )
