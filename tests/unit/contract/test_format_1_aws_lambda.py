"""Clusters as format 1 leaves them on AWS and Lambda. The fixtures are frozen: every later version must read them."""

import json

import pytest
from shell import ROOT

NODE_IDS = {
    "aws": ["aws-0imzk009-0-c505cb", "aws-0imzk4ww-1-950e6d", "aws-0imzk4ww-2-dc5793"],
    "lambda": ["lambda-0imzk091-0-51f010", "lambda-0imzkc0j-1-4bad5e", "lambda-0imzkc0j-2-1f0590"],
}
EXPIRIES = {"aws": "2026-12-29T16:00:00Z", "lambda": "2026-12-29T16:01:00Z"}


@pytest.fixture
def frozen(on):
    for path, body in json.loads((ROOT / f"tests/fixtures/format-1/{on.name}.json").read_text()).items():
        on.inject_fault(f" {path}$", status=200, body=body.encode() if on.name == "aws" else body, times=999)
    on.clock.moment = 1_798_540_000  # Before the expiry.
    return on


@pytest.mark.parametrize("on", NODE_IDS, indirect=True)
def test_a_cluster_keeps_its_ids_date_owner_and_rules(frozen):
    (cluster,) = frozen.clusters()
    assert [node["id"] for node in cluster["nodes"]] == NODE_IDS[frozen.name]
    assert (cluster["expires_at"], cluster["owner"], cluster["count"]) == (EXPIRIES[frozen.name], "ml@example.com", 3)
    assert cluster["hourly_cost"] == pytest.approx(3 * frozen.profile.node_price)
    assert not frozen.up(labels={"team": "vision"}, ports=8080)["changed"]
    assert cluster["nodes"][2]["volumes"][0]["path"] == "/data"
    assert frozen.down(check=True)["removed"] == NODE_IDS[frozen.name]


@pytest.mark.parametrize("on", ["aws"], indirect=True)
def test_aws_keeps_its_notes_and_resources(frozen):
    assert not frozen.up(network_tier="best", disk_size=200, disk_tier="high", image="deep-learning-24.04")["changed"]
    assert [(one.kind, one.outlives_cluster) for one in frozen.drivers()[0].resources("train")] == [
        *[("Elastic IP", False)] * 3,
        *[("disk", True), ("disk", False), ("disk", True), ("disk", True), ("disk", False), ("disk", False)],
        ("placement group", False),
        ("security group", False),
        ("image", True),
    ]


@pytest.mark.parametrize("on", ["lambda"], indirect=True)
def test_lambda_keeps_its_image_and_ruleset(frozen):
    assert not frozen.up(image="gpu-base-24-04")["changed"]
    assert [one.kind for one in frozen.drivers()[0].resources("train")] == ["firewall ruleset"]


@pytest.mark.parametrize("on", ["aws"], indirect=True)
def test_the_controllers_note_brings_the_cloud_into_use(frozen, home, monkeypatch):
    note = home / ".local/state/gpufleet/launched/aws/train.json"
    note.parent.mkdir(parents=True)
    options = {"aws_regions": ["us-east-1"], "aws_endpoint": frozen.emulator.endpoint}
    note.write_text(json.dumps({"options": options, "account": "123456789012", "written_at": 1798531200.0}))
    frozen.connection = {}
    for name, value in frozen.emulator.credentials(home).items():
        monkeypatch.setenv(name, value)
    assert ([one["name"] for one in frozen.clusters()], frozen.sent("us-west-2")) == (["train"], [])
