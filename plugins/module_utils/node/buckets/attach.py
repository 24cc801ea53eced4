"""Putting a job's buckets in their places on a node."""

from __future__ import annotations

import contextlib
import fcntl
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...base.values import Json
from ..job.helper import say
from ..job.receiving import on_node, writable_place
from ..job.store import base_folder
from ..system.machine import Machine, NodeError
from . import mounts, programs
from .rclone import PARALLEL, TRANSFER_SECONDS, Access, Rclone, cause, remote

COPIES_AT_ONCE = 4


def attach(buckets: Sequence[Json], rclone_url: str, is_alone: bool) -> None:
    copies = []
    with (base_folder() / "mounting.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for bucket in sorted(buckets, key=lambda bucket: on_node(bucket["destination"])):
            try:
                place = writable_place(Machine({}, check_mode=False), on_node(bucket["destination"]))
                place = place.parent.resolve() / place.name
                with contextlib.suppress(OSError):  # A mount whose rclone has died cannot be looked at.
                    place = place.resolve()
                rclone, is_anonymous = _log_in(bucket, rclone_url)
                if bucket["mode"] == "COPY":
                    mounts.unmount(place, is_alone)
                    copies.append((rclone, bucket, place))
                    continue
                mounts.mount(rclone, bucket, place, bucket["read_only"] or is_anonymous, is_alone)
            except (NodeError, OSError) as error:
                raise _failure(bucket, str(error)) from None
    with ThreadPoolExecutor(COPIES_AT_ONCE) as pool:
        list(pool.map(lambda copy: _copy(*copy), copies))


def _log_in(bucket: Json, rclone_url: str) -> tuple[Rclone, bool]:
    """With the first of its logins that works. Also tells whether that is the anonymous one."""
    refusals = []
    for login in bucket["logins"]:
        rclone = Rclone(programs.rclone_for(login["settings"]["type"], rclone_url), login["settings"])
        if bucket["mode"] == "COPY" and len(bucket["logins"]) == 1 and not bucket["is_named"]:
            return rclone, False  # The copy itself will tell.
        access, refusal = rclone.look(bucket["name"], bucket["path"])
        if access is Access.MISSING and bucket["is_named"]:
            # Another rank may have made it just now, so what counts is a second look.
            made = rclone.make(bucket["name"])
            access, refusal = rclone.look(bucket["name"], "")[0], cause(made.stdout)
        if access is Access.GRANTED and bucket["must_write"]:
            refusal = rclone.refusal_to_write(bucket["name"], bucket["path"]) or ""
            access = Access.DENIED if refusal else access
        if access is Access.GRANTED:
            return rclone, login["kind"] == "anonymous"
        refusals.append(f"{login['kind']} access: {refusal}")
    raise NodeError("; ".join(refusals))


def _copy(rclone: Rclone, bucket: Json, place: Path) -> None:
    say(f"copying {bucket['address']} to {bucket['destination']}")
    # copyto takes one object as well as a folder.
    verb = "copy" if bucket["destination"].endswith("/") or place.is_dir() else "copyto"
    done = rclone.attempt(verb, *PARALLEL, remote(bucket["name"], bucket["path"]), str(place), timeout=TRANSFER_SECONDS)
    if done.returncode:
        raise _failure(bucket, cause(done.stdout))
    if not place.exists() and bucket["path"]:
        raise _failure(bucket, "the bucket has nothing under that path")
    if not place.exists():
        place.mkdir(parents=True)


def _failure(bucket: Json, reason: str) -> NodeError:
    verb = "copy" if bucket["mode"] == "COPY" else "mount"
    return NodeError(f"could not {verb} {bucket['address']}: {reason}")
