"""AWX's objects, and the rules between them."""

import copy
import json

from . import rules
from .rules import require

LINKS = ("success_nodes", "failure_nodes", "always_nodes")
UNIFIED = ("job_templates", "workflow_job_templates", "inventory_sources", "projects")
# What an object has when it is made without.
DEFAULTS = {
    "organizations": {},
    "credential_types": {"inputs": {}, "injectors": {}, "managed": False},
    "credentials": {"inputs": {}},
    "execution_environments": {},
    "projects": {"scm_revision": "", "scm_branch": ""},
    "inventories": {"kind": "", "host_filter": None},
    "inventory_sources": {"source_vars": "", "overwrite": False, "overwrite_vars": False, "update_on_launch": False},
    "job_templates": {"extra_vars": "", "survey_enabled": False, "forks": 0},
    "workflow_job_templates": {"extra_vars": "", "survey_enabled": False},
    "workflow_job_template_nodes": {"unified_job_template": None, "extra_data": {}},
    "workflow_approval_templates": {},
    "schedules": {"extra_data": {}, "enabled": True},
}
# The fields that no two objects of a kind may share.
IDENTITY = {
    "credential_types": ("name", "kind"),
    "credentials": ("name", "organization", "credential_type"),
    "execution_environments": ("name",),
    "inventory_sources": ("name", "inventory"),
    "schedules": ("name", "unified_job_template"),
    "workflow_job_template_nodes": ("identifier", "workflow_job_template"),
    "workflow_approval_templates": ("id",),
}
BUILT_IN_TYPES = {
    "Machine": ("ssh", ("username", "ssh_key_data")),
    "Source Control": ("scm", ("username", "password", "ssh_key_data")),
    "Google Compute Engine": ("cloud", ("username", "project", "ssh_key_data")),
}


class Store:
    def __init__(self, repository):
        """`repository` is what every project's URL stands for. Nothing is fetched."""
        self.repository = repository
        self.objects, self.kinds, self.surveys, self.links = {}, {}, {}, {}
        self._put("organizations", {"name": "Default"})
        for name, (kind, ids) in BUILT_IN_TYPES.items():
            inputs = {"fields": [{"id": one} for one in ids]}
            self._put("credential_types", {"name": name, "kind": kind, "managed": True, "inputs": inputs})

    def all(self, *kinds, **fields):
        return [
            one
            for key, one in self.objects.items()
            if self.kinds[key] in kinds and all(str(one.get(name)) == str(value) for name, value in fields.items())
        ]

    def one(self, kind, name):
        (found,) = self.all(kind, name=name)
        return found

    def linked(self, owner, relation):
        return [self.objects[key] for key in self.links.get((owner["id"], relation), []) if key in self.objects]

    def questions(self, template):
        return self.surveys.get(template["id"], {}).get("spec", []) if template.get("survey_enabled") else []

    def type_of(self, credential):
        return self.objects[credential["credential_type"]]

    def _put(self, kind, fields):
        key = fields.get("id") or len(self.kinds) + 1
        self.kinds[key] = kind
        self.objects[key] = {**copy.deepcopy(DEFAULTS[kind]), **fields, "id": key}
        return self.objects[key]

    def save(self, kind, fields, old=None):
        new = {**copy.deepcopy(old or DEFAULTS[kind]), **fields}
        identity = IDENTITY.get(kind, ("name", "organization"))
        require(new.get("name") or new.get("identifier"), "a name is required")
        twins = self.all(kind, **{field: new.get(field) for field in identity})
        require(all(twin is old for twin in twins), f"this {' and '.join(identity)} exist already")
        getattr(self, f"_check_{kind}", lambda *_: None)(new, old)
        return self._put(kind, new)

    def delete(self, key):
        del self.objects[key]
        for node in self.all("workflow_job_template_nodes", unified_job_template=key):
            node["unified_job_template"] = None

    def _refers(self, fields, name, *kinds):
        key = fields.get(name)
        require(key in self.objects and self.kinds[key] in kinds, f"{name} is required")
        return self.objects[key]

    def _check_credential_types(self, new, old):
        require(not (old and old["managed"]), "a built-in type cannot be changed", 403)
        rules.check_credential_type(new)
        if old and self.all("credentials", credential_type=old["id"]):
            require(new["inputs"] == old["inputs"], "the inputs of a type that is in use cannot be changed", 403)

    def _check_credentials(self, new, _):
        self._refers(new, "organization", "organizations")
        declared = {
            field["id"] for field in self._refers(new, "credential_type", "credential_types")["inputs"]["fields"]
        }
        require(new["inputs"].keys() <= declared, "unknown input")

    def _check_execution_environments(self, new, _):
        require(new.get("image"), "image is required")

    def _check_projects(self, new, _):
        self._refers(new, "organization", "organizations")
        require(new.get("scm_url"), "scm_url is required")
        if new.get("credential"):
            require(self.type_of(self.objects[new["credential"]])["kind"] == "scm", "credential kind must be scm")

    def _check_inventories(self, new, _):
        self._refers(new, "organization", "organizations")

    def _check_inventory_sources(self, new, _):
        new["organization"] = self._refers(new, "inventory", "inventories")["organization"]
        require(new.get("source") == "scm", "the mock has only project sources")
        self._refers(new, "source_project", "projects")
        require(not json.loads(new["source_vars"] or "{}").keys() & rules.RESERVED_SOURCE_VARIABLES, "reserved name")
        if new.get("credential"):
            require(self.type_of(self.objects[new["credential"]])["kind"] == "cloud", "not a cloud credential")

    def _check_job_templates(self, new, _):
        self._refers(new, "project", "projects")
        if not new.get("ask_inventory_on_launch"):
            self._refers(new, "inventory", "inventories")
        require(new.get("playbook") in rules.playbooks_in(self.repository), "Playbook not found for project.")
        require(new["forks"] <= 200, "too many forks")

    def _check_schedules(self, new, _):
        template = self._refers(new, "unified_job_template", *UNIFIED)
        rules.check_rrule(new.get("rrule", ""))
        rules.check_answers(template, self.questions(template), new["extra_data"])

    def _check_workflow_job_template_nodes(self, new, _):
        self._refers(new, "workflow_job_template", "workflow_job_templates")
        if new["unified_job_template"]:
            template = self._refers(new, "unified_job_template", *UNIFIED, "workflow_approval_templates")
            rules.check_answers(template, self.questions(template), new["extra_data"], complete=False)

    def link(self, owner, relation, key):
        other = self.objects[key]
        if relation == "credentials":
            require(self.type_of(other)["kind"] in ("ssh", "vault", "cloud", "net"), "not a kind for templates")
            types = [one["credential_type"] for one in self.linked(owner, relation)]
            require(other["credential_type"] not in types, "one credential per type")
        else:
            require(other["workflow_job_template"] == owner["workflow_job_template"], "a node of another workflow")
            require(not any(other in self.linked(owner, kind) for kind in LINKS), "Relationship not allowed.")
            require(not self._leads(other, owner), "Cycle detected.")
        self.links.setdefault((owner["id"], relation), []).append(key)

    def _leads(self, start, goal):
        return start is goal or any(self._leads(child, goal) for kind in LINKS for child in self.linked(start, kind))
