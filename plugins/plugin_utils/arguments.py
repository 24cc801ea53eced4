"""What AnsibleModule does with a module's arguments, for code that runs without it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils.base.errors import invalid
from ..module_utils.base.values import Json


def checked(spec: Mapping[str, Any], arguments: Mapping[str, Any]) -> Json:
    """Of the right types, with their defaults, and as plain data."""
    plain = json.loads(json.dumps(arguments, default=lambda one: dict(one) if isinstance(one, Mapping) else str(one)))
    result = ArgumentSpecValidator(spec).validate(plain)
    if result.error_messages:
        raise invalid(masked(spec, plain, {"text": "; ".join(result.error_messages)})["text"])
    return dict(result.validated_parameters)


def masked(spec: Mapping[str, Any], params: Mapping[str, Any], result: Json) -> Json:
    secrets = {str(params[name]) for name, option in spec.items() if option.get("no_log") and params.get(name)}

    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: mask(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(mask, value))
        for secret in secrets if isinstance(value, str) else ():
            value = value.replace(secret, "********")
        return value

    return dict(mask(result))
