"""The argument specs of the cloud modules."""

from __future__ import annotations

from typing import Any

from . import registry

Spec = dict[str, dict[str, Any]]

# Most are `raw` or `str`: our parsers take what people type, blanks included, and give better messages.
_CLOUDS: Spec = {"clouds": {"type": "list", "elements": "str"}}
_INFRA: Spec = {
    "infra": {"type": "list", "elements": "str"},
    "alternatives": {"type": "list", "elements": "dict"},
    "ordered": {"type": "bool", "default": False},
}
_REGION: Spec = {"region": {"type": "str"}, "zone": {"type": "str"}}
_HARDWARE: Spec = {
    "count": {"type": "raw"},
    "accelerators": {"type": "raw"},
    "cpus": {"type": "raw"},
    "memory": {"type": "raw"},
    "instance_type": {"type": "str"},
    "spot": {"type": "bool"},
    "stoppable": {"type": "bool", "default": False},
    "check_python": {"type": "bool", "default": False},
    "image": {"type": "str"},
    "disk_size": {"type": "raw"},
    "disk_tier": {"type": "str"},
    "network_tier": {"type": "str"},
    "ports": {"type": "raw"},
    "max_hourly_cost": {"type": "raw"},
}
_LIFECYCLE: Spec = {
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["present", "stopped", "extended", "absent"], "default": "present"},
    "workers_only": {"type": "bool", "default": False},
    "only_launch": {"type": "str"},
    "only_expired": {"type": "bool", "default": False},
    "delete_volumes": {"type": "bool", "default": False},
    "allow_shrink": {"type": "bool", "default": False},
    "allow_larger": {"type": "bool", "default": False},
    "keep_ports": {"type": "bool", "default": False},
    "preferred_disk_size": {"type": "raw"},
    "replace": {"type": "list", "elements": "str"},
    "volumes": {"type": "list", "elements": "dict"},
    "allowed_cidrs": {"type": "raw"},
    "ssh_cidrs": {"type": "raw"},
    "ttl": {"type": "str"},
    "expires_at": {"type": "str"},
    "ssh_public_keys": {"type": "raw", "no_log": False},
    "ssh_user": {"type": "str"},
    "labels": {"type": "dict"},
    "owner": {"type": "str"},
    "default_owner": {"type": "str"},
    "max_owner_hourly_cost": {"type": "raw"},
    "budget_clouds": {"type": "list", "elements": "str"},
    "take_over": {"type": "bool", "default": False},
    "expect_account": {"type": "dict"},
    "wait_timeout": {"type": "raw"},
    "wait_for_capacity": {"type": "raw"},
}
_IMAGE: Spec = {
    "name": {"type": "str", "required": True},
    "cluster": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "expect_account": {"type": "dict"},
    "wait_timeout": {"type": "raw"},
}
_AUTO_TEARDOWN: Spec = {
    **{name: _LIFECYCLE[name] for name in ("name", "only_launch", "expect_account", "wait_timeout")},
    "state": {"type": "str", "choices": ["stopped", "absent"], "default": "absent"},
    "reason": {"type": "dict", "required": True},
}
_LISTING: Spec = {
    "name": {"type": "str"},
    "owner": {"type": "str"},
    "labels": {"type": "dict"},
    "include_skypilot": {"type": "bool", "default": False},
    "include_ports": {"type": "bool", "default": False},
}
_PREFLIGHT: Spec = {"name": {"type": "str", "required": False}, "login_key": {"type": "str", "no_log": False}}

_BY_MODULE: dict[str, Spec] = {
    "internal.auto_teardown": _CLOUDS | _AUTO_TEARDOWN,
    "cluster": _LIFECYCLE | _HARDWARE | _CLOUDS | _INFRA,
    "cluster_info": _CLOUDS | _LISTING,
    "account_info": _CLOUDS | {"expect_account": {"type": "dict"}},
    "image": _CLOUDS | _IMAGE,
    "internal.reap_clouds": _CLOUDS
    | {"name": {"type": "str"}, "expect_account": {"type": "dict"}, "wait_timeout": {"type": "raw"}},
    "offer_info": _HARDWARE | _CLOUDS | _INFRA | {"limit": {"type": "int", "default": 0}, "owner": {"type": "str"}},
    "internal.preflight": _LIFECYCLE | _HARDWARE | _CLOUDS | _INFRA | _PREFLIGHT,
    **{f"{cloud}_instances": _LIFECYCLE | _HARDWARE | _REGION for cloud in registry.CLOUDS},
}


def argument_spec(module: str) -> Spec:
    return _BY_MODULE[module] | registry.connection_options()
