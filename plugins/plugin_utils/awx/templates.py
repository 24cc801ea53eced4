"""Job templates and workflows, with the twins that confine a requester to their own clusters."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.base.errors import invalid
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from . import launcher, surveys
from .choices import MACHINE, OF_THE_USER, Choices
from .notifications import Notifications
from .roles import Grant
from .site import Site
from .step import Step
from .surveys import EACH_CLOUD, for_each_cloud

LINKS = ("success_nodes", "failure_nodes", "always_nodes")
TWIN, GUARD = "{} own", "extensions/awx/playbooks/own_cluster.yml"
WEBHOOK = "webhook"
_OUR_KEYS = (
    "survey",
    "notify",
    "requesters",
    "own",
    "own_vars",
    "without",
    "job_credentials",
    "nodes",
    "retired_nodes",
)
_TEMPLATES, _WORKFLOWS = "job_templates", "workflow_job_templates"


def on(cloud: str, entry: Json) -> dict[str, Any]:
    filled: dict[str, Any] = json.loads(json.dumps(entry).replace(EACH_CLOUD, cloud))
    return filled


def without(entry: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in keys}


class Templates:
    def __init__(self, objects: Json, choices: Choices, site: Site, notifications: Notifications) -> None:
        self._objects, self._choices, self._site, self._notifications = objects, choices, site, notifications
        plain = objects["job_templates"]
        self._in_workflows = {node.get("unified_job_template") for one in objects["workflows"] for node in one["nodes"]}
        self._twins = {one["name"]: self._twin(one) for one in plain if "own" in one and choices.teams["requester"]}
        self._all = [*plain, *self._twins.values()]
        if choices.teams["requester"] and not self._twins:
            raise invalid("awx_objects has no templates for requesters", "Start from extensions/awx/objects.yml.")

    def steps(self, common: Json) -> Iterator[Step]:
        """`common` holds the options that all job templates share."""
        choices = self._choices
        yield from (self._job_template(template, common) for template in self._all)
        for schedule in self._objects["schedules"]:
            yield Step.of(
                choices, "schedule", schedule, unified_job_template=choices.named(schedule["unified_job_template"])
            )
        for workflow in self._objects["workflows"]:
            yield from self._workflow(workflow)
        for name in (TWIN.format(one["name"]) for one in self._objects["job_templates"] if "own" in one):
            if not self._twins and self._site.find(_TEMPLATES, name):
                yield Step.of(choices, "job_template", {"name": name}, state="absent")

    def grants(self) -> Iterator[Grant]:
        for endpoint, entries in ((_TEMPLATES, self._all), (_WORKFLOWS, self._objects["workflows"])):
            for entry in entries:
                yield Grant("admin", "admin", endpoint, entry["name"])
                if "requesters" in entry:
                    yield Grant("requester", entry["requesters"], endpoint, entry["name"])
        yield from (Grant("approver", "approval", _WORKFLOWS, one["name"]) for one in self._objects["workflows"])
        # The right to read a workflow's job comes from that job's own template.
        for name in (one["name"] for one in self._objects["job_templates"] if one["name"] in self._in_workflows):
            yield from (Grant(duty, "read", _TEMPLATES, self._as_node(name)) for duty in ("requester", "approver"))

    def _twin(self, template: Json) -> Json:
        own = {
            launcher.SCOPE: "own",
            launcher.PLAYBOOK: PurePosixPath(template["playbook"]).stem,
            launcher.MAY_RENT: template["name"] in self._in_workflows,
        }
        if own[launcher.MAY_RENT] and template["own"] != "read":
            raise invalid(f"awx_objects: requesters could launch {template['name']} without the approval")
        return {
            **without(template, "own", "notify"),
            "name": TWIN.format(template["name"]),
            "description": f"{template.get('description', '')} Only for a cluster of the user who launches it.".strip(),
            "playbook": GUARD,
            "requesters": template["own"],
            "extra_vars": {**template.get("extra_vars", {}), **template.get("own_vars", {}), **own},
        }

    def _as_node(self, name: str) -> str:
        return TWIN.format(name) if name in self._twins else name

    def _presets(self, entry: Json) -> dict[str, Any]:
        return {**without(self._choices.extra_vars, *entry.get("without", ())), **entry.get("extra_vars", {})}

    def _options(self, endpoint: str, entry: Json) -> dict[str, Any]:
        survey = surveys.options(entry, self._objects["questions"], self._presets(entry), self._choices.clouds)
        options = without(entry, *_OUR_KEYS) | survey | self._notifications.options(endpoint, entry)
        if self._twins and "requesters" in entry:
            asked = [question["variable"] for question in survey.get("survey_spec", {}).get("spec", ())]
            barred = {*OF_THE_USER, "cluster_max_owner_hourly_cost", *entry.get("own_vars", ())}
            if entry.get("ask_variables_on_launch") or barred.intersection(asked):
                problem = f"awx_objects: {entry['name']} would let a requester choose whose clusters it acts on"
                raise invalid(problem, f"It must not prompt for variables, or ask for {', '.join(sorted(barred))}.")
        return options

    def _job_template(self, template: Json, common: Json) -> Step:
        choices, defaults = self._choices, self._objects["job_template_defaults"]
        owners = [MACHINE, *choices.clouds]
        if choices.has_reap_webhook and template["name"] == self._objects["reap_webhook"]["template"]:
            owners.append(WEBHOOK)
        # With the clouds named, a credential that was left empty is an error and not a cloud without clusters.
        of_site = {name: list(choices.clouds) for name in ("cluster_clouds", "cluster_budget_clouds")}
        return Step.of(
            choices,
            "job_template",
            self._options(_TEMPLATES, defaults | template | {"extra_vars": template.get("extra_vars", {})}),
            **common,
            credentials=[
                *map(choices.credential, owners),
                *template.get("credentials", []),
                *(choices.job_credentials if template.get("job_credentials") else ()),
            ],
            extra_vars={
                **of_site,
                launcher.PREFIX: choices.prefix,
                **defaults.get("extra_vars", {}),
                **self._presets(template),
            },
        )

    def _workflow(self, workflow: Json) -> Iterator[Step]:
        clouds = self._choices.clouds
        head = Step.of(self._choices, "workflow_job_template", self._options(_WORKFLOWS, workflow))
        yield head
        identifiers = [node["identifier"] for node in workflow["nodes"]]
        ever = for_each_cloud([*identifiers, *workflow.get("retired_nodes", ())], list(registry.CLOUDS))
        present = self._site.below(_WORKFLOWS, self._site.find(_WORKFLOWS, workflow["name"]), "workflow_nodes")
        # First, since one that is merely unlinked would run as soon as the workflow starts.
        for identifier in (node["identifier"] for node in present):
            if identifier in ever and identifier not in for_each_cloud(identifiers, clouds):
                yield self._node_step(head.name, {"identifier": identifier}, state="absent")
        # From the end, so that a node's links can be made with it.
        for node in reversed(workflow["nodes"]):
            for one in [on(cloud, node) for cloud in clouds] if EACH_CLOUD in node["identifier"] else [node]:
                yield from self._node(head.name, one)

    def _node(self, workflow: str, node: Json) -> Iterator[Step]:
        links = {kind: for_each_cloud(node.get(kind, []), self._choices.clouds) for kind in LINKS}
        if "approval_node" in node:
            # Given both at once, awx.awx looks for the links on the approval, which has none.
            yield self._node_step(workflow, without(node, *LINKS))
            yield self._node_step(workflow, {"identifier": node["identifier"]}, **links)
        else:
            template = self._choices.named(self._as_node(node["unified_job_template"]))
            organization = self._choices.organization
            yield self._node_step(
                workflow, node, unified_job_template=template, lookup_organization=organization, **links
            )

    def _node_step(self, workflow: str, node: Json, **more: Any) -> Step:
        return Step.of(self._choices, "workflow_job_template_node", node, workflow_job_template=workflow, **more)
