"""The manners of a gRPC gateway: errors, money, pages and strict bodies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..base import violations
from ..server import ApiError, Reply, Request

Json = dict[str, Any]

# As pairs of gRPC code and HTTP status.
INVALID_ARGUMENT = (3, 400)
NOT_FOUND = (5, 404)
ALREADY_EXISTS = (6, 409)
PERMISSION_DENIED = (7, 403)
FAILED_PRECONDITION = (9, 400)
UNAUTHENTICATED = (16, 401)

TEXT: Json = {"type": "string"}
TEXTS: Json = {"type": "array", "items": TEXT}
FLAG: Json = {"type": "boolean"}
POSITIVE: Json = {"type": "integer", "minimum": 1}
ID: Json = {"type": "string", "pattern": "^[a-z]([a-z0-9-]*[a-z0-9])?$", "maxLength": 30}


def api_error(code: tuple[int, int], message: str) -> ApiError:
    return ApiError(code[1], {"code": code[0], "message": message, "details": []})


def message(*required: str, **fields: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": fields, "additionalProperties": False}


def body_of(request: Request, schema: Json) -> Json:
    for error in violations(schema, request.body):
        raise api_error(INVALID_ARGUMENT, f"Invalid {'.'.join(map(str, error.path)) or 'request'}: {error.message}")
    return dict(request.body)


def find(things: Mapping[str, Json], thing_id: str, kind: str) -> Json:
    if thing_id not in things:
        raise api_error(NOT_FOUND, f"The {kind} was not found")
    return things[thing_id]


def money(dollars: float) -> Json:
    return {"value": f"{dollars:.6f}"}


def page(request: Request, key: str, rows: Sequence[Json], most: int) -> Reply:
    asked = [request.query.get(name, "0") for name in ("pageNumber", "pageSize")]
    if not all(map(str.isdigit, asked)):
        raise api_error(INVALID_ARGUMENT, "Invalid page")
    number, size = int(asked[0]) or 1, min(int(asked[1]) or most, most)
    shown = list(rows[(number - 1) * size : number * size])
    return Reply(200, {key: shown, "pageNumber": number, "pageSize": size, "totalCount": len(rows)})
