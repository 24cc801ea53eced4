"""Making folders on a node match the controller's.

A mount has a `destination` and `entries` by relative path, where "" is the destination itself. An entry is
["folder"], ["link", target] or ["file", size, mtime in ns, mode].
Paths are strings here: for many thousand files, pathlib costs more than the disk.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...base.values import Json
from ..system.machine import Machine, NodeError, attempt
from ..system.mount_table import mounted
from ..system.stored import load
from .bundle import PIECE_BYTES, Member
from .store import FORMAT, base_folder, write_json

Entry = list[Any]


def digest(path: str) -> str:
    hashed = hashlib.sha256()
    with open(path, "rb") as file:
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
        self._mounts = [(str(writable_place(machine, on_node(one["destination"]))), one["entries"]) for one in mounts]
        # Where mounts overlap, the later one holds.
        self._wanted: dict[str, tuple[str, Entry]] = {
            _below(root, name): (f"{index}/{name}", entry)
            for index, (root, entries) in enumerate(self._mounts)
            for name, entry in entries.items()
        }
        self._earlier = {root: dict(load(_list_of(root), FORMAT).get("files", {})) for root, __ in self._mounts}
        self._settled: dict[str, Entry] = {}  # The fingerprints of what is as the controller has it.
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
            found, mode = _look_at(path)
            if entry[0] != "file":
                self._make(Path(path), entry, found)
            elif found == entry[:3]:
                self._set_mode(path, entry, mode)
                self._settled[path] = found
            else:
                doubtful[key] = digest(path) if found[:2] == entry[:2] else None
        return doubtful

    def receive(self, members: Iterable[Member], unchanged: Sequence[str]) -> None:
        files = {key: (path, entry) for path, (key, entry) in self._wanted.items()}
        for path, entry in (files[key] for key in unchanged):
            self._set_mode(path, entry, _look_at(path)[1])
            os.utime(path, ns=(entry[2], entry[2]))  # So that the next run need not read it.
            self._settled[path] = _fingerprint(path)
        draft_name = f"/.gpufleet-{os.urandom(6).hex()}"
        for member in members:
            path, entry = files[member.key]
            _write(path, path.rpartition("/")[0] + draft_name, entry, member.pieces)
            self._settled[path] = _fingerprint(path)

    def remember(self) -> None:
        """Only what was sent, and has not changed since, may ever be removed."""
        for root, entries in self._mounts:
            earlier = self._earlier[root]
            sent = {name: one for name, one in earlier.items() if name in entries} if self._may_delete else {**earlier}
            sent.update((name, found) for name in entries if (found := self._settled.get(_below(root, name))))
            if sent != earlier and not self._machine.check_mode:
                _list_of(root).parent.mkdir(parents=True, exist_ok=True)
                write_json(_list_of(root), {"destination": root, "files": sent})

    def _remove_withdrawn(self, root: str) -> None:
        for name, sent in self._earlier[root].items():
            wanted = self._wanted.get(place := _below(root, name))
            is_withdrawn = wanted[1][0] != sent[0] if wanted else self._may_delete
            is_ours = is_withdrawn and sent[0] in ("file", "link") and _fingerprint(place) == sent
            if is_ours and self._machine.change(f"remove {place}"):
                (path := Path(place)).unlink()
                with contextlib.suppress(OSError):
                    while str(path := path.parent) not in self._wanted and Path(root) in path.parents:
                        path.rmdir()

    def _make(self, path: Path, entry: Entry, found: Entry) -> None:
        if entry[0] == "link" and found == ["other"] and path.is_dir() and any(path.iterdir()):
            self._machine.warnings.append(
                f"{path} is a link here, but a folder with contents on the node, which stays."
            )
            return
        # A link to a folder is kept: the user has put that part on another disk.
        is_there = path.is_dir() if entry[0] == "folder" else found == entry
        if not is_there and self._machine.change(f"make {path}"):
            _clear(path, found)
            if entry[0] == "folder":
                path.mkdir()
            else:
                path.symlink_to(entry[1])
        if entry[0] == "link":
            self._settled[str(path)] = entry

    def _set_mode(self, path: str, entry: Entry, mode: int) -> None:
        if mode != entry[3] and self._machine.change(f"set the mode of {path}"):
            os.chmod(path, entry[3])


def _write(path: str, draft: str, entry: Entry, pieces: Iterable[bytes]) -> None:
    """In one step, so that a running job never reads half a file."""
    found = _fingerprint(path)
    if found[0] == "other" or (found[0] == "nothing" and not os.path.isdir(draft.rpartition("/")[0])):
        _clear(Path(path), found)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", PIECE_BYTES >> 4) as file:
            file.writelines(pieces)
            file.flush()
            os.fchmod(file.fileno(), entry[3])
            os.utime(file.fileno(), ns=(entry[2], entry[2]))
        os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def writable_place(machine: Machine, destination: Path) -> Path:
    """A destination that only root could make becomes a link to a place in our home."""
    stand_in = base_folder() / "mounts" / destination.relative_to("/")
    if str(destination) in mounted():
        return destination
    if _fingerprint(str(destination)) == ["link", str(stand_in)]:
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


def _below(root: str, name: str) -> str:
    return (f"{root}/{name}" if root != "/" else f"/{name}") if name else root


def _fingerprint(path: str) -> Entry:
    return _look_at(path)[0]


def _look_at(path: str) -> tuple[Entry, int]:
    """Its fingerprint and its mode."""
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ["nothing"], 0
    if stat.S_ISREG(found.st_mode):
        return ["file", found.st_size, found.st_mtime_ns], stat.S_IMODE(found.st_mode)
    return ["link", os.readlink(path)] if stat.S_ISLNK(found.st_mode) else ["other"], 0


def _clear(path: Path, found: Entry) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if found[0] == "other":
        try:
            path.rmdir()
        except OSError:
            raise NodeError(f"{path} is a folder with contents, where a file or link should go. Remove it.") from None
    elif found[0] != "nothing":
        path.unlink()


def _list_of(root: str) -> Path:
    return base_folder() / "sent" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.json"
