"""What Lambda accepts in requests, and how it refuses."""

from __future__ import annotations

import ipaddress
from typing import Any

from ..base import violations
from ..server import ApiError, Reply

Json = dict[str, Any]


def _object(required: str, **properties: Json) -> Json:
    return {"type": "object", "required": required.split(), "properties": properties}


def _text(longest: int = 256, pattern: str = "") -> Json:
    return {"type": "string", "maxLength": longest, "pattern": pattern}


def _list(items: Json, **limits: int) -> Json:
    return {"type": "array", "items": items, **limits}


_TAGS = _list(_object("key value", key=_text(55, "^(?!lambda-ai-)[a-z][a-z0-9:-]+$"), value=_text(128)))
_RULES = _list(
    _object(
        "protocol source_network description",
        protocol={"enum": ["tcp", "udp", "icmp", "all"]},
        port_range=_list({"type": "integer", "minimum": 1, "maximum": 65535}, minItems=2, maxItems=2),
        source_network=_text(),
        description=_text(128),
    )
)
LAUNCH = _object(
    "region_name instance_type_name ssh_key_names",
    region_name=_text(),
    instance_type_name=_text(),
    ssh_key_names=_list(_text(), minItems=1, maxItems=1),
    file_system_names=_list(_text()),
    name=_text(64),
    hostname=_text(63, "^[a-z0-9][0-9a-z-]*$"),
    image={"anyOf": [_object("id", id=_text()), _object("family", family=_text())]},
    user_data=_text(1 << 20),
    tags=_TAGS,
    firewall_rulesets=_list(_object("id", id=_text())),
    quantity={"const": 1},
)
UPDATE = _object("", name=_text(64), tags=_TAGS)
TERMINATE = _object("instance_ids", instance_ids=_list(_text()))
KEY = _object("name public_key", name=_text(64, "."), public_key=_text(4096))
NEW_RULESET = _object("name region rules", name=_text(64), region=_text(), rules=_RULES)
RULESET_CHANGE = _object("", name=_text(64), rules=_RULES)
FILE_SYSTEM = _object("name region", name=_text(60, "^[a-zA-Z][0-9a-zA-Z-]*$"), region=_text())


def ok(data: object) -> Reply:
    return Reply(200, {"data": data})


def refuse(status: int, code: str, message: str, **headers: str) -> ApiError:
    return ApiError(
        status, {"error": {"code": code, "message": message, "suggestion": "See the API reference."}}, headers
    )


def bad_parameters(message: str) -> ApiError:
    return refuse(400, "global/invalid-parameters", message)


def missing(what: str, status: int = 404) -> ApiError:
    return refuse(status, "global/object-does-not-exist", f"Specified {what} does not exist.")


def checked(schema: Json, body: Any) -> Json:
    if errors := violations(schema, body):
        raise bad_parameters(f"{errors[0].json_path}: {errors[0].message}")
    for rule in body.get("rules", ()):
        if ("port_range" in rule) == (rule["protocol"] == "icmp"):
            raise bad_parameters("port_range is needed for every protocol but icmp, which takes none.")
        try:
            ipaddress.IPv4Network(rule["source_network"])
        except ValueError:
            raise bad_parameters("source_network is not an IPv4 network.") from None
    return dict(body)
