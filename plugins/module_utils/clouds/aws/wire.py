"""EC2's and STS's wire format: forms go out, and XML comes back."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from ...http import replies
from ...http.replies import Row


def form(fields: Mapping[str, Any]) -> dict[str, str]:
    """Nested fields as `Filter.1.Value.2`. None is left out."""
    return dict(_flattened("", fields))


def _flattened(prefix: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, (Mapping, list, tuple)):
        for name, member in value.items() if isinstance(value, Mapping) else enumerate(value, start=1):
            yield from _flattened(f"{prefix}{name}.", member)
    elif value is not None:
        yield prefix[:-1], str(value).lower() if isinstance(value, bool) else str(value)


def filters(wanted: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"Name": name, "Value": [one] if isinstance(one, str) else list(one)} for name, one in wanted.items()]


def parse(content: bytes) -> dict[str, Any]:
    """The root's name, with its content as dicts, lists and text. An empty list reads as an empty text."""
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    return {_name(root): _content(root)}


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _content(element: ElementTree.Element) -> Any:
    if len(element) == 0:
        return (element.text or "").strip()
    if _name(element[0]) == "item":
        return list(map(_content, element))
    return {_name(child): _content(child) for child in element}


def required_rows(value: object) -> list[Row]:
    return [] if value == "" else replies.rows(value)


def at(row: object, *path: str) -> Any:
    """The field at the end of that path, or None."""
    for name in path:
        row = replies.as_dict(row).get(name)
    return row


def text_at(row: object, *path: str) -> str | None:
    return replies.as_text(at(row, *path))
