"""rclone, with one way of logging in to one bucket. The controller uses this too."""

from __future__ import annotations

import os
import re
import secrets
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ..system.machine import attempt

REMOTE = "bucket"
TRANSFER_SECONDS = 7 * 24 * 3600
QUICKLY = ("--retries=1", "--low-level-retries=2", "--contimeout=10s", "--timeout=30s")
PARALLEL = ("--transfers=16", "--checkers=16")
_NOT_FOUND = (3, 4)
_DENIED = re.compile(r"AccessDenied|InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|[Ff]orbidden|\b40[13]\b")


class Access(Enum):
    GRANTED = "granted"
    MISSING = "missing"  # There is no such bucket.
    DENIED = "denied"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Rclone:
    program: str
    settings: Mapping[str, str] = field(repr=False)

    def attempt(self, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
        """The login is in its environment, and no configuration file is read or written."""
        variables = {f"RCLONE_CONFIG_{REMOTE}_{name}".upper(): value for name, value in self.settings.items()}
        return attempt(self.program, f"--config={os.devnull}", *arguments, env=variables | without_others(), **options)

    def look(self, bucket: str, path: str) -> tuple[Access, str]:
        """Also gives the cause. It lists below a name that is not there, since the bucket may be huge."""
        done = self.attempt("lsf", *QUICKLY, remote(bucket, path, f".gpufleet-{secrets.token_hex(4)}/"))
        if not done.returncode:
            return Access.GRANTED, ""
        if done.returncode in _NOT_FOUND:
            return Access.MISSING, "there is no such bucket"
        return Access.DENIED if _DENIED.search(done.stdout) else Access.UNKNOWN, cause(done.stdout)

    def make(self, bucket: str) -> subprocess.CompletedProcess[str]:
        return Rclone(self.program, {**self.settings, "no_check_bucket": "false"}).attempt(
            "mkdir", *QUICKLY, remote(bucket)
        )

    def refusal_to_write(self, bucket: str, path: str) -> str | None:
        """A mount takes writes into its cache first, and so would hide this until the job has ended."""
        probe = remote(bucket, path, f".gpufleet-{secrets.token_hex(4)}")
        done = self.attempt("rcat", *QUICKLY, probe, input="probe")
        if done.returncode:
            return cause(done.stdout)
        self.attempt("deletefile", *QUICKLY, probe)
        return None


def without_others() -> dict[str, str]:
    """Blanks the variables through which another identity could stand in for the one that was chosen."""
    kept = ("AWS_CA_BUNDLE", "AWS_EC2_METADATA_DISABLED")
    return {name: "" for name in os.environ if name.startswith("AWS_") and name not in kept}


def remote(*parts: str) -> str:
    return f"{REMOTE}:{'/'.join(filter(None, parts))}"


def cause(output: str) -> str:
    last = re.split(r"(?m)^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d ", output.strip())[-1]
    return " ".join(re.sub(r",? ?(?:request id|host id|RequestID|HostID): [^,\s]*", "", last).split())[-400:]
