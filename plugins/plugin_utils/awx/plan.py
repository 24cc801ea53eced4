"""From objects.yml and the user's choices to calls of awx.awx modules, each after those that it needs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from .choices import MACHINE, Choices

EACH_CLOUD = "<cloud>"
LINKS = ("success_nodes", "failure_nodes", "always_nodes")
_ACCESS_OPTIONS = ("address", "ssh_jump_host", "ssh_user")


@dataclass(frozen=True)
class Step:
    module: str
    arguments: Json

    @property
    def name(self) -> str:
        return str(self.arguments.get("name") or self.arguments["identifier"])

    @property
    def removes(self) -> bool:
        return self.arguments.get("state") == "absent"

    def __str__(self) -> str:
        return f"{self.module.replace('_', ' ')} '{self.name}'"


def plan(objects: Json, choices: Choices) -> list[Step]:
    return list(_Planner(objects, choices).steps())


def _on(cloud: str, entry: Json) -> dict[str, Any]:
    filled: dict[str, Any] = json.loads(json.dumps(entry).replace(EACH_CLOUD, cloud))
    return filled


def _without(entry: Json, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


class _Planner:
    def __init__(self, objects: Json, choices: Choices) -> None:
        self._objects, self._choices = objects, choices
        self._owners = (MACHINE, *choices.clouds)
        self._unpicked = [cloud for cloud in registry.CLOUDS if cloud not in choices.clouds]
        self._project = choices.named(objects["project"]["name"])
        self._image = choices.image and choices.named(objects["execution_environment"]["name"])

    def steps(self) -> Iterator[Step]:
        yield from self._credentials()
        yield from self._project_and_inventories()
        yield from map(self._source, self._choices.clouds)
        yield from map(self._job_template, self._objects["job_templates"])
        for schedule in self._objects["schedules"]:
            template = self._choices.named(schedule["unified_job_template"])
            yield self._step("schedule", schedule, unified_job_template=template)
        for workflow in self._objects["workflows"]:
            yield from self._workflow(workflow)
        # Last, because a workflow fails while one of its nodes has lost its source.
        for cloud in self._unpicked:
            name = _on(cloud, self._objects["inventory_source"])["name"]
            yield self._step("inventory_source", {"name": name}, inventory=self._inventory("nodes"), state="absent")

    def _step(self, module: str, entry: Json, **more: Any) -> Step:
        arguments = {"organization": self._choices.organization, **entry}
        if "name" in entry:
            arguments["name"] = self._choices.named(entry["name"])
        return Step(module, arguments | {option: value for option, value in more.items() if value is not None})

    def _inventory(self, purpose: str) -> str:
        return self._choices.named(self._objects["inventories"][purpose]["name"])

    def _each(self, words: Sequence[str]) -> list[str]:
        filled = (word.replace(EACH_CLOUD, cloud) for word in words for cloud in self._choices.clouds)
        return list(dict.fromkeys(filled))

    def _credentials(self) -> Iterator[Step]:
        """Made empty. With no inputs given, awx.awx leaves alone what the user has entered since."""
        for owner in self._owners:
            kind = self._objects["credential_types"][owner]
            if not kind.get("built_in"):
                yield Step("credential_type", kind)
            if owner not in self._choices.credentials:
                yield self._step("credential", {"name": owner}, credential_type=kind["name"])

    def _project_and_inventories(self) -> Iterator[Step]:
        choices = self._choices
        if choices.image:
            yield self._step("execution_environment", self._objects["execution_environment"], image=choices.image)
        yield self._step(
            "project",
            self._objects["project"],
            scm_url=choices.project_url,
            scm_branch=choices.project_branch,
            credential=choices.project_credential,
        )
        for inventory in self._objects["inventories"].values():
            yield self._step("inventory", inventory)

    def _source(self, cloud: str) -> Step:
        source = _on(cloud, self._objects["inventory_source"])
        return self._step(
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
        injected = self._objects["credential_types"][cloud].get("injectors", {}).get("env", {})
        shared = {}
        for option, variable in variables.items():
            if (value := self._choices.extra_vars.get(f"cluster_{option}")) is None:
                continue
            if variable in injected:
                raise invalid(f"awx_extra_vars: cluster_{option} is a field of the credential", "Enter it there.")
            shared[variable] = _as_answer(value, ",")
        return shared

    def _job_template(self, template: Json) -> Step:
        # With the clouds named, a credential that was left empty is an error and not a cloud without clusters.
        clouds = {"cluster_clouds": list(self._choices.clouds)}
        return self._step(
            "job_template",
            self._objects["job_template_defaults"] | self._with_survey(template),
            project=self._project,
            inventory=self._inventory("templates"),
            credentials=[*map(self._choices.credential, self._owners), *template.get("credentials", [])],
            execution_environment=self._image,
            extra_vars={**self._choices.extra_vars, **clouds, **template.get("extra_vars", {})},
        )

    def _with_survey(self, entry: Json) -> dict[str, Any]:
        options = _without(entry, "survey") | {"survey_enabled": bool(entry.get("survey"))}
        if entry.get("survey"):
            presets = {**self._choices.extra_vars, **entry.get("extra_vars", {})}
            questions = [self._question(key, presets) for key in entry["survey"]]
            options["survey_spec"] = {"name": entry["name"], "description": "", "spec": questions}
        return options

    def _question(self, key: str, presets: Json) -> Json:
        question = {"variable": key, "type": "text", "required": False, "default": "", "min": 0, "max": 1024}
        question |= self._objects["questions"][key]
        if "choices" in question:
            question["choices"] = self._each(self._objects["questions"][key]["choices"])
        # A blank answer beats the template's variable, so that variable must be the answer on offer.
        preset = {"cluster_clouds": self._choices.clouds, **presets}.get(str(question["variable"]))
        if preset is not None:
            question["default"] = _as_answer(preset, "\n" if question["type"] == "multiselect" else ",")
        return question

    def _workflow(self, workflow: Json) -> Iterator[Step]:
        head = self._step("workflow_job_template", _without(self._with_survey(workflow), "nodes"))
        yield head
        # From the end, so that a node's links can be made with it.
        for node in reversed(workflow["nodes"]):
            is_per_cloud = EACH_CLOUD in node["identifier"]
            for one in [_on(cloud, node) for cloud in self._choices.clouds] if is_per_cloud else [node]:
                yield from self._node(head.name, one)
            # One that is merely unlinked would run as soon as the workflow starts.
            for cloud in self._unpicked if is_per_cloud else []:
                yield self._node_step(head.name, {"identifier": _on(cloud, node)["identifier"]}, state="absent")

    def _node(self, workflow: str, node: Json) -> Iterator[Step]:
        links = {kind: self._each(node.get(kind, [])) for kind in LINKS}
        if "approval_node" in node:
            # Given both at once, awx.awx looks for the links on the approval, which has none.
            yield self._node_step(workflow, _without(node, *LINKS))
            yield self._node_step(workflow, {"identifier": node["identifier"]}, **links)
        else:
            template = self._choices.named(node["unified_job_template"])
            organization = self._choices.organization
            yield self._node_step(
                workflow, node, unified_job_template=template, lookup_organization=organization, **links
            )

    def _node_step(self, workflow: str, node: Json, **more: Any) -> Step:
        return self._step("workflow_job_template_node", node, workflow_job_template=workflow, **more)


def _as_answer(value: object, separator: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return separator.join(f"{key}:{member}" for key, member in value.items())
    return separator.join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
