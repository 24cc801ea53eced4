"""What AWX 24 refuses, as its API documentation and source describe it. Nothing here knows this collection."""

import functools
import re

import jinja2
import jinja2.meta
from dateutil import rrule

FIELD_KEYS = {"id", "label", "type", "help_text", "default", "ask_at_runtime"}
STRING_FIELD_KEYS = {"secret", "multiline", "choices", "format"}
RESERVED_VARIABLES = {
    *("PATH", "PYTHONPATH", "VIRTUAL_ENV", "JOB_ID", "INVENTORY_ID", "INVENTORY_SOURCE_ID", "INVENTORY_UPDATE_ID"),
    *("INVENTORY_HOSTVARS", "AD_HOC_COMMAND_ID", "REST_API_URL", "REST_API_TOKEN", "MAX_EVENT_RES", "CALLBACK_QUEUE"),
    *("CALLBACK_CONNECTION", "CACHE", "JOB_CALLBACK_DEBUG", "AWX_HOST", "PROJECT_REVISION", "SUPERVISOR_CONFIG_PATH"),
}
RESERVED_SOURCE_VARIABLES = {"HOME", "USER", "_", "TERM", "PATH"}
DEFAULT_TYPES = {
    **dict.fromkeys(("text", "textarea", "password", "multiplechoice", "multiselect"), str),
    "integer": int,
    "float": float,
}
# The fields without a default, and the secret.
NOTIFICATIONS = {
    "webhook": ({"url": str, "headers": dict}, "password"),
    "slack": ({"token": str, "channels": list}, "token"),
    "email": (
        {"host": str, "port": int, "username": str, "password": str, "sender": str, "recipients": list}
        | {"use_tls": bool, "use_ssl": bool},
        "password",
    ),
}
ENCRYPTED = "$encrypted$"
NO_PLAYBOOK_FOLDERS = {"roles", "tasks", "group_vars", "host_vars"}


class RefusedError(Exception):
    def __init__(self, reason, status=400):
        super().__init__(reason)
        self.status = status


def require(condition, reason, status=400):
    if not condition:
        raise RefusedError(reason, status)


def check_credential_type(kind):
    require(kind.get("kind") in ("cloud", "net"), "kind must be cloud or net")
    inputs, injectors = kind["inputs"], kind["injectors"]
    require(inputs.keys() <= {"fields", "required"}, "inputs may hold only fields and required")
    ids = [field.get("id") for field in inputs.get("fields", [])]
    require(len(ids) == len(set(ids)), "field ids must be unique")
    require(set(inputs.get("required", [])) <= set(ids), "a required field is not declared")
    for field in inputs.get("fields", []):
        require(re.fullmatch(r"[a-zA-Z_]\w*", field.get("id", "")) and field["id"] != "tower", "bad field id")
        require(field.get("label"), "a field needs a label")
        # AWX stores the field with its type filled in, which awx.awx then sees as a difference.
        require(field.setdefault("type", "string") in ("string", "boolean"), "a field is a string or a boolean")
        allowed = FIELD_KEYS | (STRING_FIELD_KEYS if field["type"] == "string" else set())
        require(field.keys() <= allowed, f"{field.keys() - allowed} not allowed in a field")
        require(field.get("format", "url") in ("ssh_private_key", "url"), "unknown format")

    require(injectors.keys() <= {"env", "file", "extra_vars"}, "unknown injector")
    files = injectors.get("file", {})
    require(all(re.fullmatch(r"template(\.[a-zA-Z_]\w*)?", label) for label in files), "bad file label")
    require("template" not in files or len(files) == 1, "template and template.x cannot be mixed")
    for name, template in injectors.get("env", {}).items():
        require(re.fullmatch(r"[a-zA-Z_]\w*", name) and template.isascii(), f"{name} is no usable variable")
        require(not name.startswith("ANSIBLE_") and name not in RESERVED_VARIABLES, f"{name} is reserved")
    for template in (template for injector in injectors.values() for template in injector.values()):
        used = jinja2.meta.find_undeclared_variables(jinja2.Environment().parse(template))
        require(used <= {*ids, *(["tower"] if files else [])}, f"{template} uses an undefined field")


