"""What AnsibleModule does with a module's arguments, for code that runs without it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values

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
    return dict(remove_values(result, secrets)) if secrets else result
