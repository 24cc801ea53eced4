"""Where jobs' records lie: in a folder or in a bucket. In both, a reader sees all of a write or none of it."""

from __future__ import annotations

import contextlib
import json
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, Kind, printable
from ...module_utils.base.files import atomic_write, state_folder
from ...module_utils.base.values import Json
from ...module_utils.node.buckets.rclone import QUICKLY, Access, Rclone, cause, remote
from ...module_utils.node.system.stored import digest

REQUEST_SECONDS, TRANSFER_SECONDS = 40, 600
_NOT_FOUND = (3, 4)


class StoreError(FleetError):
    def __init__(self, where: object, why: object) -> None:
        problem = f"could not use the job records in {where}: {printable(why)}"
        super().__init__(Kind.UNAVAILABLE, problem, "Check job_records, and run again.")


class Store(Protocol):
    address: str

    def list(self, folder: str) -> dict[str, float]:
        """The files below it, each with the time of its last write on the store's own clock."""

    def read(self, path: str) -> bytes | None: ...

    def write(self, path: str, content: bytes) -> None: ...

    def delete(self, path: str) -> None: ...

    def working_copy(self, path: str) -> Path:
        """A file on this machine to append to, with what the store has of it."""

    def push(self, path: str) -> None:
        """Stores the working copy."""


def open_store(where: Json) -> Store:
    return BucketStore(**where) if "bucket" in where else FolderStore(Path(where["folder"]))


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.address = str(root)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(self.address, error) from None

    def list(self, folder: str) -> dict[str, float]:
        found = {}
        with self._explained():
            for path in (self._root / folder).rglob("*"):
                with contextlib.suppress(FileNotFoundError):
                    if path.is_file():
                        found[str(path.relative_to(self._root / folder))] = path.stat().st_mtime
        return found

    def read(self, path: str) -> bytes | None:
        with self._explained(), contextlib.suppress(FileNotFoundError):
            return (self._root / path).read_bytes()
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._explained(), atomic_write(self.working_copy(path), 0o644, durable=True) as draft:
            draft.write(content)

    def delete(self, path: str) -> None:
        with self._explained():
            (self._root / path).unlink(missing_ok=True)

    def working_copy(self, path: str) -> Path:
        with self._explained():
            self._root.mkdir(parents=True, exist_ok=True, mode=0o700)
            (self._root / path).parent.mkdir(parents=True, exist_ok=True)
        return self._root / path

    def push(self, path: str) -> None:
        """It is in its place already."""


class BucketStore:
    def __init__(self, address: str, bucket: str, path: str, login: Mapping[str, str]) -> None:
        self.address = address
        self._top = remote(bucket, path)
        self._rclone = Rclone("rclone", login)
        self._copies = FolderStore(state_folder() / "job-output" / digest(address))
        self._pulled: set[str] = set()
        # A bucket that is not there would otherwise read as one without records.
        found, refusal = self._rclone.look(bucket, path)
        if found is not Access.GRANTED:
            raise StoreError(address, refusal)

    def _ask(self, *arguments: str, timeout: float = REQUEST_SECONDS, **options: Any) -> str:
        done = self._rclone.attempt(*arguments, *QUICKLY, stderr=subprocess.PIPE, timeout=timeout, **options)
        may_lack = arguments[0] in ("lsjson", "deletefile")
        if done.returncode and not (may_lack and done.returncode in _NOT_FOUND):
            raise StoreError(self.address, cause(done.stderr or done.stdout))
        return "" if done.returncode else done.stdout

    def _rows(self, folder: str, *flags: str) -> dict[str, Json]:
        flags += ("--files-only", "--no-mimetype", "--use-server-modtime")
        return {row["Path"]: row for row in json.loads(self._ask("lsjson", f"{self._top}/{folder}", *flags) or "[]")}

    def _row(self, path: str) -> Json | None:
        """rclone reads an object that is not there as an empty one."""
        folder, __, name = path.rpartition("/")
        return self._rows(folder).get(name)

    def list(self, folder: str) -> dict[str, float]:
        times = {name: values.as_datetime(row["ModTime"]) for name, row in self._rows(folder, "--recursive").items()}
        return {name: time.timestamp() for name, time in times.items() if time}

    def read(self, path: str) -> bytes | None:
        return self._ask("cat", f"{self._top}/{path}").encode() if self._row(path) else None

    def write(self, path: str, content: bytes) -> None:
        self._ask("rcat", f"{self._top}/{path}", input=content.decode())

    def delete(self, path: str) -> None:
        if self._row(path):
            self._ask("deletefile", f"{self._top}/{path}")

    def working_copy(self, path: str) -> Path:
        copy = self._copies.working_copy(path)
        row = None if path in self._pulled else self._row(path)
        if row and row["Size"] > (copy.stat().st_size if copy.exists() else 0):
            self._ask("copyto", f"{self._top}/{path}", str(copy), timeout=TRANSFER_SECONDS)
        self._pulled.add(path)
        return copy

    def push(self, path: str) -> None:
        if (copy := self.working_copy(path)).exists():
            self._ask("copyto", "--size-only", str(copy), f"{self._top}/{path}", timeout=TRANSFER_SECONDS)
