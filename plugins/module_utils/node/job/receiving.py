"""Making folders on a node match the controller's.

A mount has a `destination` and `entries` by relative path, where "" is the destination itself. An entry is
["folder"], ["link", target] or ["file", size, mtime in ns, mode].
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...base.files import atomic_write
from ...base.values import Json
from ..system.machine import Machine, NodeError, attempt
from ..system.mount_table import mounted
from ..system.stored import load
from .store import FORMAT, base_folder, write_json

Entry = list[Any]


def digest(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


def on_node(path: str) -> Path:
    """A relative path starts at home."""
    return Path(os.path.normpath(Path.home() / os.path.expanduser(path)))


class Receiver:
    def __init__(self, machine: Machine, mounts: Sequence[Json], may_delete: bool) -> None:
        self._machine = machine
        self._may_delete = may_delete
        self._mounts = [(writable_place(machine, on_node(one["destination"])), one["entries"]) for one in mounts]
        # Where mounts overlap, the later one holds.
        self._wanted: dict[Path, tuple[str, Entry]] = {
            root / name: (f"{index}/{name}", entry)
            for index, (root, entries) in enumerate(self._mounts)
            for name, entry in entries.items()
        }
        self._refuse_buckets()

    def _refuse_buckets(self) -> None:
        buckets = [Path(path) for path, kind in mounted().items() if kind == "fuse.rclone"]
        for root, entries in self._mounts:
            real = Path(os.path.realpath(root))
            for bucket in buckets:
                name = str(bucket.relative_to(real)) if bucket.is_relative_to(real) else None
                if real.is_relative_to(bucket) or any(one.startswith(f"{name}/") for one in entries if name):
                    raise NodeError(f"files would be sent into the bucket at {bucket}. Run: fusermount -u {bucket}")

    def compare(self) -> dict[str, str | None]:
        """Settles all but the files' contents. Gives each file that may differ, with its digest if it may not."""
        for root, __ in self._mounts:
            self._remove_withdrawn(root)
        doubtful: dict[str, str | None] = {}
        for path, (key, entry) in self._wanted.items():
            found = _fingerprint(path)
            if entry[0] != "file":
                self._make(path, entry, found)
            elif found[:2] != entry[:2]:
                doubtful[key] = None
            elif found != entry[:3]:
                doubtful[key] = digest(path)
            else:
                self._set_mode(path, entry)
        return doubtful

    def receive(self, archive: str | None, unchanged: Sequence[str]) -> None:
        files = {key: (path, entry) for path, (key, entry) in self._wanted.items()}
        for path, entry in (files[key] for key in unchanged):
            self._set_mode(path, entry)
            os.utime(path, ns=(entry[2], entry[2]))  # So that the next run need not read it.
        if archive:
            with tarfile.open(archive, "r|gz") as members:
                for member in members:
                    self._write(*files[member.pax_headers["key"]], members.extractfile(member))

    def remember(self) -> None:
        """Only what was sent, and has not changed since, may ever be removed."""
        for root, entries in self._mounts:
            sent = {name: _fingerprint(root / name) for name, entry in entries.items() if entry[0] != "folder"}
            earlier = _sent_to(root)
            if not self._may_delete:
                sent = {**earlier, **sent}
            if sent != earlier and not self._machine.check_mode:
                _list_of(root).parent.mkdir(parents=True, exist_ok=True)
                write_json(_list_of(root), {"destination": str(root), "files": sent})

    def _remove_withdrawn(self, root: Path) -> None:
        for name, sent in _sent_to(root).items():
            path = root / name
            wanted = self._wanted.get(path)
            is_withdrawn = wanted[1][0] != sent[0] if wanted else self._may_delete
            if is_withdrawn and _fingerprint(path) == sent and self._machine.change(f"remove {path}"):
                path.unlink()
                with contextlib.suppress(OSError):
                    while (path := path.parent) not in self._wanted and root in path.parents:
                        path.rmdir()

    def _make(self, path: Path, entry: Entry, found: Entry) -> None:
        # A link to a folder is kept: the user has put that part on another disk.
        is_there = path.is_dir() if entry[0] == "folder" else found == entry
        if entry[0] == "link" and found == ["other"] and path.is_dir() and any(path.iterdir()):
            self._machine.warnings.append(
                f"{path} is a link here, but a folder with contents on the node, which stays."
            )
        elif not is_there and self._machine.change(f"make {path}"):
            _clear(path, found)
            if entry[0] == "folder":
                path.mkdir()
            else:
                path.symlink_to(entry[1])

    def _set_mode(self, path: Path, entry: Entry) -> None:
        if stat.S_IMODE(path.stat().st_mode) != entry[3] and self._machine.change(f"set the mode of {path}"):
            path.chmod(entry[3])

    def _write(self, path: Path, entry: Entry, content: Any) -> None:
        if (found := _fingerprint(path))[0] != "file":
            _clear(path, found)
        # In one step, so that a running job never reads half a file.
        with atomic_write(path, entry[3]) as draft:
            shutil.copyfileobj(content, draft, 1 << 20)
            draft.flush()
            os.utime(draft.name, ns=(entry[2], entry[2]))


def writable_place(machine: Machine, destination: Path) -> Path:
    """A destination that only root could make becomes a link to a place in our home."""
    stand_in = base_folder() / "mounts" / destination.relative_to("/")
    if str(destination) in mounted():
        return destination
    if _fingerprint(destination) == ["link", str(stand_in)]:
        return stand_in
    if os.path.isdir(destination) and destination.stat().st_uid == os.getuid():
        return destination  # Beneath a bucket's mount it is left unwritable.
    if os.access(next(path for path in (destination, *destination.parents) if path.is_dir()), os.W_OK):
        return destination
    next_step = "Choose a destination under ~."
    if os.path.lexists(destination):
        raise NodeError(f"{destination} exists, and the login user cannot write there. {next_step}")
    if machine.change(f"link {destination} to {stand_in}"):
        script = 'mkdir -p "$1" && ln -s "$2" "$3"'
        arguments = map(str, (destination.parent, stand_in, destination))
        if attempt("sudo", "-n", "sh", "-c", script, "sh", *arguments).returncode:
            raise NodeError(f"only root can make {destination}, and there is no passwordless sudo. {next_step}")
    return stand_in


def _fingerprint(path: Path) -> Entry:
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return ["nothing"]
    if stat.S_ISLNK(found.st_mode):
        return ["link", os.readlink(path)]
    return ["file", found.st_size, found.st_mtime_ns] if stat.S_ISREG(found.st_mode) else ["other"]


def _clear(path: Path, found: Entry) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if found[0] == "other":
        try:
            path.rmdir()
        except OSError:
            raise NodeError(f"{path} is a folder with contents, where a file or link should go. Remove it.") from None
    elif found[0] != "nothing":
        path.unlink()


def _list_of(root: Path) -> Path:
    return base_folder() / "sent" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"


def _sent_to(root: Path) -> dict[str, Entry]:
    return dict(load(_list_of(root), FORMAT).get("files", {}))
