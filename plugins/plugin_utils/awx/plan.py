"""From objects.yml and the user's choices to calls of awx.awx modules, each after those that it needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from . import credentials
from .choices import MACHINE, SITE_IMAGE, Choices
from .notifications import Notifications
from .roles import Grant, Roles
from .site import Site, variables_of
from .step import Step
from .surveys import as_answer
from .templates import WEBHOOK, Templates, on, without

_ACCESS_OPTIONS = ("address", "ssh_jump_host", "ssh_user")
_AFTER_FAILED_SYNC = (
    "Until a sync of the project succeeds, AWX launches none of its templates, down and reap among them. "
    "Mend the cause and run this again, or run those two from a shell."
)


def plan(
    objects: Json,
    choices: Choices,
    site: Site | None = None,
    *,
    check_mode: bool = False,
    warn: Callable[[str], None] = lambda _: None,
) -> list[Step]:
    return list(_Planner(objects, choices, site or Site(choices), warn).steps(check_mode=check_mode))


class _Planner:
    def __init__(self, objects: Json, choices: Choices, site: Site, warn: Callable[[str], None]) -> None:
        self._objects, self._choices, self._site, self._warn = objects, choices, site, warn
        self._kinds = {owner: objects["credential_types"][owner] for owner in (MACHINE, *choices.clouds)}
        if choices.has_reap_webhook:
            self._kinds[WEBHOOK] = objects["reap_webhook"]["credential_type"]
        self._project = choices.named(objects["project"]["name"])
        self._image = (
            None if choices.image in (None, SITE_IMAGE) else choices.named(objects["execution_environment"]["name"])
        )
        self._instance_groups = [choices.instance_group] if choices.instance_group else None
        self._nodes = site.find("inventories", objects["inventories"]["nodes"]["name"])
        self._sources = {row["name"]: row for row in site.below("inventories", self._nodes, "inventory_sources")}

    def steps(self, *, check_mode: bool) -> Iterator[Step]:
        objects, choices, site = self._objects, self._choices, self._site
        self._check_image()
        notifications = Notifications(choices, site)
        templates, roles = (
            Templates(objects, choices, site, notifications),
            Roles(choices, site, objects["inventories"]["templates"]),
        )
        for owner, kind in self._kinds.items():
            yield from credentials.steps(owner, kind, choices, site)
        yield from notifications.steps()
        yield from self._image_and_project(notifications, syncs=not check_mode)
        for inventory in objects["inventories"].values():
            yield Step.of(choices, "inventory", inventory, instance_groups=self._instance_groups)
        yield from map(self._source, choices.clouds)
        common = {"project": self._project, "inventory": self._inventory("templates")}
        yield from templates.steps(
            common | {"execution_environment": self._image, "instance_groups": self._instance_groups}
        )
        yield from roles.steps([*templates.grants(), *self._grants()])
        # Last, because a workflow fails while one of its nodes has lost its source.
        yield from self._dropped_clouds()

    def _check_image(self) -> None:
        if "oci" not in self._choices.clouds or self._choices.image:
            return
        problem = "OCI needs its SDK, which AWX's stock image lacks"
        next_step = f"Give awx_image, or set it to {SITE_IMAGE} if the image that your site runs jobs in has the SDK."
        if self._source_name("oci") not in self._sources:
            raise invalid(problem, next_step)
        self._warn(f"{problem}. {next_step}")

    def _inventory(self, purpose: str) -> str:
        return self._choices.named(self._objects["inventories"][purpose]["name"])

    def _grants(self) -> Iterator[Grant]:
        yield Grant("admin", "admin", "projects", self._objects["project"]["name"])
        yield from (
            Grant("admin", "admin", "inventories", one["name"]) for one in self._objects["inventories"].values()
        )
        yield from (
            Grant("admin", "admin", "credentials", one) for one in self._kinds if one not in self._choices.credentials
        )

    def _image_and_project(self, notifications: Notifications, *, syncs: bool) -> Iterator[Step]:
        choices, project = self._choices, self._objects["project"]
        if self._image:
            pulling = {"image": choices.image, "credential": choices.image_credential, "pull": choices.image_pull}
            yield Step.of(choices, "execution_environment", self._objects["execution_environment"], **pulling)
        source = {"scm_url": choices.project_url, "scm_branch": choices.project_branch}
        entry = without(project, "notify") | notifications.options("projects", project)
        steps = [Step.of(choices, "project", entry, **source, credential=choices.project_credential)]
        # AWX syncs by itself only a project that is new or has changed. In check mode a sync always counts as a change.
        if syncs and self._site.find("projects", project["name"]):
            steps.append(Step.of(choices, "project", {"name": project["name"]}, update_project=True, interval=1))
        yield from (replace(step, if_failed=_AFTER_FAILED_SYNC) for step in steps)

    def _source_name(self, cloud: str) -> str:
        return self._choices.named(on(cloud, self._objects["inventory_source"])["name"])

    def _source(self, cloud: str) -> Step:
        source = on(cloud, self._objects["inventory_source"])
        return Step.of(
            self._choices,
            "inventory_source",
            source,
            inventory=self._inventory("nodes"),
            source_project=self._project,
            source_vars=source["source_vars"] | self._shared_with_templates(cloud),
            credential=self._choices.credential(cloud),
            execution_environment=self._image,
        )

    def _shared_with_templates(self, cloud: str) -> dict[str, str]:
        """A source must look where the templates rent, and reach the nodes as they do."""
        variables = {option: f"GPUFLEET_AWX_{option.upper()}" for option in _ACCESS_OPTIONS}
        variables |= {option: f"GPUFLEET_{option.upper()}" for option in registry.CLOUDS[cloud].OPTIONS}
        injected = self._kinds[cloud].get("injectors", {}).get("env", {})
        shared = {}
        for option, variable in variables.items():
            if (value := self._choices.extra_vars.get(f"cluster_{option}")) is None:
                continue
            if variable in injected:
                raise invalid(f"awx_extra_vars: cluster_{option} is a field of the credential", "Enter it there.")
            shared[variable] = as_answer(value, ",")
        return shared

    def _dropped_clouds(self) -> Iterator[Step]:
        """A source leaves its hosts behind, and their addresses go to other people's machines."""
        site, inventory = self._site, {"inventory": self._inventory("nodes"), "state": "absent"}
        unpicked = [cloud for cloud in registry.CLOUDS if cloud not in self._choices.clouds]
        for host in site.below("inventories", self._nodes, "hosts"):
            if variables_of(host, "variables").get("gpufleet_cloud") in unpicked:
                yield Step("host", {"name": host["name"], **inventory})
        dropped = {
            cloud: self._sources[name] for cloud in unpicked if (name := self._source_name(cloud)) in self._sources
        }
        if not dropped:
            return
        groups = {
            name: {one["name"] for one in site.below("inventory_sources", row, "groups")}
            for name, row in self._sources.items()
        }
        of_dropped = [groups.pop(row["name"]) for row in dropped.values()]
        for group in sorted(set().union(*of_dropped).difference(*groups.values())):
            yield Step("group", {"name": group, **inventory})
        for cloud, row in dropped.items():
            self._warn(f"The reaper no longer sees {cloud}. A cluster that is still there bills until you delete it.")
            yield Step(
                "inventory_source", {"name": row["name"], "organization": self._choices.organization, **inventory}
            )
