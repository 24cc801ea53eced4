"""A real container registry on the jump host of full nodes."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from pathlib import Path

from .nodes.base import SandboxError

OPEN, PRIVATE = "10.77.1.1:5000", "10.77.1.1:5001"
USER, PASSWORD = "team", "hunter2!"
SCRIPT = Path(__file__).with_name("nodes") / "registry.sh"
_OPTIONS = ("StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=error", "ConnectionAttempts=30")


def start(environment: Mapping[str, str]) -> None:
    """`environment` is the sandbox's."""
    target = f"ssh://{environment['GPUFLEET_SANDBOX_JUMP_HOST']}"
    command = ["ssh", *(f"-o{option}" for option in _OPTIONS), target, 'sudo bash -c "$(cat)"']
    done = subprocess.run(
        command, input=SCRIPT.read_text(), env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SandboxError(f"the registry did not start: {done.stderr.strip()[-1000:]}")
