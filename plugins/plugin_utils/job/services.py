"""A job that serves: how to tell that it is ready, and where to find it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, invalid
from ...module_utils.base.values import Json
from .plain_yaml import Bare
from .validation import ValidationErrors, is_empty

# SkyPilot's.
USUAL_PATIENCE, USUAL_TIMEOUT = 1200, 15
NOT_APPLIED = "The service runs as one replica: replicas, autoscaling and load balancing are not applied."
_FOR_REPLICAS = ("replicas", "replica_policy", "load_balancer", "load_balancing_policy")
_REFUSED = {"tls": "there is no load balancer to end TLS", **dict.fromkeys(("pool", "workers"), "there are no pools")}
_PROBE = ("path", "initial_delay_seconds", "timeout_seconds", "post_data", "headers")
_AFTER_READY = ("endpoint_probe_interval_seconds", "consecutive_failure_threshold_timeout")


@dataclass(frozen=True)
class Service:
    port: int
    path: str
    patience: float
    timeout: float
    post_data: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)


def parse(section: Json, ports: object, variables: Mapping[str, Any], errors: ValidationErrors) -> Service | None:
    """`section` is the task's, `ports` are those of its resources, and `variables` are the job_service_ ones."""
    if values.as_boolean(variables.get("service_port")) is False or not (section or "service_port" in variables):
        return None
    errors.add_unknown("service.", section, ("readiness_probe", "ports", *_FOR_REPLICAS), _REFUSED)
    name, given = "service.readiness_probe", section.get("readiness_probe")
    probe = given if isinstance(given, dict) else {"path": given}
    errors.add_unknown(f"{name}.", probe, (*_PROBE, *_AFTER_READY), {})
    path = str(variables.get("service_path") or errors.text(f"{name}.path", probe.get("path")) or "/").strip()
    if not re.fullmatch(r"/[!-~]*", path):
        errors.add(f"{name}.path", "must start with /, and hold no space")
    headers = {key: str(one) for key, one in errors.mapping(f"{name}.headers", probe.get("headers")).items()}
    if not all(re.fullmatch(r"[\w-]+:[ -~]*", f"{key}:{one}", re.ASCII) for key, one in headers.items()):
        errors.add(f"{name}.headers", "must each be one line of ASCII")
    patience = variables.get("service_timeout") or probe.get("initial_delay_seconds") or USUAL_PATIENCE
    try:
        return Service(
            _port(variables.get("service_port") or section.get("ports"), ports),
            path,
            _seconds(f"{name}.initial_delay_seconds", patience),
            _seconds(f"{name}.timeout_seconds", probe.get("timeout_seconds") or USUAL_TIMEOUT),
            _body(probe.get("post_data")),
            headers,
        )
    except FleetError as error:
        errors.add("service", error.problem)
        return None


def _port(named: object, opened: object) -> int:
    if named:
        return values.whole_number("its port", named, 1, 65535)
    numbers = values.port_numbers(values.ports(opened or []))
    if len(numbers) != 1:
        raise invalid("it needs a port: name one in service.ports or job_service_port")
    return numbers[0]


def _seconds(option: str, value: object) -> float:
    return values.duration(option, f"{value}s" if re.fullmatch(r"[0-9.]+", str(value).strip()) else value)


def _body(value: object) -> str | None:
    return None if is_empty(value) else value if isinstance(value, str) else json.dumps(_typed(value))


def _typed(value: object) -> object:
    """The file is read as text, and a server wants `max_tokens: 1` as a number."""
    if isinstance(value, dict):
        return {key: _typed(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_typed(one) for one in value]
    return json.loads(value.lower()) if isinstance(value, Bare) else value
