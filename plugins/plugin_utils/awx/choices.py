"""What the user of the awx playbook has chosen."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.base import values
from ...module_utils.base.errors import invalid
from ...module_utils.entry import registry
from ...module_utils.spec.ssh_keys import holds_private_key

MACHINE = "ssh"  # Stands beside the clouds wherever credentials are listed.


@dataclass(frozen=True)
class Choices:
    clouds: tuple[str, ...]
    organization: str
    prefix: str
    project_url: str
    project_branch: str | None
    project_credential: str | None
    image: str | None
    credentials: Mapping[str, str]  # The names of those that AWX has already.
    extra_vars: Mapping[str, Any]

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Choices:
        picked = {registry.cloud_name("awx_clouds", word) for word in values.items(given.get("clouds"))}
        if not picked:
            raise invalid("awx_clouds is not set", f"Pick from {', '.join(registry.CLOUDS)}.")
        clouds = tuple(cloud for cloud in registry.CLOUDS if cloud in picked)
        return cls(
            clouds,
            values.text(given.get("organization")) or "Default",
            values.text(given.get("prefix")) or "gpufleet",
            _project_url(given.get("project_url")),
            values.text(given.get("project_branch")),
            values.text(given.get("project_credential")),
            values.text(given.get("image")),
            _credentials(given.get("credentials"), clouds),
            _extra_vars(given.get("extra_vars")),
        )

    def named(self, name: str) -> str:
        return f"{self.prefix} {name}"

    def credential(self, owner: str) -> str:
        return self.credentials.get(owner) or self.named(owner)


def _project_url(value: object) -> str:
    url = values.text(value)
    if not url:
        raise invalid("awx_project_url is not set", "Give the address at which AWX can clone this repository.")
    try:
        has_password = bool(urlsplit(url).password)
    except ValueError:
        raise invalid("awx_project_url is not a URL") from None
    if has_password:
        raise invalid("awx_project_url holds a password", "Name a Source Control credential in awx_project_credential.")
    return url


def _mapping(variable: str, value: object) -> dict[str, Any]:
    if values.is_blank(value):
        return {}
    if not isinstance(value, Mapping):
        raise invalid(f"{variable} must be a mapping", "Give it in JSON form, or in a file with -e @FILE.")
    # Through JSON, as AWX will store it: a YAML date would otherwise differ from its stored form for ever.
    plain: dict[str, Any] = json.loads(json.dumps(dict(value), default=str))
    return plain


def _credentials(value: object, clouds: tuple[str, ...]) -> dict[str, str]:
    names = {}
    for owner, name in _mapping("awx_credentials", value).items():
        if isinstance(name, (dict, list)) or holds_private_key(name):
            raise invalid("awx_credentials takes the names of credentials in AWX", "Enter their secrets in AWX itself.")
        names[values.choice("awx_credentials", owner, (MACHINE, *clouds))] = values.text(name) or ""
    return {owner: name for owner, name in names.items() if name}


def _extra_vars(value: object) -> dict[str, Any]:
    variables = _mapping("awx_extra_vars", value)
    secrets = {f"cluster_{name}" for name, spec in registry.connection_options().items() if spec.get("no_log")}
    for name, content in variables.items():
        if name in secrets or name == "job_secrets" or holds_private_key(content):
            raise invalid(f"awx_extra_vars: AWX would show {name} to all who can see a template", "Use a credential.")
        if name == "cluster_clouds":
            raise invalid("awx_extra_vars: cluster_clouds comes from awx_clouds")
        if name == "cluster_name":
            raise invalid("awx_extra_vars: cluster_name would keep the reaper from every other cluster")
    return variables
