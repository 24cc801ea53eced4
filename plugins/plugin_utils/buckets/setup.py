"""What the controller does about a job's buckets: checks them before anything is rented, makes them, and fills them."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.base.errors import FleetError, Kind, invalid
from ...module_utils.base.parallel import map_or_raise
from ...module_utils.node.buckets.rclone import PARALLEL, TRANSFER_SECONDS, Access, Rclone, cause, remote
from ..job.sending import describe
from . import scratch
from .access import HOME_CLOUDS, IDENTITY_OPTIONS, NAMED, OPTION, BucketAccess
from .entries import Bucket

_VERBS = {"COPY": "is copied to", "MOUNT": "is mounted at", "MOUNT_CACHED": "is mounted, with a cache, at"}
_NAME_ONE = f"Name a credential for it in {OPTION}."


@dataclass(frozen=True)
class Finding:
    bucket: Bucket
    access: Access
    cloud: str | None = None  # The one whose nodes alone can reach it.
    warning: str | None = None

    @property
    def line(self) -> str:
        bucket, new = self.bucket, " (new)" * (self.access is Access.MISSING)
        return f"{bucket.address}{new} {_VERBS[bucket.mode]} {bucket.destination}"


class BucketSetup:
    def __init__(self, access: BucketAccess, has_identity: Callable[[str], bool], check_mode: bool) -> None:
        """`has_identity` tells whether nodes of that cloud may be used, and would have an identity."""
        self._access = access
        self._has_identity = has_identity
        self._check_mode = check_mode

    def check(self, buckets: Sequence[Bucket]) -> list[Finding]:
        """Raises what is sure to fail on the nodes. Check mode writes nothing."""
        return map_or_raise(self._check, buckets)

    def _check(self, bucket: Bucket) -> Finding:
        login = self._access.logins(bucket, None)[0]
        is_named = login.kind == NAMED
        if bucket.uploads and not (is_named and shutil.which("rclone")):
            raise invalid(f"uploading to {bucket.root} needs rclone on the controller, and a credential", _NAME_ONE)
        if not is_named and bucket.is_named:
            return self._by_identity(bucket, "it is to be made or written to")
        if not shutil.which("rclone"):
            return _unconfirmed(bucket, "the controller has no rclone")
        rclone = Rclone("rclone", login.settings)
        access, refusal = rclone.look(bucket.name, bucket.path)
        if access is Access.UNKNOWN:
            return _unconfirmed(bucket, refusal)
        if access is Access.DENIED and not is_named:
            return self._by_identity(bucket, "it is not public")
        if access is Access.DENIED:
            raise FleetError(Kind.AUTH, f"{bucket.address} refuses the credential in {OPTION}: {refusal}")
        if access is Access.MISSING and not bucket.is_named:
            raise invalid(
                f"there is no bucket {bucket.root}", "To have it made, give its name and store, not its address."
            )
        if access is Access.GRANTED and bucket.must_write:
            if self._check_mode:
                return Finding(bucket, access, warning=f"Check mode did not try writing to {bucket.root}.")
            if refused := rclone.refusal_to_write(bucket.name, bucket.path):
                raise FleetError(Kind.AUTH, f"the credential in {OPTION} cannot write to {bucket.root}: {refused}")
        return Finding(bucket, access)

    def _by_identity(self, bucket: Bucket, why: str) -> Finding:
        cloud = HOME_CLOUDS.get(str(bucket.store))
        kinds = len(self._access.logins(bucket, cloud))
        if not cloud or kinds == 1 or not self._has_identity(cloud):
            other = f" On {cloud.upper()}, {IDENTITY_OPTIONS[cloud]} serves too." if cloud in IDENTITY_OPTIONS else ""
            raise FleetError(Kind.AUTH, f"the nodes would have no access to {bucket.root}: {why}", _NAME_ONE + other)
        stays = "" if bucket.persistent else " It is never deleted, since the controller does not make it."
        warning = f"Access to {bucket.root} is not confirmed: the nodes will use their own identity on {cloud}.{stays}"
        return Finding(bucket, Access.UNKNOWN, cloud, warning)

    def make(self, bucket: Bucket, cluster: str) -> bool:
        """True if it was missing. One that the controller cannot reach is left to the nodes."""
        login = self._access.logins(bucket, None)[0]
        if login.kind != NAMED or not shutil.which("rclone"):
            return False
        rclone = Rclone("rclone", login.settings)
        access = rclone.look(bucket.name, "")[0] if bucket.is_named else Access.GRANTED
        if access is Access.GRANTED:
            scratch.keep_if_shared(rclone, bucket, cluster)
        if access is not Access.MISSING:
            return False
        done = rclone.make(bucket.name)
        if done.returncode:
            raise FleetError(Kind.AUTH, f"could not make {bucket.root}: {cause(done.stdout)}")
        if not bucket.persistent:
            scratch.claim(rclone, bucket, cluster, self._access)
        return True

    def upload(self, bucket: Bucket, source: Path, place: str, files: dict[str, int]) -> str:
        """`files` are sizes by name. rclone reads them itself, and skips those that are there. Nothing is deleted."""
        line = f"{source} goes to {bucket.root}: {describe(len(files), sum(files.values()))}"
        if self._check_mode:
            return line
        rclone, target = Rclone("rclone", self._access.logins(bucket, None)[0].settings), remote(bucket.name, place)
        with tempfile.NamedTemporaryFile("w", errors="surrogateescape") as listing:
            listing.write("".join(f"{name}\n" for name in files))
            listing.flush()
            command = ("copy", f"--files-from-raw={listing.name}") if source.is_dir() else ("copyto",)
            done = rclone.attempt(*command, *PARALLEL, str(source.resolve()), target, timeout=TRANSFER_SECONDS)
        if done.returncode:
            raise FleetError(Kind.UNAVAILABLE, f"could not upload {source} to {bucket.root}: {cause(done.stdout)}")
        return line


def _unconfirmed(bucket: Bucket, why: str) -> Finding:
    return Finding(bucket, Access.UNKNOWN, warning=f"Access to {bucket.address} is not confirmed: {why}.")
