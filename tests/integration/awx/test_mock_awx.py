"""The mock must be able to say no, or applying objects to it would show nothing."""

import pytest
from mock_awx import rules
from mock_awx.rules import RefusedError

KEY = {"id": "key", "label": "Key"}
QUESTION = {"type": "text", "question_name": "Q", "variable": "v", "required": False}


@pytest.mark.parametrize(
    ("field", "injectors", "reason"),
    [
        ({"id": "tower"}, {}, "bad field id"),
        ({"type": "boolean", "secret": True}, {}, "not allowed in a field"),
        ({}, {"env": {"KEY": "{{ other }}"}}, "undefined field"),
        ({}, {"env": {"PYTHONPATH": "{{ key }}"}}, "reserved"),
        ({}, {"file": {"template": "", "template.x": ""}}, "cannot be mixed"),
    ],
)
def test_credential_types(field, injectors, reason):
    with pytest.raises(RefusedError, match=reason):
        rules.check_credential_type({"kind": "cloud", "inputs": {"fields": [KEY | field]}, "injectors": injectors})


@pytest.mark.parametrize(
    ("questions", "reason"),
    [
        ([], "no items"),
        ([QUESTION, QUESTION], "duplicated"),
        ([QUESTION | {"type": "boolean"}], "no question type"),
        ([QUESTION | {"default": 1}], "wrong type"),
        ([QUESTION | {"type": "multiplechoice", "choices": ["a"], "default": "b"}], "among the choices"),
    ],
)
def test_surveys(questions, reason):
    with pytest.raises(RefusedError, match=reason):
        rules.check_survey({"name": "", "description": "", "spec": questions})


@pytest.mark.parametrize(
    "text",
    [
        "DTSTART:20260101T000000 RRULE:FREQ=HOURLY;INTERVAL=1",
        "DTSTART:20260101T000000Z RRULE:FREQ=HOURLY",
        "DTSTART:20260101T000000Z RRULE:FREQ=SECONDLY;INTERVAL=1",
    ],
)
def test_schedules(text):
    with pytest.raises(RefusedError):
        rules.check_rrule(text)


@pytest.mark.xdist_group("awx")
def test_rules_between_objects(five_clouds):
    store = five_clouds
    up, launch = store.one("job_templates", "gpufleet up"), store.one("workflow_job_templates", "gpufleet launch")
    nodes = store.all("workflow_job_template_nodes", workflow_job_template=launch["id"])
    with pytest.raises(RefusedError, match="Playbook not found"):
        store.save("job_templates", {"playbook": "gpufleet.cloud.up"}, up)
    with pytest.raises(RefusedError, match="one credential per type"):
        store.link(up, "credentials", store.one("credentials", "gpufleet gcp")["id"])
    with pytest.raises(RefusedError, match="Cycle"):
        store.link(nodes[0], "always_nodes", nodes[-1]["id"])
    with pytest.raises(RefusedError, match="cluster_name is missing"):
        store.save("schedules", {"unified_job_template": up["id"]}, store.one("schedules", "gpufleet reaper"))
