"""Running a playbook for a job's recovery, with the user's variables, inventory and vault passwords.

Ansible has no loop over plays, and cannot break off a task on a dead node. So each attempt is a run of its own.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from ...module_utils.base.values import Json
from ...module_utils.entry import lifeline
from .handover import Handover

RUN, LOGINS = "gpufleet.cloud.run", "gpufleet.cloud.internal.logins"
# It must end with the recovery, and Ansible must be the first to import the collection.
_PROGRAM = (
    "import sys; del sys.path[0]; exec(open(sys.argv.pop(1)).read()); end_with_reader(); "
    "from ansible.cli.playbook import main; main(sys.argv[1:])"
)
_TEMPLATE_STARTS = ("{{", "{%", "{#", "#jinja2")


def as_variable(value: Any, is_template: Callable[[Any], bool] = lambda _: False) -> Any:
    """For Ansible to read as JSON. Text that is no template stays text."""
    if isinstance(value, Mapping):
        return {str(key): as_variable(one, is_template) for key, one in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [as_variable(one, is_template) for one in value]
    if value is None or isinstance(value, (bool, int, float)):
        return value
    text = str(value)
    return (
        {"__ansible_unsafe": text} if any(map(text.__contains__, _TEMPLATE_STARTS)) and not is_template(value) else text
    )


@dataclass(frozen=True)
class Invocation:
    """What the user's own run was given."""

    flags: list[str]
    environment: dict[str, str]
    scratch: str
    variables: Json = field(repr=False)
    vault_passwords: list[list[str]] = field(repr=False)


@dataclass(frozen=True)
class PlaybookRun:
    handover: Handover
    _process: subprocess.Popen[bytes]

    def has_ended(self, within: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(within)
        return self._process.returncode is not None


@contextlib.contextmanager
def start(
    invocation: Invocation,
    playbook: str,
    variables: Json,
    attempt: Json,
    show: Callable[[str], None],
    environment: Mapping[str, str] | None = None,
) -> Iterator[PlaybookRun]:
    """The run is ended with the block. Secrets reach it through pipes, and so are in no file or argument."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=invocation.scratch, ignore_cleanup_errors=True))
        own = as_variable({**variables, "_job_attempt": {**attempt, "folder": folder}})
        pipe = stack.enter_context(_pipe(Path(folder, "variables"), json.dumps(invocation.variables | own)))
        flags = [*invocation.flags, f"--extra-vars=@{pipe}"]
        for number, (label, password) in enumerate(invocation.vault_passwords):
            pipe = stack.enter_context(_pipe(Path(folder, f"password-{number}"), password))
            flags.append(f"--vault-id={label}@{pipe}")
        process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, lifeline.__file__, "ansible-playbook", playbook, *flags],
            env={**os.environ, **invocation.environment, **(environment or {}), "ANSIBLE_LOCAL_TEMP": folder},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        relay = threading.Thread(target=_relay, args=(process.stdout, show), daemon=True)
        relay.start()
        run = PlaybookRun(Handover(Path(folder)), process)
        try:
            yield run
        finally:
            for number in (signal.SIGTERM, signal.SIGKILL):
                if process.poll() is None:
                    os.killpg(process.pid, number)
                run.has_ended(within=5)
            relay.join(1)


@contextlib.contextmanager
def _pipe(path: Path, content: str) -> Iterator[Path]:
    """To be read once."""

    def fill() -> None:
        with contextlib.suppress(OSError), open(os.open(path, os.O_WRONLY), "wb") as file:
            file.write(content.encode(errors="surrogateescape"))

    os.mkfifo(path, 0o600)
    threading.Thread(target=fill, daemon=True).start()
    try:
        yield path
    finally:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))  # Frees a writer whose reader never came.


def _relay(output: IO[bytes], show: Callable[[str], None]) -> None:
    with output:
        for line in output:
            show(line.decode(errors="replace").rstrip("\n"))
