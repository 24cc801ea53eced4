"""Reading YAML that somebody else wrote.

Every scalar stays the text that was typed, so `1.10` and `no` reach the shell as they are. No error quotes the file,
which may hold secrets.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.base import text_files
from ...module_utils.base.errors import FleetError, invalid, printable

# With aliases expanded. Each value counts as its length plus VALUE_SIZE.
MAX_EXPANDED_SIZE = 4 * text_files.MAX_BYTES
VALUE_SIZE = 40
MAX_DEPTH = 20
_NUMBER_OR_SWITCH = re.compile(r"(?i)true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map|set|merge)")
_SLIPS = {
    "^```": "is a Markdown fence: remove it",
    r"^[ \w-]*:?\xa0": "has a no-break space: use a plain one",
    "^ *\t": "is indented with a tab: use spaces",
}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Bare(str):
    """A number, true or false, written without quotes."""

    __slots__ = ()


def read_text(path: Path) -> str:
    try:
        return text_files.read_text(path)
    except OSError as error:
        raise invalid(f"could not read {path}: {error.strerror}") from None


def load(text: str, source: str) -> Any:
    documents = load_all(text, source)
    if len(documents) > 1:
        raise invalid(f"{source} holds {len(documents)} YAML documents")
    return documents[0] if documents else None


def load_all(text: str, source: str) -> list[Any]:
    """Of mappings, lists, strings and None. Empty documents are left out."""
    try:
        return [one for one in _Builder(yaml.parse(text, _LOADER), source).documents() if one is not None]
    except yaml.MarkedYAMLError as error:
        where = f"{source}, line {error.problem_mark.line + 1}" if error.problem_mark else source
        problem = re.sub(r"'[^']{4,}'", "...", error.problem or "")
        raise invalid(f"{where}: this is not YAML ({problem})", _likely_cause(text)) from None
    except (yaml.YAMLError, UnicodeError):
        raise invalid(f"{source} holds a control character, which YAML does not allow") from None


def _likely_cause(text: str) -> str:
    for pattern, advice in _SLIPS.items():
        if slip := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, slip.start()) + 1
            return f"Line {line} {advice}."
    return "Check the indentation and the quotes."


class _Builder:
    def __init__(self, events: Iterator[Any], source: str) -> None:
        self._events = events
        self._source = source
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0

    def documents(self) -> list[Any]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [self._value(next(self._events), 0) for __ in starts]

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, "this alias has no finished anchor above it", "Quote text that starts with *.")
            value, size = self._anchors[str(event.anchor)]
            self._grow(event, size)
            return value
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            raise self._error(event, "YAML tags are not supported", "Quote text that starts with !.")
        if depth > MAX_DEPTH:
            raise self._error(event, "this is nested too deeply")
        size_before = self._size
        self._grow(event, VALUE_SIZE + len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            is_null = event.value in _NULLS and not event.style and not (event.tag or "").endswith(":str")
            is_bare = not (event.style or event.tag) and _NUMBER_OR_SWITCH.fullmatch(event.value)
            value = None if is_null else Bare(event.value) if is_bare else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._children():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise self._error(event, "a key must be text", "Quote a value that starts with {{.")
            if key in own:
                raise self._error(event, f"{printable(key)} is given twice")
            if key != "<<":
                own[key] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self._error(event, "<< merges mappings only")
                merged = {**other, **merged}
        return {**merged, **own}

    def _children(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _grow(self, event: Any, size: int) -> None:
        self._size += size
        if self._size > MAX_EXPANDED_SIZE:
            raise self._error(event, "with its aliases expanded, the file is too large")

    def _error(self, event: Any, problem: str, next_step: str = "") -> FleetError:
        return invalid(f"{self._source}, line {event.start_mark.line + 1}: {problem}", next_step)