def check_survey(survey):
    require(all(isinstance(survey.get(key), str) for key in ("name", "description")), "name or description is missing")
    require(isinstance(survey.get("spec"), list) and survey["spec"], "spec has no items")
    variables = [question.get("variable") for question in survey["spec"]]
    require(len(variables) == len(set(variables)), "a variable is duplicated")
    for question in survey["spec"]:
        for key, kind in {"type": str, "question_name": str, "variable": str, "required": bool}.items():
            require(isinstance(question.get(key), kind), f"{key} is missing or of the wrong type")
        require(question["type"] in DEFAULT_TYPES, f"{question['type']} is no question type")
        default = question.get("default", "")
        require(default == "" or isinstance(default, DEFAULT_TYPES[question["type"]]), "default of the wrong type")
        require(all(isinstance(question.get(key, 0), int) for key in ("min", "max")), "min and max are integers")
        if question["type"].startswith("multi"):
            require("choices" in question, "choices are missing")
            require(set(default.splitlines()) <= set(_choices(question)), "the default must be among the choices")
            require(question["type"] == "multiselect" or "\n" not in default, "only one default is allowed")


def _choices(question):
    choices = question["choices"]
    return choices.splitlines() if isinstance(choices, str) else choices


def is_valid_answer(question, answer):
    if question["type"] == "multiselect":
        return isinstance(answer, list) and set(answer) <= set(_choices(question))
    if question["type"] == "multiplechoice":
        return answer in _choices(question)
    if type(answer) is not DEFAULT_TYPES[question["type"]]:
        return False
    size = len(answer) if isinstance(answer, str) else answer
    return question.get("min", size) <= size <= question.get("max", size)


def check_answers(template, questions, answers, *, complete=True):
    """For a launch and a schedule. A workflow's node need not be `complete`."""
    asked = {question["variable"]: question for question in questions}
    require(template.get("ask_variables_on_launch") or answers.keys() <= asked.keys(), "variables are not allowed")
    for variable, question in asked.items():
        if variable in answers:
            require(is_valid_answer(question, answers[variable]), f"bad answer for {variable}")
        else:
            require(not (complete and question["required"]), f"{variable} is missing")


def notification_settings(template, stored):
    (fields, secret), settings = NOTIFICATIONS[template["notification_type"]], template["notification_configuration"]
    for name, kind in fields.items():
        require(isinstance(settings.get(name), kind), f"{name} is missing or of the wrong type")
    return settings | ({secret: stored[secret]} if settings.get(secret) == ENCRYPTED else {})


def check_rrule(text):
    require(len(re.findall("DTSTART", text)) == 1, "exactly one DTSTART is required")
    require(re.match(r"DTSTART(:\d{8}T\d{6}Z|;TZID=[^:]+:\d{8}T\d{6}) ", text), "DTSTART needs a zone")
    require("INTERVAL=" in text, "INTERVAL is required")
    require(not re.search(r"SECONDLY|RDATE|EXDATE|BYDAY=[^;]*\d|COUNT=\d{4}", text), "not supported")
    require(not ("COUNT=" in text and "UNTIL=" in text), "COUNT and UNTIL exclude each other")
    try:
        rrule.rrulestr(text)
    except ValueError as error:
        raise RefusedError(str(error)) from None


@functools.cache
def playbooks_in(project):
    """The scan does not follow links."""
    found = set()
    for path in (*project.rglob("*.yml"), *project.rglob("*.yaml")):
        parts = path.relative_to(project).parts
        is_hidden = any(part.startswith(".") or part in NO_PLAYBOOK_FOLDERS for part in parts)
        if not is_hidden and re.search(r"(?m)^\s*-?\s*(hosts|include|import_playbook):", path.read_text()):
            found.add("/".join(parts))
    return found
