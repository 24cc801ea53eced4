"""The script that a schedule starts. It needs nothing from the user's shell, and holds no secret."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...module_utils.base.errors import FleetError, Kind, invalid
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from ...module_utils.entry.options import argument_spec
from ..recovery.playbooks import as_variable

LOG, STATUS = "last-run.log", "last-status"
REHEARSAL_SECONDS = 900
MAX_ENVIRONMENT_BYTES = 1 << 20
_OF_THE_MACHINE = (
    r"HOME|PATH|USER|LANG|LC_ALL|LC_CTYPE|PYTHONPATH|XDG_(STATE|CACHE|CONFIG)_HOME|SSL_CERT_(FILE|DIR)"
    r"|(REQUESTS|CURL)_CA_BUNDLE|(?i:(https?|no)_proxy)|ANSIBLE_(HOME|SSH_\w*ARGS|SSH_CONTROL_PATH_DIR)"
)
_NAMES_A_FILE = r"(?i).*_(file|file_path|file_override|credentials|bundle|config)"
_NAMES_A_SERVER = r"(?i).*_(proxy|endpoint|url)"
_TEMPLATE = """\
#!/bin/sh
# Written by gpufleet.cloud.schedule, which replaces it. Flags go to ansible-playbook.
{exports}
reap() (
  cd "$(dirname "$0")" || exit
{secrets}  exec {command} "$@" </dev/null
)
[ $# = 0 ] || {{ reap "$@"; exit; }}

folder=$(dirname "$0")
reap >"$folder/.$$.log" 2>&1
status=$?
# Only a failure prints anything, for cron's mail or the journal.
[ $status = 0 ] || cat "$folder/.$$.log" >&2
mv "$folder/.$$.log" "$folder/{log}"
echo $status >"$folder/{status}"
exit $status
"""


def plain_options(options: Mapping[str, object]) -> Json:
    """Of the cluster module's, those that are no secret."""
    spec = argument_spec("cluster")
    return _plain({name: value for name, value in options.items() if not spec.get(name, {}).get("no_log")})


def plain_environment() -> Json:
    """Only what is known to be no secret."""
    ours = [f"GPUFLEET_{name.upper()}" for name, one in registry.connection_options().items() if not one.get("no_log")]
    known = "|".join([_OF_THE_MACHINE, *ours, *(cloud.PLAIN_VARIABLES for cloud in registry.CLOUDS.values())])
    return _plain({name: value for name, value in os.environ.items() if value and re.fullmatch(known, name)})


def _plain(settings: Mapping[str, object]) -> Json:
    """A key may have been pasted in place of its path, and a proxy's address may hold a password."""
    kept: Json = {}
    for name, value in settings.items():
        if name.lower().endswith("debug_log"):
            continue  # It would grow for ever.
        if re.fullmatch(_NAMES_A_FILE, name):
            path = os.path.abspath(os.path.expanduser(str(value).strip()))
            kept.update({name: path} if os.path.exists(path) else {})
        elif not (re.fullmatch(_NAMES_A_SERVER, name) and "@" in str(value)):
            kept[name] = value
    return kept


def check_environment_file(path: Path) -> None:
    """The shell will read it, so it is never quoted."""
    where = f"schedule_environment_file: {path}"
    if not path.is_file() or not os.access(path, os.R_OK):
        raise invalid(f"{where} is not a file that can be read")
    if path.stat().st_mode & 0o077:
        raise invalid(f"{where} is open to other users", f"Run: chmod 600 {shlex.quote(str(path))}")
    if path.stat().st_size > MAX_ENVIRONMENT_BYTES:
        raise invalid(f"{where} is too large to be a list of variables")
    if re.search(rb"^\xef\xbb\xbf|[\r\0]", path.read_bytes()):
        raise invalid(f"{where} has Windows line ends or a byte-order mark", "Save it as plain UTF-8 with LF.")


def text(environment: Mapping[str, str], environment_file: Path | None, variables: Json) -> bytes:
    program = [sys.executable, "-m", "ansible", "playbook", "gpufleet.cloud.reap"]
    command = [*program, "--extra-vars", json.dumps(as_variable(variables), sort_keys=True)]
    # The shell's complaint about a line would quote it.
    secrets = f"  set -a; . {shlex.quote(str(environment_file))} 2>/dev/null; set +a\n" if environment_file else ""
    exports = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in sorted(environment.items()))
    return os.fsencode(
        _TEMPLATE.format(exports=exports, secrets=secrets, command=shlex.join(command), log=LOG, status=STATUS)
    )


def rehearse(script: bytes) -> str:
    """Runs it in check mode, with as little as cron gives it. Gives the reaper's report."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run").write_bytes(script)
        try:
            done = subprocess.run(
                ["/bin/sh", f"{folder}/run", "--check"],
                env={"PATH": os.defpath},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=REHEARSAL_SECONDS,
                start_new_session=True,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise FleetError(Kind.TIMEOUT, "a trial run of the reaper did not end, so nothing was installed") from None
    if done.returncode:
        problem = "the reaper does not work without your shell, so nothing was installed"
        next_step = (
            "Secrets in variables are not copied: keep them in the cloud's own credential file, or as NAME=value "
            f"lines in a file that schedule_environment_file names. The trial run said:\n{done.stdout.strip()}"
        )
        raise FleetError(Kind.AUTH, problem, next_step)
    return done.stdout.strip()
