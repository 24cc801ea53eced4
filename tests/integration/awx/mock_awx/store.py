"""AWX's objects, and the rules between them."""

import copy
import json

from . import access, rules
from .rules import require

LINKS = ("success_nodes", "failure_nodes", "always_nodes")
UNIFIED = ("job_templates", "workflow_job_templates", "inventory_sources", "projects")
# What an object has when it is made without.
DEFAULTS = {
    "organizations": {},
    "credential_types": {"inputs": {}, "injectors": {}, "managed": False},
    "credentials": {"inputs": {}},
    "execution_environments": {},
    "projects": {"scm_revision": "", "scm_branch": "", "status": "never updated"},
    "project_updates": {},
    "inventories": {"kind": "", "host_filter": None, "variables": ""},
    "hosts": {},
    "groups": {},
    "teams": {},
    "roles": {},
    "instance_groups": {},
    "notification_templates": {},
    "jobs": {},
    "inventory_sources": {"source_vars": "", "overwrite": False, "overwrite_vars": False, "update_on_launch": False},
    "job_templates": {
        "extra_vars": "",
        "survey_enabled": False,
        "ask_variables_on_launch": False,
        "forks": 0,
        "timeout": 0,
    },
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
    "hosts": ("name", "inventory"),
    "groups": ("name", "inventory"),
    "workflow_job_template_nodes": ("identifier", "workflow_job_template"),
    "workflow_approval_templates": ("id",),
}
# Their kinds, fields, and required fields.
BUILT_IN_TYPES = {
    "Machine": ("ssh", ("username", "ssh_key_data"), ()),
    "Source Control": ("scm", ("username", "password", "ssh_key_data"), ()),
    "Container Registry": ("registry", ("host", "username", "password"), ("host",)),
    "Google Compute Engine": ("cloud", ("username", "project", "ssh_key_data"), ("username", "ssh_key_data")),
}
# What goes with an object: the kind, and its field that names the object.
DEPENDENTS = (
    *((kind, "inventory") for kind in ("inventory_sources", "hosts", "groups")),
    ("schedules", "unified_job_template"),
    ("workflow_job_template_nodes", "workflow_job_template"),
    ("roles", "resource"),
)


def _matches(one, field, value):
    if field.endswith("__startswith"):
        return one[field.removesuffix("__startswith")].startswith(value)
    return str(one.get(field)) == str(value)


class Store:
    def __init__(self, repository):
        """`remote` is the folder that every project's URL stands for, and `repository` is the one last synced."""
        self.remote, self.repository, self.is_git_down = repository, None, False
        self.objects, self.kinds, self.surveys, self.links = {}, {}, {}, {}
        self.default_timeout = 0
        self.put("organizations", {"name": "Default"})
        for name, (kind, ids, required) in BUILT_IN_TYPES.items():
            fields = [{"id": one, "secret": one in ("password", "ssh_key_data")} for one in ids]
            inputs = {"fields": fields, "required": list(required)}
            self.put("credential_types", {"name": name, "kind": kind, "managed": True, "inputs": inputs})

    def all(self, *kinds, **fields):
        either = [(name.removeprefix("or__"), value) for name, value in fields.items() if name.startswith("or__")]
        return [
            one
            for key, one in list(self.objects.items())
            if self.kinds[key] in kinds
            and all(_matches(one, name, value) for name, value in fields.items() if not name.startswith("or__"))
            and (not either or any(_matches(one, *pair) for pair in either))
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

    def put(self, kind, fields):
        key = fields.get("id") or len(self.kinds) + 1
        self.kinds[key] = kind
        is_new = key not in self.objects
        self.objects[key] = {**copy.deepcopy(DEFAULTS[kind]), **fields, "id": key}
        for role in access.ROLES.get(kind, ()) if is_new else ():
            self.put("roles", {"name": role, "resource": key})
        return self.objects[key]

    def save(self, kind, fields, old=None):
        new = {**copy.deepcopy(old or DEFAULTS[kind]), **fields}
        identity = IDENTITY.get(kind, ("name", "organization"))
        require(new.get("name") or new.get("identifier"), "a name is required")
        twins = self.all(kind, **{field: new.get(field) for field in identity})
        require(all(twin is old for twin in twins), f"this {' and '.join(identity)} exist already")
        getattr(self, f"_check_{kind}", lambda *_: None)(new, old)
        return self.put(kind, new)

    def delete(self, key):
        """A source's hosts and groups stay."""
        require(not self.all("credentials", credential_type=key), "a type that is in use cannot be deleted", 403)
        del self.objects[key]
        for kind, field in DEPENDENTS:
            for one in self.all(kind, **{field: key}):
                self.delete(one["id"])
        for one in self.objects.values():
            one.update({field: None for field in ("unified_job_template", "credential") if one.get(field) == key})

    def sync_project(self, project):
        project["status"] = "failed" if self.is_git_down else "successful"
        if not self.is_git_down:
            self.repository, project["scm_revision"] = self.remote, str(self.remote)
        outcome = {"status": project["status"], "scm_revision": project["scm_revision"], "failed": self.is_git_down}
        return self.put("project_updates", {**outcome, "event_processing_finished": True})

    def timeout_of(self, template):
        """In seconds, or None."""
        return max(0, template["timeout"] or self.default_timeout) or None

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
        if new.get("credential"):
            require(self.type_of(self.objects[new["credential"]])["kind"] == "registry", "not a registry credential")

    def _check_notification_templates(self, new, old):
        self._refers(new, "organization", "organizations")
        stored = old["notification_configuration"] if old else {}
        new["notification_configuration"] = rules.notification_settings(new, stored)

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
        playbooks = rules.playbooks_in(self.repository) if self.repository else ()
        require(new.get("playbook") in playbooks, "Playbook not found for project.")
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
        elif relation in LINKS:
            require(other["workflow_job_template"] == owner["workflow_job_template"], "a node of another workflow")
            require(not any(other in self.linked(owner, kind) for kind in LINKS), "Relationship not allowed.")
            require(not self._leads(other, owner), "Cycle detected.")
        self.links.setdefault((owner["id"], relation), []).append(key)

    def _leads(self, start, goal):
        return start is goal or any(self._leads(child, goal) for kind in LINKS for child in self.linked(start, kind))
