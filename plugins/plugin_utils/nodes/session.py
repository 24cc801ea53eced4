"""One Python on a node that stays for many calls, over an ssh process of our own."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import IO, cast

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.base.values import Json
from ...module_utils.node.job import bundle
from ...module_utils.node.system import serving
from . import program

# A jump host's sshd starts to drop connections when ten are logging in.
_LOGINS = threading.BoundedSemaphore(8)
_END_SECONDS = 5
OPEN_FILES = 3

Pipe = IO[bytes]
Members = Iterable[bundle.Member]


class Session:
    """It opens with the first call, and again after one has failed."""

    def __init__(self, command: Sequence[str], code: bytes) -> None:
        self._command, self._code = command, code
        self._process: subprocess.Popen[bytes] | None = None

    def for_bulk(self) -> Session:
        """On a connection of its own. Ansible's is compressed, which is slower than a fast network."""
        ssh, *rest = (word for word in self._command if word != "-C")
        return Session([ssh, "-o", "ControlPath=none", *rest], self._code)

    def open(self) -> None:
        if self._process:
            return
        # Not a pipe, which the shared connection's background process would hold open.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - until close
        with _LOGINS:
            pipes = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipes, stdout=pipes, stderr=self._errors)
            self._input, self._output = cast(Pipe, self._process.stdin), cast(Pipe, self._process.stdout)
            self._write(self._code)
            is_ready = any(line.rstrip() == serving.READY for line in self._output)
        if not is_ready:
            raise self._lost()

    def call(self, line: bytes, send: Members | None = None, receive: Callable[[Members], None] | None = None) -> Json:
        self.open()
        try:
            self._write(line, send)
            answer = self._await_answer(receive)
        except BaseException:
            self.close()
            raise
        if answer is None:
            raise self._lost()
        if answer.get("failed"):
            self.close()
        return answer

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with contextlib.suppress(OSError):
                self._input.close()
            self._output.close()
            self._errors.close()
            process.wait()

    def _write(self, data: bytes, files: Members | None = None) -> None:
        # A node that has stopped reading says why in its answer.
        with contextlib.suppress(BrokenPipeError):
            self._input.write(data)
            if files is not None:
                bundle.write(self._input, files)
            self._input.flush()

    def _await_answer(self, receive: Callable[[Members], None] | None) -> Json | None:
        is_broken = False
        for line in self._output:
            if (answer := program.answer_in(line)) is not None:
                if is_broken and not answer.get("failed"):
                    raise bundle.BrokenBundleError
                return answer
            if receive and not is_broken and line.rstrip() == serving.FILES:
                try:
                    receive(bundle.read(self._output))
                except bundle.BrokenBundleError:
                    is_broken = True
        return None

    def _lost(self) -> Exception:
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(_END_SECONDS) if self._process else None
        self._errors.seek(0)
        cause = program.silence(status, self._errors.read().decode(errors="replace"))
        self.close()
        return cast("Exception", AnsibleConnectionFailure(cause))
