"""The node's Docker or Podman, and getting an image with it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...base.values import Json
from ..system.machine import NodeError, attempt
from . import helper

PULL_SECONDS = 6 * 3600
DOCKER_HUB = "docker.io"
# The engine asks this program for the login, which is in its environment alone.
_CREDENTIAL_HELPER = '#!/bin/sh\ncat >/dev/null\nprintf %s "$GPUFLEET_REGISTRY_LOGIN"\n'
# sudo would drop the variable, so it comes in on standard input.
_WITH_LOGIN = """IFS= read -r GPUFLEET_REGISTRY_LOGIN; export GPUFLEET_REGISTRY_LOGIN
PATH="$0:$PATH" DOCKER_CONFIG="$0" REGISTRY_AUTH_FILE="$0/config.json" exec "$@"
"""


@dataclass(frozen=True)
class Engine:
    program: str
    sudo: list[str]

    @property
    def is_docker(self) -> bool:
        return self.program == "docker"

    def command(self, *arguments: str) -> list[str]:
        return [*self.sudo, self.program, *arguments]

    def attempt(self, *arguments: str, **options: Any) -> subprocess.CompletedProcess[str]:
        return attempt(*self.command(*arguments), **options)

    def describe(self, kind: str, name: str) -> Json | None:
        done = self.attempt(kind, "inspect", "--", name, stderr=subprocess.DEVNULL)
        return None if done.returncode else dict(json.loads(done.stdout)[0])

    def get_image(self, image: str, login: Json | None, scratch: Path) -> Json:
        """A tag may have moved, so only a digest is taken as it lies."""
        registry, name = registry_of(image), image
        if not (self.is_docker or registry):
            name = f"{DOCKER_HUB}/{image}"  # Podman would ask which registry is meant.
        if "@sha256:" in image and (found := self.describe("image", name)):
            return found
        helper.say(f"pulling {image}")
        done = self._pull(name, login, registry or DOCKER_HUB, scratch)
        found = self.describe("image", name if done.returncode == 0 else image)
        if found is None:
            raise NodeError(f"could not pull {image}: {helper.last_line(done.stdout)}")
        if done.returncode:
            helper.say(f"using this node's copy of {image}, since the pull failed: {helper.last_line(done.stdout)}")
        return found

    def _pull(self, name: str, login: Json | None, registry: str, scratch: Path) -> subprocess.CompletedProcess[str]:
        pull = ("pull", "--quiet", "--", name)
        if not login:
            return self.attempt(*pull, timeout=PULL_SECONDS)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            program = Path(folder, "docker-credential-gpufleet")
            program.write_text(_CREDENTIAL_HELPER)
            program.chmod(0o700)
            # Docker has a name of its own for its hub.
            names = (registry, "https://index.docker.io/v1/") if registry == DOCKER_HUB else (registry,)
            helpers = dict.fromkeys(names if self.is_docker else names[:1], "gpufleet")
            Path(folder, "config.json").write_text(json.dumps({"credHelpers": helpers}))
            answer = json.dumps({"Username": login["user"], "Secret": login["password"]})
            command = (*self.sudo, "sh", "-c", _WITH_LOGIN, folder, self.program, *pull)
            return attempt(*command, input=f"{answer}\n", timeout=PULL_SECONDS)


def registry_of(image: str) -> str | None:
    first, slash, __ = image.partition("/")
    return first if slash and ("." in first or ":" in first or first == "localhost") else None


def find() -> Engine:
    """Docker if it answers, else Podman, which is installed if need be."""
    # Podman's stand-in for the docker command is a script.
    has_docker = shutil.which("docker") and "podman" not in attempt("docker", "--version").stdout.lower()
    if has_docker and not attempt("docker", "version").returncode:
        return Engine("docker", [])
    sudo = helper.as_root()
    if has_docker and sudo and not attempt(*sudo, "docker", "version").returncode:
        return Engine("docker", sudo)
    if not shutil.which("podman"):
        if has_docker and sudo is None:
            raise NodeError(f"Docker does not answer the user {os.environ.get('USER')}, who has no passwordless sudo")
        helper.install("podman")
    return Engine("podman", sudo or [])
