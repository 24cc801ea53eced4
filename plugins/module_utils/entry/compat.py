"""What modules use of ansible-core beyond its public API. Modules cannot import the controller's `compat`."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule, _load_params


def raw_arguments() -> dict[str, Any]:
    """As the task gave them, before Ansible has checked or logged any."""
    return dict(_load_params() or {})


def wants_diff(module: AnsibleModule) -> bool:
    return bool(module._diff)
