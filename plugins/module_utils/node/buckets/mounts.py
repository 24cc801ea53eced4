"""Mounting a bucket. The mount outlives the job, as the node's other files do, until the node restarts."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from pathlib import Path

from ...base.values import Json
from ..job.processes import MARKER_VARIABLE, SPARED
from ..job.store import FORMAT, base_folder, write_json
from ..system import stored
from ..system.machine import NodeError, attempt, file_in_memory, polls, read
from ..system.mount_table import mounted
from . import programs
from .cache import Cache
from .rclone import REMOTE, Rclone, cause, remote, without_others

MOUNT_SECONDS = 60
KIND = "fuse.rclone"
# Writes go through the cache in both modes: without it a file cannot be appended to, or written out of order.
_CACHE_MODES = {"MOUNT": "writes", "MOUNT_CACHED": "full"}
# Another node's writes show after dir-cache-time.
_FLAGS = {"vfs-write-back": "1s", "vfs-cache-max-size": "10G", "dir-cache-time": "2s", "poll-interval": "0"}


def cache_of(bucket: Json) -> Cache:
    """One for each place and bucket, so that writes which were left over can only ever go where they were meant to."""
    return Cache(stored.digest(*(bucket[key] for key in ("destination", "address", "endpoint"))))


def mount(rclone: Rclone, bucket: Json, place: Path, is_read_only: bool, is_alone: bool) -> None:
    """`is_alone`: no other job runs on this node."""
    cache, fusermount = cache_of(bucket), programs.fusermount()
    flags = _flags(rclone, bucket, is_read_only)
    record = {"place": str(place), "flags": flags, "login": stored.digest(rclone.settings)}
    earlier = stored.load(cache.record, FORMAT)
    # A login that has been renewed is no reason to refuse a second job.
    compared = record if is_alone else ("place", "flags")
    if cache.pid() and mounted().get(str(place)) == KIND and all(earlier.get(key) == record[key] for key in compared):
        return
    unmount(place, is_alone)
    place.mkdir(parents=True, exist_ok=True)
    if any(place.iterdir()):
        raise NodeError(f"{bucket['destination']} holds files, which the bucket would hide. Move them away")
    cache.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    write_json(cache.record, record)
    place.chmod(0o755)
    beneath = os.open(place, os.O_RDONLY)
    try:
        process = _start(rclone, [remote(bucket["name"], bucket["path"]), str(place), *flags], cache)
        for __ in polls(MOUNT_SECONDS, pause=0.05):
            if str(place) in mounted() or process.poll() is not None:
                break
        if str(place) not in mounted():
            process.kill()
            attempt(fusermount, "-uz", str(place))
            raise NodeError(cause(read(cache.log) or "") or "rclone did not answer")
        # Should the mount ever go, a write fails and does not land on the boot disk.
        os.fchmod(beneath, 0o555)
    finally:
        os.close(beneath)


def unmount(place: Path, is_alone: bool) -> None:
    """An earlier job's bucket, if there is one."""
    if mounted().get(str(place)) != KIND:
        return
    caches = [Cache(path.parent.name) for path in (base_folder() / "buckets").glob("*/mount.json")]
    serving = [one for one in caches if one.pid() and stored.load(one.record, FORMAT)["place"] == str(place)]
    if serving and not is_alone:
        raise NodeError(f"another job is running, and {place} is mounted in another way. Wait for it, or cancel it")
    for cache in serving:
        if cache.unsent():
            raise NodeError(f"the bucket at {place} has writes to upload yet, which are in {cache.files}")
    done = attempt(programs.fusermount(), "-u" if serving else "-uz", str(place))
    if done.returncode:
        raise NodeError(f"could not unmount the earlier bucket: {done.stdout.strip()}")
    for __ in polls(MOUNT_SECONDS, pause=0.05):
        if not any(cache.pid() for cache in serving):
            break
    with contextlib.suppress(OSError):
        place.chmod(0o755)


def _flags(rclone: Rclone, bucket: Json, is_read_only: bool) -> list[str]:
    # Tuning that this rclone is too old for is left out.
    known = set(re.findall(r"--([\w-]+)", rclone.attempt("mount", "--help").stdout)) | {"transfers", "buffer-size"}
    flags = {**_FLAGS, **{name: value for name, value in bucket["tuning"].items() if name in known}}
    switches = {"--read-only": is_read_only, "--allow-other": programs.lets_others_in()}
    return [
        f"--vfs-cache-mode={_CACHE_MODES[bucket['mode']]}",
        "--file-perms=0777",  # A bucket has no modes, and scripts in it must run.
        *(f"--{name}={value}" for name, value in flags.items()),
        *(name for name, is_on in switches.items() if is_on),
    ]


def _start(rclone: Rclone, arguments: list[str], cache: Cache) -> subprocess.Popen[bytes]:
    """The login is in a file in memory. From the environment it would become part of the cache's paths."""
    environment = {name: value for name, value in os.environ.items() if name != MARKER_VARIABLE}
    lines = [f"[{REMOTE}]", *(f"{key} = {value}" for key, value in rclone.settings.items()), ""]
    with file_in_memory() as settings, cache.log.open("wb") as log:
        settings.write("\n".join(lines).encode())
        settings.flush()
        process = subprocess.Popen(
            [
                rclone.program,
                "mount",
                f"--config=/dev/fd/{settings.fileno()}",
                f"--cache-dir={cache.files}",
                *arguments,
            ],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment | without_others() | SPARED,
            pass_fds=[settings.fileno()],
            start_new_session=True,
        )
    cache.pid_file.write_text(str(process.pid))
    return process
