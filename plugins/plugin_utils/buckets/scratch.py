"""Buckets that we made for a task that says `persistent: false`, which go when their cluster does.

One is deleted only if the controller's record and a mark in the bucket both say so.
"""

from __future__ import annotations

import json
import re
import secrets
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ...module_utils.base.errors import FleetError, invalid
from ...module_utils.base.files import atomic_write, state_folder
from ...module_utils.node.buckets.rclone import QUICKLY, TRANSFER_SECONDS, Access, Rclone, cause, remote
from ...module_utils.node.system import stored
from ...module_utils.node.system.machine import NodeError
from .access import NAMED, OPTION, BucketAccess
from .entries import Bucket

MARK = ".gpufleet-bucket.json"
FORMAT = 1


def _folder(cluster: str) -> Path:
    return state_folder() / "buckets" / re.sub(r"[^a-z0-9-]", "_", cluster.strip().lower())


def claim(rclone: Rclone, bucket: Bucket, cluster: str, access: BucketAccess) -> None:
    """For a bucket that has just been made. Hosts that we did not rent have no `cluster`, and keep their buckets."""
    if not cluster:
        return
    mark = {"format": FORMAT, "cluster": cluster, "token": secrets.token_hex(16)}
    scopes = [scope for scope in access.from_environment if scope in (bucket.store, bucket.root)]
    record = {**mark, "store": bucket.store, "name": bucket.name, "access": scopes}
    _folder(cluster).mkdir(parents=True, exist_ok=True)
    with atomic_write(_folder(cluster) / f"{stored.digest(bucket.root)}.json", durable=True) as draft:
        draft.write(json.dumps(record).encode())
    rclone.attempt("rcat", *QUICKLY, remote(bucket.name, MARK), input=json.dumps(mark))


def keep_if_shared(rclone: Rclone, bucket: Bucket, cluster: str) -> None:
    """Once another cluster or a persistent task has used it, it holds work that is not ours to delete."""
    mark = _read_mark(rclone, bucket)
    if mark and (mark.get("cluster") != cluster or (bucket.is_named and bucket.persistent)):
        rclone.attempt("deletefile", *QUICKLY, remote(bucket.name, MARK))


def _read_mark(rclone: Rclone, bucket: Bucket) -> dict[str, object] | None:
    """Empty if it has none, and None if that cannot be told."""
    done = rclone.attempt("cat", *QUICKLY, "--count=1000", remote(bucket.name, MARK), stderr=subprocess.DEVNULL)
    try:
        return None if done.returncode not in (0, 3, 4) else dict(json.loads(done.stdout or "{}"))
    except (ValueError, TypeError):
        return {}


def delete_all(cluster: str, given: object, check_mode: bool) -> Iterator[tuple[bool, str]]:
    """For each of a cluster that is gone: whether it was deleted, and a line that says so. Nothing is raised."""
    for path in sorted(_folder(cluster).glob("*.json")):
        try:
            record = stored.load(path, FORMAT)
            bucket = Bucket("", record["store"], record["name"], "COPY")
        except (NodeError, LookupError, AttributeError) as error:
            yield False, f"A bucket stays, since its record {path} cannot be read ({error})."
            continue
        try:
            access = BucketAccess(given or record["access"])
            outcome = _delete(bucket, record["token"], access, check_mode)
        except FleetError as error:
            yield False, f"{bucket.root} stays: {error.problem}. Run down again, with {OPTION}."
            continue
        if not check_mode:
            path.unlink(missing_ok=True)
        yield outcome


def _delete(bucket: Bucket, token: str, access: BucketAccess, check_mode: bool) -> tuple[bool, str]:
    login = access.logins(bucket, None)[0]
    if login.kind != NAMED:
        raise invalid("no credential is named for it")
    rclone = Rclone("rclone", login.settings)
    found, refusal = rclone.look(bucket.name, "")
    if found is Access.MISSING:
        return False, f"{bucket.root} is gone already."
    mark = _read_mark(rclone, bucket) if found is Access.GRANTED else None
    if mark is None:
        raise invalid(refusal or "its mark could not be read")
    if mark.get("token") != token:
        return False, f"{bucket.root} stays: other work has used it since it was made."
    if check_mode:
        return True, f"Would delete {bucket.root}, as its task says persistent: false."
    # The mark goes last, so that a deletion which is cut short can be finished.
    for command in (("delete", f"--exclude=/{MARK}"), ("purge",)):
        done = rclone.attempt(*command, remote(bucket.name), timeout=TRANSFER_SECONDS)
        if done.returncode:
            raise invalid(cause(done.stdout))
    return True, f"Deleted {bucket.root}, as its task says persistent: false."
