"""What a create may hold. Atlas states the rule for tag keys alone; names and tag values are held to DNS labels."""

from __future__ import annotations

import base64
from typing import Any

import yaml
from jsonschema import Draft202012Validator

from ..server import ApiError

UUID = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
_DNS_LABEL = {"type": "string", "pattern": r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\Z"}
_TAGS = {
    "type": "object",
    "propertyNames": {"pattern": r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?\Z"},
    "additionalProperties": _DNS_LABEL,
}


def _body(required: list[str], **fields: Any) -> Draft202012Validator:
    return Draft202012Validator({"type": "object", "required": required, "properties": fields})


NEW_INSTANCE = _body(
    ["name", "type"],
    name=_DNS_LABEL,
    type={"type": "string"},
    image={"type": "string"},
    preemptible={"type": "boolean"},
    ephemeral={"type": "boolean"},
    userData={"type": ["string", "null"]},
    filesystems={"type": "array", "items": {"type": "string", "pattern": UUID}, "uniqueItems": True},
    tags=_TAGS,
)
NEW_FILESYSTEM = _body(["name", "size"], name=_DNS_LABEL, size={"type": "string", "pattern": r"^[1-9][0-9]*[GT]i$"})
NEW_PROJECT = _body(["name"], name=_DNS_LABEL, tags=_TAGS)


def api_error(status: int, message: str) -> ApiError:
    return ApiError(status, {"message": message})


def checked(validator: Draft202012Validator, body: Any) -> dict[str, Any]:
    for error in validator.iter_errors(body):
        raise api_error(400, f"{'.'.join(map(str, error.path)) or 'body'}: {error.message}")
    return dict(body)


def authorized_keys(user_data: str | None) -> tuple[str, ...]:
    """As cloud-init reads them: a document that it cannot make sense of boots a machine without keys."""
    try:
        document = base64.b64decode(user_data or "", validate=True)
    except ValueError:
        raise api_error(400, "userData: not base64") from None
    try:
        config = yaml.safe_load(document) if document.startswith(b"#cloud-config\n") else None
    except yaml.YAMLError:
        return ()
    keys = config.get("ssh_authorized_keys") if isinstance(config, dict) else None
    return tuple(map(str, keys)) if isinstance(keys, list) else ()
