"""The container in which a rank's scripts run.

It is stopped, not removed, so that the next job with the same image and folders finds what setup has installed.
"""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ...base.values import Json
from ..system import stored
from ..system.machine import NodeError, read
from . import container_options, engine, helper
from .engine import Engine
from .receiving import on_node
from .store import FORMAT, Job, write_json

START_SECONDS, TIDY_SECONDS = 1800, 300
# It has no child of its own, not even a sleep, so `kill -0 -1` tells whether anything else runs.
_PAUSE = "pause() { read -r -t $1 -u 3; }; exec 3<> <(:); "
_FIRST_PROCESS = (
    _PAUSE + "trap exit TERM; trap 'released=1' HUP; while [ -z $released ] || kill -0 -1; do pause 0.1; done"
)
# What root wrote goes to the login user, who must read and replace it. The arguments are the owner and the folders.
_HAND_OVER = """[ $0 = 0:0 ] || find "$@" -xdev -user 0 -exec chown -h $0 {} + || true"""
_STOP = _PAUSE + "kill -TERM -1; for ((n = 0; n < %d; n++)); do pause 0.1; kill -0 -1 || break; done; kill -KILL -1; "


@dataclass(frozen=True)
class Container:
    name: str
    engine: Engine
    home: str
    shared: list[str]  # The paths in it that are the node's.
    owned: list[str]  # Those whose new files go to the login user.
    claim: str  # A file that names the job which has it now.

    @classmethod
    def of(cls, job: Job) -> Container | None:
        """That of the stage that runs or ran last, unless a later job has taken it over."""
        found = stored.load(job.container_record, FORMAT)
        if not found or read(Path(found["claim"])) != job.id:
            return None
        fields = {name: found[name] for name in ("name", "home", "shared", "owned", "claim")}
        return cls(engine=Engine(**found["engine"]), **fields)

    def command(self, *arguments: str) -> list[str]:
        return self.engine.command("exec", "--interactive", self.name, *arguments)

    def release(self) -> None:
        """It ends once what the job has left in the background does."""
        self._tidy(f"{_HAND_OVER}; kill -HUP 1", 0)

    def stop(self, grace: float) -> bool:
        """SIGTERM to all in it, and SIGKILL after the grace. True if it ran."""
        if not _is_running(self.engine.describe("container", self.name)):
            return False
        self._tidy(_STOP % (grace * 10) + _HAND_OVER, grace)
        self.engine.attempt("kill", self.name)
        self.engine.attempt("wait", self.name)
        return True

    def _tidy(self, script: str, grace: float) -> None:
        # In a rootless container, root is the login user already.
        is_rootless = not (self.engine.is_docker or self.engine.sudo)
        owner = "0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}"
        self.engine.attempt("exec", self.name, "bash", "-c", script, owner, *self.owned, timeout=grace + TIDY_SECONDS)

    def is_shared(self, path: str) -> bool:
        return any(Path(path).is_relative_to(folder) for folder in self.shared)

    def copy_out(self, path: str, root: Path) -> None:
        """The files at `path`, to the same place below `root`."""
        command = self.engine.command("cp", f"{self.name}:{path}", "-")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as copying:
            missing = contextlib.suppress(tarfile.ReadError)
            with missing, tarfile.open(fileobj=copying.stdout, mode="r|") as members:
                for member in members:
                    name = os.path.normpath(os.path.join(os.path.dirname(path), member.name)).lstrip("/")
                    if member.isreg() and (content := members.extractfile(member)):
                        (root / name).parent.mkdir(parents=True, exist_ok=True)
                        with (root / name).open("wb") as file:
                            shutil.copyfileobj(content, file, 1 << 20)
                        os.utime(root / name, (member.mtime, member.mtime))


def start(job: Job, wanted: Json, sent: Sequence[str], mounted: Sequence[str], own: Sequence[Path]) -> Container:
    """`sent` and `mounted` are the job's paths. `own` are our folders, which keep their place."""
    found = engine.find()
    image = found.get_image(wanted["image"], wanted["login"], job.folder)
    variables = dict(entry.partition("=")[::2] for entry in (image.get("Config") or {}).get("Env") or [])
    home = variables.get("HOME") or "/root"
    places = {path: container_options.inside(path, home) for path in (*sent, *mounted)}
    pairs = [*((on_node(path), target) for path, target in places.items()), *((path, str(path)) for path in own)]
    options = container_options.of_node(found, variables.get("LD_LIBRARY_PATH", ""))
    options += [*container_options.binds(pairs), f"--env=HOME={home}", *wanted["options"]]
    arguments = [*options, "--entrypoint=bash", image["Id"], "-c", _FIRST_PROCESS]
    with (job.folder.parent / "containers.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        name, exists = _free_name(found, stored.digest(arguments))
        claim = job.folder.parent / f"{name}.claim"
        claim.write_text(job.id)
        container = Container(name, found, home, list(places.values()), [places[path] for path in sent], str(claim))
        write_json(job.container_record, asdict(container))
        command = ("start", name) if exists else ("run", "--detach", f"--name={name}", *arguments)
        done = found.attempt(*command, timeout=START_SECONDS)
    if done.returncode:
        found.attempt("rm", "--force", name)
        cause = helper.last_line(done.stdout.partition("\n\nRun 'docker")[0].partition("\nSee 'docker")[0])
        if "bash" in cause and "not found" in cause:
            raise NodeError(f"the image {wanted['image']} has no bash, which a job's scripts need")
        raise NodeError(f"could not start a container of {wanted['image']}: {cause}")
    return container


def _free_name(found: Engine, digest: str) -> tuple[str, bool]:
    """Jobs that run side by side each get a container."""
    names = (f"gpufleet-{digest}-{number}" for number in itertools.count(1))
    described = ((name, found.describe("container", name)) for name in names)
    return next((name, one is not None) for name, one in described if not _is_running(one))


def _is_running(described: Json | None) -> bool:
    return bool(described and described["State"]["Running"])
