"""Many files as one stream, which neither side has to store or to hold in memory.

A file is a line of JSON, [key, mode, mtime in ns], and then its pieces, each after a line with its length. A length of
0 ends the file, and `null` the bundle. The receiver goes by the key, and decides itself where that leads.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from ..system import serving

# In place of a path: the bundle travels on the connection that carries the call.
STREAMED = "-"
PIECE_BYTES, MAX_LINE_BYTES = 1 << 18, 1 << 15


class BrokenBundleError(OSError):
    def __init__(self) -> None:
        super().__init__("the transfer of files broke off")


class Member(NamedTuple):
    key: str
    mode: int
    mtime_ns: int
    pieces: Iterable[bytes]  # To be read to its end before the next member.


def of_files(files: Iterable[tuple[str, str]]) -> Iterator[Member]:
    """From keys and paths. It takes the contents behind a link."""
    for key, path in files:
        with open(path, "rb", buffering=0) as file:
            found = os.fstat(file.fileno())
            yield Member(key, found.st_mode & 0o777, found.st_mtime_ns, _pieces_of(file, found.st_size))


def _pieces_of(file: IO[bytes], left: int) -> Iterator[bytes]:
    while left:
        if not (piece := file.read(min(left, PIECE_BYTES))):
            raise OSError(f"{file.name} shrank while it was read")
        left -= len(piece)
        yield piece


def write(stream: IO[bytes], members: Iterable[Member]) -> None:
    for member in members:
        stream.write(json.dumps(member[:3]).encode() + b"\n")
        for piece in member.pieces:
            stream.write(b"%d\n" % len(piece))
            stream.write(piece)
        stream.write(b"0\n")
    stream.write(b"null\n")
    stream.flush()


def read(stream: IO[bytes]) -> Iterator[Member]:
    while (line := stream.readline(MAX_LINE_BYTES)) != b"null\n":
        try:
            key, mode, mtime_ns = json.loads(line)
            member = Member(str(key), int(mode), int(mtime_ns), _pieces_in(stream))
        except (ValueError, TypeError):
            raise BrokenBundleError from None
        yield member


def _pieces_in(stream: IO[bytes]) -> Iterator[bytes]:
    while (line := stream.readline(20)) != b"0\n":
        length = int(line) if line.strip().isdigit() else 0
        if not 0 < length <= PIECE_BYTES or len(piece := stream.read(length)) < length:
            raise BrokenBundleError
        yield piece


@contextlib.contextmanager
def arriving(place: str | None) -> Iterator[Iterable[Member]]:
    if place in (None, STREAMED):
        yield read(sys.stdin.buffer) if place else ()
        return
    with open(str(place), "rb") as file:
        yield read(file)


def send(place: str, members: Iterable[Member]) -> None:
    if place == STREAMED:
        serving.say(serving.FILES)
        write(sys.stdout.buffer, members)
        return
    with open(place, "wb") as file:
        write(file, members)
