"""What Google's APIs share: links, error shapes, filters, field masks and pages."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..server import ApiError, Reply, Request

Json = dict[str, Any]
Routes = dict[str, Callable[..., Reply]]
Mask = dict[str, Any]

KINDS = {
    "acceleratorTypes": "acceleratorType",
    "disks": "disk",
    "firewalls": "firewall",
    "images": "image",
    "instanceGroupManagers": "instanceGroupManager",
    "instances": "instance",
    "instanceTemplates": "instanceTemplate",
    "machineImages": "machineImage",
    "machineTypes": "machineType",
    "networks": "network",
    "operations": "operation",
    "reservations": "reservation",
    "resizeRequests": "instanceGroupManagerResizeRequest",
    "subnetworks": "subnetwork",
}
LINK = "https://www.googleapis.com/compute/v1/"
NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
# Parts of routes. Each captures its path from `projects/` on.
GLOBAL = r"/compute/v1/(projects/[^/]+/global)"
REGION = r"/compute/v1/(projects/[^/]+/regions/[^/]+)"
ZONE = r"/compute/v1/(projects/[^/]+/zones/[^/]+)"


@dataclass(frozen=True)
class Failure:
    """What an operation ends with."""

    code: str
    status: int
    message: str


def api_error(status: int, reason: str, message: str) -> ApiError:
    errors = [{"domain": "global", "reason": reason, "message": message}]
    return ApiError(status, {"error": {"code": status, "message": message, "errors": errors}})


def rpc_error(status: int, name: str, message: str, *details: Json) -> ApiError:
    return ApiError(
        status, {"error": compact({"code": status, "message": message, "status": name, "details": details})}
    )


def invalid(field: str, why: str) -> ApiError:
    return api_error(400, "invalid", f"Invalid value for field 'resource.{field}': {why}")


def not_found(path: str) -> ApiError:
    return api_error(404, "notFound", f"The resource '{path}' was not found")


def in_use(path: str, user: str) -> ApiError:
    return api_error(400, "resourceInUseByAnotherResource", f"The resource '{path}' is already being used by '{user}'")


def check_name(field: str, name: object) -> str:
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise invalid(field, f"'{name}'. Must be a match of regex '{NAME.pattern}'")
    return name


def check_labels(labels: Mapping[str, Any]) -> None:
    for key, value in labels.items():
        if not re.fullmatch(r"[a-z][-_a-z0-9]{0,62}", key) or not re.fullmatch(r"[-_a-z0-9]{0,63}", value):
            raise invalid("labels", f"The label '{key}' violates format constraints")
    if len(labels) > 64:
        raise invalid("labels", "There are more than 64")


def check_fields(body: object, known: str) -> Json:
    if not isinstance(body, dict):
        raise api_error(400, "parseError", "Invalid JSON payload received")
    if unknown := body.keys() - set(known.split()):
        raise api_error(400, "invalid", f"Invalid JSON payload received. Unknown name '{min(unknown)}'")
    return body


def path_of(reference: str, project: str) -> str:
    """A link, a path or a partial path, from `projects/` on."""
    path = reference.removeprefix(LINK)
    return path if path.startswith("projects/") else f"projects/{project}/{path}"


def last(path: str) -> str:
    return path.rpartition("/")[2]


def region_of(zone: str) -> str:
    return last(zone).rpartition("-")[0]


def compact(row: Mapping[str, Any]) -> Json:
    """Google leaves out what is empty."""
    return {key: value for key, value in row.items() if value not in (None, [], (), {}, "")}


def page(rows: Mapping[str, Json], request: Request, size: int) -> tuple[dict[str, Json], str | None]:
    """The rows that pass the filter and follow the token, and the next token."""
    wanted = int(request.query.get("maxResults") or request.query.get("pageSize") or size)
    if "maxResults" in request.query and wanted > 500:
        raise api_error(400, "invalid", "Invalid value for field 'maxResults': Must be no greater than 500")
    passes, after = _parse_filter(request.query.get("filter", "")), request.query.get("pageToken", "")
    keys = sorted(key for key, row in rows.items() if key > after and passes(row))
    shown = keys[: min(wanted, size)]
    return {key: rows[key] for key in shown}, shown[-1] if len(keys) > len(shown) else None


@lru_cache(maxsize=256)
def _parse_filter(text: str) -> Callable[[Json], bool]:
    if not text:
        return lambda _: True
    if pattern := re.fullmatch(r'(\w+) (eq|ne) "(.*)"', text):
        return lambda row: bool(re.fullmatch(pattern[3], row.get(pattern[1], ""))) == (pattern[2] == "eq")
    for word, join in ((" OR ", any), (" AND ", all)):
        if word in text:
            return _joined(join, [_parse_term(term.strip("()")) for term in text.split(word)])
    return _parse_term(text)


def _joined(join: Callable[[Any], bool], terms: list[Callable[[Json], bool]]) -> Callable[[Json], bool]:
    return lambda row: join(term(row) for term in terms)


def _parse_term(text: str) -> Callable[[Json], bool]:
    term = re.fullmatch(r'(labels\.)?([\w-]+) ?(?::\*|(!?=) ?"?([^"]*)"?)', text)
    if not term:
        raise api_error(400, "invalid", f"Invalid value for field 'filter': '{text}'. Invalid list filter expression.")

    def passes(row: Json) -> bool:
        value = (row.get("labels", {}) if term[1] else row).get(term[2])
        return (value == term[4]) == (term[3] == "=") if term[3] else value is not None

    return passes


def masked(body: Any, fields: str | None) -> Any:
    return _select(body, _parse_mask(fields)) if fields else body


@lru_cache(maxsize=256)
def _parse_mask(fields: str) -> Mask:
    """`a,b/c,d(e,f)` as a tree, in which an empty branch takes everything."""
    stack: list[Mask] = [{}]
    node = stack[0]
    for token in re.findall(r"[^,/()]+|[,()]", fields):
        if token == "(":
            stack.append(node)
        elif token == ")" and len(stack) > 1:
            stack.pop()
        elif token == ",":
            node = stack[-1]
        else:
            node = node.setdefault(token, {})
    if len(stack) > 1:
        raise api_error(400, "invalidParameter", f"Invalid field selection {fields}")
    return stack[0]


def _select(value: Any, mask: Mask) -> Any:
    if mask and isinstance(value, list):
        return [_select(item, mask) for item in value]
    if mask and isinstance(value, dict):
        branches = ((key, mask.get(key, mask.get("*"))) for key in value)
        return {key: _select(value[key], branch) for key, branch in branches if branch is not None}
    return value


def type_name(field: str, value: str, zone: str, collection: str, *, is_bare: bool) -> str:
    """A bulk insert and a template name types; a single insert links to them."""
    if is_bare and "/" in value:
        raise invalid(field, f"'{value}'. Must be a valid resource name, not a URL")
    if not is_bare and not re.search(f"(^|/)zones/{zone}/{collection}/[^/]+$", value):
        raise invalid(field, f"'{value}'. The URL is malformed")
    return last(value)
