"""The Query protocol: nested forms in, XML out, with EC2's filters, pages and errors."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from ..server import ApiError, Reply

Json = dict[str, Any]

EC2 = "http://ec2.amazonaws.com/doc/2016-11-15/"
STS = "https://sts.amazonaws.com/doc/2011-06-15/"
_XML = {"Content-Type": "text/xml;charset=UTF-8"}
_AMZ_JSON = {"Content-Type": "application/x-amz-json-1.1"}


@dataclass(frozen=True)
class Call:
    region: str
    fields: Json  # A form's numbered keys have become lists. All its values are text.

    def required(self, name: str) -> Any:
        if name not in self.fields:
            raise refuse("MissingParameter", f"The request must contain the parameter {name}")
        return self.fields[name]


Action = Callable[[Call], Json]
Actions = dict[str, Action]


def parse_form(body: bytes) -> Json:
    tree: Json = {}
    for key, value in parse_qsl(body.decode(errors="replace"), keep_blank_values=True):
        *parents, last = key.split(".")
        branch = tree
        for name in parents:
            branch = branch.setdefault(name, {})
        branch[last] = value
    return dict(_with_lists(tree))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(map(str.isdigit, node)):
        return [_with_lists(node[number]) for number in sorted(node, key=int)]
    return {name: _with_lists(child) for name, child in node.items()}


def _element(name: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, Mapping):
        inside = "".join(_element(key, member) for key, member in value.items())
    elif isinstance(value, list):
        inside = "".join(_element("item", member) for member in value)
    else:
        inside = str(value).lower() if isinstance(value, bool) else escape(str(value))
    return f"<{name}>{inside}</{name}>" if inside else f"<{name}/>"


def xml_reply(root: str, content: Json, namespace: str = "", status: int = 200) -> Reply:
    opening = f'<{root} xmlns="{namespace}">' if namespace else f"<{root}>"
    inside = "".join(_element(*one) for one in content.items())
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n{opening}{inside}</{root}>'
    return Reply(status, text.encode(), _XML | {"x-amzn-RequestId": str(uuid.uuid4())})


def refuse(code: str, message: str, status: int = 400, service: str = "ec2") -> ApiError:
    error = {"Code": code, "Message": message}
    if service == "ec2":
        reply = xml_reply("Response", {"Errors": {"Error": error}, "RequestID": uuid.uuid4()}, status=status)
    elif service == "sts":
        reply = xml_reply("ErrorResponse", {"Error": {"Type": "Sender", **error}}, STS, status)
    else:
        reply = Reply(status, {"__type": code, "message": message}, _AMZ_JSON)
    return ApiError(reply.status, reply.body, reply.headers)


def bad_value(message: str) -> ApiError:
    return refuse("InvalidParameterValue", message)


def bad_combination(message: str) -> ApiError:
    return refuse("InvalidParameterCombination", message)


def checked_tags(entries: Iterable[Json], present: Mapping[str, str] | None = None) -> dict[str, str]:
    new = {tag["Key"]: tag.get("Value", "") for tag in entries}
    if any(key.lower().startswith("aws:") or not 0 < len(key) <= 128 or len(one) > 256 for key, one in new.items()):
        raise bad_value("A tag is too long, or has a reserved prefix.")
    if len(tags := {**(present or {}), **new}) > 50:
        raise refuse("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
    return tags


def tags_by_kind(call: Call, *kinds: str) -> dict[str, dict[str, str]]:
    given = {one["ResourceType"]: checked_tags(one.get("Tag", ())) for one in call.fields.get("TagSpecification", ())}
    if strays := given.keys() - set(kinds):
        raise bad_value(f"'{min(strays)}' is not a valid taggable resource type for this operation.")
    return {kind: given.get(kind, {}) for kind in kinds}


def tag_set(tags: Mapping[str, str]) -> list[Json] | None:
    return [{"key": key, "value": value} for key, value in tags.items()] or None


def filtered(call: Call, views: Iterable[Json], **fields: str) -> list[Json]:
    """`fields` give the field of a view for each filter that the call knows, with _ for - in its name."""

    def values_of(view: Json, name: str) -> list[str]:
        tags = {tag["key"]: tag["value"] for tag in view.get("tagSet") or ()}
        if name == "tag-key":
            return list(tags)
        value = tags.get(name[4:]) if name.startswith("tag:") else view.get(fields[name.replace("-", "_")])
        return [] if value is None else [str(value).lower() if isinstance(value, bool) else value]

    asked = call.fields.get("Filter", ())
    for name in (one["Name"] for one in asked):
        if not name.startswith(("tag:", "tag-key")) and name.replace("-", "_") not in fields:
            raise bad_value(f"The filter '{name}' is invalid")
    return [
        view
        for view in views
        if all(
            any(fnmatchcase(value, pattern) for value in values_of(view, one["Name"]) for pattern in one["Value"])
            for one in asked
        )
    ]


def page(call: Call, rows: list[Json], largest: int, page_size: int) -> tuple[list[Json], str | None]:
    """AWS may give fewer than were asked for."""
    size, start = int(call.fields.get("MaxResults", largest)), int(call.fields.get("NextToken", "page-0")[5:])
    if not 5 <= size <= largest:
        raise bad_value(f"Value ( {size} ) for parameter maxResults is invalid.")
    end = start + min(size, page_size)
    return rows[start:end], f"page-{end}" if end < len(rows) else None
