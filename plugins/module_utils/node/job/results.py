"""Packing a job's logs and results for the controller."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import bundle
from .container import Container
from .container_options import inside
from .store import Job

# Marks a pattern of job_fetch that need not match.
OPTIONAL = "optional:"


def find(patterns: Sequence[str], workdir: Path, job: Job | None = None) -> tuple[dict[str, Path], list[str]]:
    """The files by the name that each gets on the controller, and the patterns that should have given one."""
    files, unmatched = {}, []
    container = Container.of(job) if job else None
    for pattern in patterns:
        bare = pattern.removeprefix(OPTIONAL).strip()
        whole = os.path.join(glob.escape(str(workdir)), os.path.expanduser(bare))
        bases = [workdir, Path.home(), Path("/")]
        if job and container and bare.startswith(("/", "~")) and not container.is_shared(inside(bare, container.home)):
            whole, copies = inside(bare, container.home), job.container_copies
            container.copy_out(re.split(r"/[^/]*[*?\[]", whole)[0] or "/.none", copies)
            whole, bases = glob.escape(str(copies)) + whole, [copies / container.home.lstrip("/"), copies]
        matches = [Path(os.path.normpath(match)) for match in glob.glob(whole, recursive=True)]
        found = [path for match in matches for path in _files_in(match, ())]
        if not found and not pattern.startswith(OPTIONAL):
            unmatched.append(pattern)
        for path in found:
            base = next(base for base in bases if base in path.parents)
            files[str(path.relative_to(base))] = path
    return files, unmatched


def _files_in(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, since checkpoints often lie on another disk, but not back up to where they came from."""
    if path.is_file():
        yield path
    elif path.is_dir():
        real = path.resolve()
        if any(real == folder or real in folder.parents for folder in above):
            return
        with contextlib.suppress(FileNotFoundError):
            for child in sorted(path.iterdir()):
                yield from _files_in(child, (*above, real))


def fingerprint(path: Path) -> list[int]:
    found = path.stat()
    return [found.st_size, found.st_mtime_ns]


def members(files: Mapping[str, Path]) -> Iterator[bundle.Member]:
    """A running job may have rotated some of them away."""
    return bundle.of_files((key, str(path)) for key, path in files.items() if path.exists())
