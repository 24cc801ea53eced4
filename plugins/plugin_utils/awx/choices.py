"""What the user of the awx playbook has chosen."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.base import values
from ...module_utils.base.errors import invalid
from ...module_utils.entry import registry
from ...module_utils.spec.ssh_keys import holds_private_key
from . import launcher

VARIABLES = (
    *("state", "force", "objects", "clouds", "organization", "prefix", "credentials", "job_credentials", "extra_vars"),
    *("project_url", "project_branch", "project_credential", "image", "image_credential", "image_pull"),
    *("instance_group", "requester_teams", "approver_teams", "admin_teams", "notifications", "reap_webhook"),
)
MACHINE = "ssh"  # Stands beside the clouds wherever credentials are listed.
DUTIES = ("requester", "approver", "admin")
SITE_IMAGE = "default"  # Says that the site's own image has what the clouds need.
# With these, whoever launches a template could act as another user, or step outside the budget.
OF_THE_USER = (
    *(launcher.USER, launcher.SCOPE, launcher.PREFIX, launcher.PLAYBOOK, launcher.MAY_RENT),
    *("cluster_owner", "cluster_default_owner", "cluster_take_over", "cluster_budget_clouds"),
)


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
    teams: Mapping[str, Sequence[str]]  # By DUTIES.
    notifications: Mapping[str, Any]
    image_credential: str | None
    image_pull: str | None
    instance_group: str | None
    job_credentials: Sequence[str]
    has_reap_webhook: bool
    is_removal: bool
    is_forced: bool

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Choices:
        is_removal = values.choice("awx_state", given.get("state") or "present", ("present", "absent")) == "absent"
        picked = {registry.cloud_name("awx_clouds", word) for word in values.items(given.get("clouds"))}
        if not (picked or is_removal):
            raise invalid("awx_clouds is not set", f"Pick from {', '.join(registry.CLOUDS)}.")
        clouds = tuple(cloud for cloud in registry.CLOUDS if cloud in picked)
        teams, image, pull = _teams(given), values.text(given.get("image")), values.text(given.get("image_pull"))
        for name in ("image_credential", "image_pull"):
            if values.text(given.get(name)) and image in (None, SITE_IMAGE):
                raise invalid(f"awx_{name} has no effect without awx_image")
        return cls(
            clouds,
            values.text(given.get("organization")) or "Default",
            values.text(given.get("prefix")) or "gpufleet",
            "" if is_removal else _project_url(given.get("project_url")),
            values.text(given.get("project_branch")),
            values.text(given.get("project_credential")),
            image,
            _credentials(given.get("credentials"), tuple(registry.CLOUDS) if is_removal else clouds),
            _extra_vars(given.get("extra_vars"), has_requesters=bool(teams["requester"])),
            teams,
            _mapping("awx_notifications", given.get("notifications")),
            values.text(given.get("image_credential")),
            pull and values.choice("awx_image_pull", pull, ("always", "missing", "never")),
            values.text(given.get("instance_group")),
            names_in(given.get("job_credentials")),
            values.boolean("awx_reap_webhook", given.get("reap_webhook") or False),
            is_removal,
            values.boolean("awx_force", given.get("force") or False),
        )

    def named(self, name: str) -> str:
        return f"{self.prefix} {name}"

    def credential(self, owner: str) -> str:
        return self.credentials.get(owner) or self.named(owner)


def _teams(given: Mapping[str, Any]) -> dict[str, list[str]]:
    teams = {duty: names_in(given.get(f"{duty}_teams")) for duty in DUTIES}
    if both := sorted(set(teams["requester"]) & {*teams["approver"], *teams["admin"]}):
        problem = f"awx_requester_teams: the members of {both[0]} could approve their own requests"
        raise invalid(problem, "Approvers and administrators need teams of their own.")
    return teams


def names_in(value: object) -> list[str]:
    """Of objects in AWX, which may hold spaces."""
    entries = value if isinstance(value, (list, tuple)) else str(value or "").split(",")
    return list(dict.fromkeys(filter(None, map(values.text, entries))))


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


def _extra_vars(value: object, *, has_requesters: bool) -> dict[str, Any]:
    variables = _mapping("awx_extra_vars", value)
    secrets = {f"cluster_{name}" for name, spec in registry.connection_options().items() if spec.get("no_log")}
    for name, content in variables.items():
        has_bucket_key = name == "job_bucket_access" and "secret_access_key" in str(content)
        if (
            name in (*secrets, "job_secrets", "job_registry_password", "reap_webhook")
            or has_bucket_key
            or holds_private_key(content)
        ):
            raise invalid(f"awx_extra_vars: AWX would show {name} to all who can see a template", "Use a credential.")
        if name == "cluster_clouds":
            raise invalid("awx_extra_vars: cluster_clouds comes from awx_clouds")
        if name in OF_THE_USER and (has_requesters or not name.startswith("cluster_")):
            raise invalid(f"awx_extra_vars: {name} follows from the user who launches a template")
        if name == "cluster_name":
            raise invalid("awx_extra_vars: cluster_name would keep the reaper from every other cluster")
    return variables
