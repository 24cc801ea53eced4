"""Packing a job's logs and results for the controller."""

from __future__ import annotations

import glob
import os
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path


def find(patterns: Sequence[str], workdir: Path) -> tuple[dict[str, Path], list[str]]:
    """The files by the name that each gets on the controller, and the patterns that matched nothing."""
    files, unmatched = {}, []
    for pattern in patterns:
        whole = os.path.join(glob.escape(str(workdir)), os.path.expanduser(pattern))
        matches = [Path(os.path.normpath(match)) for match in glob.glob(whole, recursive=True)]
        if not matches:
            unmatched.append(pattern)
        for path in (path for match in matches for path in _files_in(match)):
            base = next(base for base in (workdir, Path.home(), Path("/")) if base in path.parents)
            files[str(path.relative_to(base))] = path
    return files, unmatched


def _files_in(path: Path) -> Iterator[Path]:
    def refuse_to_skip(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    if path.is_dir():
        for folder, __, names in os.walk(path, onerror=refuse_to_skip):
            yield from filter(Path.is_file, (Path(folder, name) for name in names))
    elif path.is_file():
        yield path


def fingerprint(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns]


def add_file(archive: tarfile.TarFile, path: Path, key: str) -> None:
    """Its contents, even behind a link. The receiver goes by the key, and never unpacks by a member's name."""
    with path.open("rb") as file:
        found = os.fstat(file.fileno())
        member = tarfile.TarInfo("file")
        member.size, member.mode = found.st_size, found.st_mode & 0o777
        member.pax_headers = {"key": key, "mtime_ns": str(found.st_mtime_ns)}
        archive.addfile(member, file)


def write_archive(path: str, files: Mapping[str, Path]) -> None:
    with tarfile.open(path, "w") as archive:
        for key, file in files.items():
            if file.exists():  # A running job may have rotated it away.
                add_file(archive, file, key)
