"""Holds an emulator's traffic against a vendor's OpenAPI file: the driver's requests and the emulator's replies.

It is stricter than OpenAPI in one way: a field that the file does not name is an error, since it is usually a typo.
"""

import json
import re
from functools import cache
from urllib.parse import unquote, urlsplit

import yaml
from openapi_schema_validator import OAS30ReadValidator, OAS30WriteValidator, OAS31Validator, oas30_format_checker


@cache
def load(path):
    text = path.read_text()
    return Spec(json.loads(text) if path.suffix == ".json" else yaml.safe_load(text))


class Spec:
    def __init__(self, document):
        self._document = _closed(document)
        base = urlsplit(document.get("servers", [{"url": ""}])[0]["url"]).path.rstrip("/")
        # A literal path wins over one with a parameter in its place.
        self._paths = [
            (re.sub(r"\{[^}]+\}", "([^/]+)", base + path), path)
            for path in sorted(document["paths"], key=lambda path: path.count("{"))
        ]

    def knows(self, request):
        return self._find(request) is not None

    def problems(self, exchanges):
        """One line for each departure from the file. `exchanges` are pairs of request and reply."""
        lines = (
            f"{request.method} {request.path}: {problem}"
            for request, reply in exchanges
            for problem in (*self.request_problems(request), *self.reply_problems(request, reply))
        )
        return list(dict.fromkeys(lines))

    def operations(self, exchanges):
        """Those that were called, as `METHOD /path/{parameter}`, so that a test can show what it covered."""
        return {f"{request.method} {self._find(request)[0]}" for request, _ in exchanges if self.knows(request)}

    def request_problems(self, request):
        if not self.knows(request):
            return ["no such operation"]
        path, operation, in_path = self._find(request)
        sent = {"path": in_path, "query": request.query, "header": request.headers}
        declared = [*self._document["paths"][path].get("parameters", ()), *operation.get("parameters", ())]
        parameters = list(map(self._resolved, declared))
        known = {one["name"] for one in parameters if one["in"] == "query"}
        problems = [f"no query parameter {name}" for name in request.query if name not in known]
        for one in parameters:
            problems += self._parameter_problems(one, sent.get(one["in"], {}))
        body = self._resolved(operation.get("requestBody", {}))
        if request.body is None:
            return problems + ["the body is missing"] * body.get("required", False)
        return problems + self._body_problems("request", OAS30WriteValidator, body, request.body)

    def reply_problems(self, request, reply):
        if not self.knows(request):
            return []
        replies = {str(status): one for status, one in self._find(request)[1]["responses"].items()}
        declared = replies.get(str(reply.status), replies.get("default"))
        if declared is None:
            return [f"no reply with status {reply.status}"]
        declared = self._resolved(declared)
        if reply.body in (None, b"") and not declared.get("content"):
            return []
        return self._body_problems(f"reply {reply.status}", OAS30ReadValidator, declared, reply.body)

    def _find(self, request):
        for pattern, path in self._paths:
            match, operation = re.fullmatch(pattern, request.path), self._document["paths"][path]
            if match and request.method.lower() in operation:
                in_path = dict(zip(re.findall(r"\{([^}]+)\}", path), map(unquote, match.groups()), strict=True))
                return path, operation[request.method.lower()], in_path
        return None

    def _parameter_problems(self, parameter, sent):
        name, schema = parameter["name"], self._resolved(parameter.get("schema", {}))
        value = sent.get(name.lower() if parameter["in"] == "header" else name)
        if value is None:
            return [f"the parameter {name} is missing"] * parameter.get("required", False)
        if schema.get("type") == "array":
            value = value.split(",")
        elif schema.get("type") != "string" and re.fullmatch(r"true|false|-?[0-9]+(\.[0-9]+)?", value):
            value = json.loads(value)
        return self._violations(f"parameter {name}", OAS30WriteValidator, schema, value)

    def _body_problems(self, what, validator, declared, body):
        content = declared.get("content", {}).get("application/json")
        if content is None:
            return [f"{what}: it takes no JSON body"]
        return self._violations(what, validator, content.get("schema", {}), json.loads(json.dumps(body)))

    def _violations(self, what, validator, schema, value):
        whole = {**schema, "components": self._document.get("components", {})}
        if self._document["openapi"].startswith("3.1"):
            validator = OAS31Validator
        errors = validator(whole, format_checker=oas30_format_checker).iter_errors(value)
        return [f"{what} at {error.json_path}: {error.message[:200]}" for error in errors]

    def _resolved(self, part):
        while "$ref" in part:
            names, part = part["$ref"].split("/")[1:], self._document
            for name in names:
                part = part[name]
        return part


def _closed(part):
    """The same document, in which no object with named fields takes others."""
    if isinstance(part, list):
        return list(map(_closed, part))
    if not isinstance(part, dict):
        return part
    closed = {key: _closed(value) for key, value in part.items()}
    return {"additionalProperties": False, **closed} if part.get("properties") else closed
