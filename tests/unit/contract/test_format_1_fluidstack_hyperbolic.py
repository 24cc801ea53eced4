"""Clusters as format 1 leaves them at the cloud. The fixtures are frozen: every later version must read them."""

import json
import re

import pytest
from shell import ROOT

FIXTURES = ROOT / "tests/fixtures/format-1"
NODE_IDS = {
    "fluidstack": ["fluidstack-0ifieg0y-0-9e04cb", "fluidstack-0ififa7k-1-52e7d4", "fluidstack-0ifigbzz-0-5f0e56"],
    "atlas": ["fluidstack-0ifieg0y-0-58a0c8", "fluidstack-0ififa7k-1-27a2c0", "fluidstack-0ifigbzz-0-22064d"],
    "hyperbolic": ["hyperbolic-0ifieg0y-0-b74ccb", "hyperbolic-0ifieg0y-1-b74ccb", "hyperbolic-0ifigbzz-0-6b71be"],
}
DATA, SCRATCH = "9a3b88e0-cae3-4e7d-be95-5fc4585811b2", "734ba217-2dc3-4888-a00e-8032182071df"


@pytest.fixture
def frozen(on):
    for path, body in json.loads((FIXTURES / f"{on.emulator.name}.json").read_text()).items():
        on.inject_fault(f"^GET {re.escape(path)}$", status=200, body=body, times=999)
    on.connection.pop("fluidstack_project", None)
    on.clock.moment = 1_798_190_000  # Before the expiry.
    return on


@pytest.mark.parametrize("on", NODE_IDS, indirect=True)
def test_clusters_keep_their_names_ids_and_dates(frozen):
    clusters = frozen.clusters()
    assert [(one["name"], one["launched_at"], one["expires_at"], one["mark_format"]) for one in clusters] == [
        ("train", "2026-12-25T07:06:16Z", "2026-12-25T15:07:00Z", 1),
        ("tune-2", "2026-12-25T07:07:23Z", None, 1),
    ]
    nodes = [node for cluster in clusters for node in cluster["nodes"]]
    assert [node["name"] for node in nodes] == ["train-head", "train-worker-1", "tune-2-head"]
    assert [node["id"] for node in nodes] == NODE_IDS[frozen.emulator.name]
    assert not frozen.up(count=2, ttl="8h")["changed"]
    assert frozen.down(check=True)["removed"] == NODE_IDS[frozen.emulator.name][:2]


@pytest.mark.parametrize("on", ["atlas"], indirect=True)
def test_atlas_keeps_its_tags_notes_and_filesystems(frozen):
    train, tune = frozen.clusters()
    assert (train["owner"], tune["owner"], tune["nodes"][0]["spot"]) == ("ml@example.com", "ml", True)
    assert [(one["path"], one["filesystem"]["source"]) for one in train["nodes"][1]["volumes"]] == [
        ("/data", DATA),
        ("/scratch", SCRATCH),
    ]
    assert not frozen.up(count=2, cpus=96, memory=960, labels={"team": "vision"})["changed"]
    assert [(one.mark.cluster, one.outlives_cluster) for one in frozen.drivers()[0].resources(None)] == [
        ("train", True),
        ("train", False),
        ("old", True),
    ]
    volumes = [{"name": "model-weights", "path": "/weights"}]
    frozen.inject_fault("/capacity$", status=501)
    assert len(frozen.up(name="new", volumes=volumes, check=True)["actions"]) == 1
