"""Listing the local files that a job needs, and picking those that a node lacks."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...module_utils.base.errors import invalid
from ...module_utils.node.job.receiving import Entry, digest
from ...module_utils.node.system.packing import pack
from .credentials import SecretFiles
from .ignoring import EVERYTHING, Rule, global_rules, inherited_rules, is_ignored, read_rules, tracked_though_ignored

_USER = os.getuid()


@dataclass(frozen=True)
class Mount:
    source: Path
    destination: str
    is_workdir: bool = False
    is_from_task: bool = False
    repository: str | None = None  # The address of a fresh clone, which is sent whole.


class Shipment:
    def __init__(
        self,
        mounts: Sequence[Mount],
        fetched_to: Path,
        cluster_options: Mapping[str, Any],
        dormant_clouds: Collection[str] = (),
    ) -> None:
        """What was fetched is never sent back, over the newer results on the nodes."""
        self._mounts = mounts
        self._fetched_to = str(fetched_to.resolve())
        try:
            self._entries = [dict(self._list(mount)) for mount in mounts]
        except OSError as error:
            raise invalid(f"could not read {error.filename}: {error.strerror}") from None
        self._refuse_credentials(cluster_options, dormant_clouds)

    def _refuse_credentials(self, cluster_options: Mapping[str, Any], dormant_clouds: Collection[str]) -> None:
        if not any(mount.is_from_task for mount in self._mounts):
            return
        named = [mount.source for mount in self._mounts if not (mount.is_from_task or mount.is_workdir)]
        secret_files = SecretFiles(cluster_options, named, dormant_clouds)
        for mount, entries in zip(self._mounts, self._entries, strict=True):
            source = mount.source.resolve()
            for name, entry in entries.items():
                if mount.is_from_task and entry[0] == "file":
                    secret_files.refuse(source / name)

    def listing(self) -> list[dict[str, Any]]:
        pairs = zip(self._mounts, self._entries, strict=True)
        return [{"destination": mount.destination, "entries": entries} for mount, entries in pairs]

    @cached_property
    def packed(self) -> str | None:
        return pack(self.listing()) if self._mounts else None

    def packed_part(self, keys: Iterable[str]) -> str:
        part: list[dict[str, Any]] = [{"destination": mount.destination, "entries": {}} for mount in self._mounts]
        for index, name in map(_place, keys):
            part[index]["entries"][name] = self._entries[index][name]
        return pack(part)

    def size_of(self, keys: Iterable[str]) -> int:
        return sum(self._entries[index][name][1] for index, name in map(_place, keys))

    def summary(self) -> list[str]:
        lines = []
        for mount, entries in zip(self._mounts, self._entries, strict=True):
            sizes = [entry[1] for entry in entries.values() if entry[0] == "file"]
            lines.append(
                f"{mount.repository or mount.source} goes to {mount.destination}: {describe(len(sizes), sum(sizes))}"
            )
        return lines

    def sizes(self, index: int) -> dict[str, int]:
        """Of the files of one mount."""
        return {name: entry[1] for name, entry in self._entries[index].items() if entry[0] == "file"}

    def outward_links(self) -> list[str]:
        """They arrive as links, to something that was not sent with them."""
        return [
            f"{mount.source / name} -> {entry[1]}"
            for mount, entries in zip(self._mounts, self._entries, strict=True)
            for name, entry in entries.items()
            if entry[0] == "link"
            and os.path.normpath(os.path.join(os.path.dirname(name), entry[1])).partition("/")[0] in ("", "..")
        ]

    def sort_out(self, doubtful: Mapping[str, str | None]) -> tuple[dict[str, str], list[str]]:
        """The paths of the files to send, and the keys of those that differ in their time alone."""
        changed, sources = {}, [str(mount.source) for mount in self._mounts]
        for key, remote_digest in doubtful.items():
            index, name = _place(key)
            if self._entries[index].get(name, [""])[0] != "file":
                raise invalid("the node asked for a file that is not part of the job")
            path = f"{sources[index]}/{name}" if name else sources[index]
            if remote_digest is None or remote_digest != digest(path):
                changed[key] = path
        return changed, [key for key in doubtful if key not in changed]

    def _list(self, mount: Mount) -> Iterator[tuple[str, Entry]]:
        source = mount.source.resolve()
        if not source.is_dir():
            if not source.is_file():
                raise invalid(f"{source} is neither a file nor a folder")
            yield "", _file(str(source), source.stat())
        elif mount.repository:
            yield from self._walk(source, "", None, [], frozenset())
        elif (source / ".skyignore").is_file():
            yield from self._walk(source, "", ".skyignore", [], frozenset())
        else:
            rules = global_rules(source) + (inherited_rules(source) if mount.is_workdir else [])
            yield from self._walk(source, "", ".gitignore", rules, tracked_though_ignored(source))

    def _walk(
        self, folder: Path, name: str, rule_file: str | None, rules: list[Rule], tracked: frozenset[str]
    ) -> Iterator[tuple[str, Entry]]:
        """Without a `rule_file`, nothing is left out."""
        yield name, ["folder"]
        rules = rules + (read_rules(folder / rule_file, folder) if rule_file and rules != [EVERYTHING] else [])
        for child in sorted(os.scandir(folder), key=lambda child: child.name):
            is_folder, child_name = child.is_dir(follow_symlinks=False), f"{name}/{child.name}" if name else child.name
            is_left_out = bool(rules) and is_ignored(child.path, is_folder, rules)
            # .git/config can hold the token that cloned it.
            if (child.name == ".git" and rule_file) or child.path == self._fetched_to:
                continue
            if is_left_out and child_name not in tracked:
                continue
            if is_folder:
                below = [EVERYTHING] if is_left_out else rules
                yield from self._walk(Path(child.path), child_name, rule_file, below, tracked)
            elif child.is_symlink():
                yield child_name, ["link", os.readlink(child.path)]
            elif child.is_file():
                yield child_name, _file(child.path, child.stat())


def _file(path: str, found: os.stat_result) -> Entry:
    is_own = found.st_uid == _USER and found.st_mode & stat.S_IRUSR
    if not (is_own or os.access(path, os.R_OK)):
        raise invalid(f"could not read {path}", "Change its permissions, or list it in .gitignore.")
    return ["file", found.st_size, found.st_mtime_ns, found.st_mode & 0o777 | stat.S_IRUSR]


def _place(key: str) -> tuple[int, str]:
    index, __, name = key.partition("/")
    return int(index), name


def describe(count: int, size: int) -> str:
    amount = f"{size / 1e3:.1f} kB" if size < 1e6 else f"{size / 1e6:,.1f} MB"
    return f"{count} file{'s' * (count != 1)}, {amount}"
