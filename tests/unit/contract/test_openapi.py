"""The checker that holds emulators and drivers against the vendors' files must be able to fail."""

import pytest
from gpufleet_sandbox.clouds.server import Reply, Request
from openapi import Spec

THING = {"application/json": {"schema": {"$ref": "#/components/schemas/Thing"}}}
PARAMETERS = [
    {"name": "size", "in": "query", "schema": {"type": "integer"}},
    {"name": "X-Project", "in": "header", "required": True, "schema": {"type": "string"}},
]
OPERATION = {"requestBody": {"required": True, "content": THING}, "responses": {"200": {"content": THING}}}
FIELDS = {"name": {"type": "string"}, "made": {"type": "string", "format": "date-time", "readOnly": True}}
SPEC = Spec(
    {
        "openapi": "3.0.3",
        "servers": [{"url": "https://api.example.com/v1"}],
        "paths": {"/things/{id}": {"parameters": PARAMETERS, "put": OPERATION}},
        "components": {"schemas": {"Thing": {"type": "object", "required": ["name"], "properties": FIELDS}}},
    }
)


def problems(**changes):
    sent = {"path": "/v1/things/a", "query": {"size": "2"}, "headers": {"x-project": "p"}, "body": {"name": "a"}}
    sent |= {"status": 200, "reply": {"name": "a", "made": "2030-01-31T18:00:00Z"}} | changes
    request = Request("PUT", sent["path"], sent["query"], sent["headers"], sent["body"], 0, "", b"")
    return SPEC.problems([(request, Reply(sent["status"], sent["reply"]))])


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"path": "/things/a"}, "no such operation"),
        ({"query": {"sise": "2"}}, "sise"),
        ({"query": {"size": "two"}}, "integer"),
        ({"headers": {}}, "X-Project"),
        ({"body": None}, "missing"),
        ({"body": {"name": "a", "nmae": "a"}}, "nmae"),
        ({"body": {"name": "a", "made": "2030-01-31T18:00:00Z"}}, "read-only"),
        ({"status": 201}, "201"),
        ({"reply": {}}, "required"),
        ({"reply": {"name": "a", "made": "today"}}, "date-time"),
    ],
)
def test_each_departure_is_named(change, complaint):
    assert problems() == []
    (problem,) = problems(**change)
    assert complaint in problem
