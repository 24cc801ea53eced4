"""Our reading of task files, field by field, against that of SkyPilot's own parser."""

import json
import os
import shlex
import subprocess

import pytest
import tools
from ansible_collections.gpufleet.cloud.plugins.module_utils.base import values
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import gpus
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import needs, work
from shell import ROOT

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("skypilot")]

FILES = sorted((ROOT / "tests/fixtures/task-files").glob("*.yaml"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    (folder / "src").mkdir()
    return folder


@pytest.fixture(scope="module")
def theirs(folder):
    environment = {**os.environ, "HOME": str(folder / "home"), "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}
    command = [tools.skypilot(), ROOT / "tests/support/skypilot_reading.py", *FILES]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def comparable(candidate):
    cloud, _, region = candidate.get("infra", [""])[0].partition("/")
    return {
        "cloud": cloud or None,
        "region": region or None,
        "accelerators": list(map(str, gpus.parse_accelerators(candidate.get("accelerators", [])))),
        **{name: candidate.get(name) for name in ("cpus", "memory", "disk_tier", "image")},
        "spot": candidate.get("spot", False),
        "disk_size": int(candidate.get("disk_size", needs.USUAL_DISK_GIB)),
        "ports": list(map(str, values.ports(candidate.get("ports", [])))),
    }


def check_resources(own, ours, task):
    expected = [{name: one[name] for name in comparable({})} for one in task["resources"]]
    found = list(map(comparable, own.resources.candidates))
    assert own.resources.is_ordered == task["is_ordered"]
    assert found == expected if task["is_ordered"] else sorted(map(str, found)) == sorted(map(str, expected))
    first = task["resources"][0]
    assert (ours.image and ours.image.image) == first["container"]
    if ours.image:
        login = first["login"] and {"user": first["login"]["username"], "password": first["login"]["password"]}
        assert ours.image.login == login
        assert ours.image.options == shlex.split(" ".join(first["config"].get("docker", {}).get("run_options", [])))
    volumes = {one["path"]: one for one in own.resources.candidates[0].get("volumes", [])}
    assert {path: one["name"] if "size" not in one else "new" for path, one in volumes.items()} == {
        path: one if isinstance(one, str) else "new" for path, one in task["volumes"].items()
    }


def check_places(ours, task, folder):
    sent = {mount.destination: mount.source.name for mount in ours.mounts}
    assert sent.pop("~/sky_workdir", None) == task["workdir"]
    buckets = {bucket.destination: bucket for bucket in ours.buckets}
    copied = {path: buckets.pop(path) for path in task["file_mounts"] if path in buckets}
    assert sent | {path: one.address for path, one in copied.items() if one.mode == "COPY"} == task["file_mounts"]
    assert buckets.keys() == task["storage"].keys()
    for path, storage in task["storage"].items():
        bucket, source = buckets[path], storage["source"]
        assert (bucket.mode, bucket.persistent) == (storage["mode"], storage["persistent"])
        tuning = {name.replace("_", "-"): str(one) for name, one in storage["cached"].items()}
        assert (bucket.read_only, bucket.tuning) == (bool(tuning.pop("read-only", None)), tuning)
        if isinstance(source, str) and "://" in source:
            assert (bucket.address, bucket.is_named) == (source, False)
            continue
        assert (bucket.name, bucket.is_named) == (storage["name"], True)
        assert [bucket.store.replace("gs", "gcs")] == storage["stores"] if bucket.store else not storage["stores"]
        places = (
            [(folder / one, one) for one in source]
            if isinstance(source, list)
            else [(folder / source, "")]
            if source
            else []
        )
        assert list(bucket.uploads) == places


def check_service(ours, task):
    expected = task["service"]
    assert bool(ours.service) == bool(expected)
    if expected:
        found = vars(ours.service) | {"post_data": json.loads(ours.service.post_data or "null")}
        assert found == expected | {"port": int(expected["port"] or task["resources"][0]["ports"][0])}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_both_read_it_alike(theirs, folder, monkeypatch, path):
    monkeypatch.chdir(folder)
    job = work.Job({"task": str(path)}, [folder], needs.Setting(()))
    for own, parsed, ours, task in zip(job.needs, job.tasks, job.assemble(), theirs[str(path)], strict=True):
        assert (parsed.name, parsed.num_nodes) == (task["name"], task["num_nodes"])
        assert (ours.setup, ours.run) == (task["setup"] or "", task["run"] or "")
        assert (ours.env, ours.secrets) == (task["envs"], task["secrets"])
        check_resources(own, ours, task)
        check_places(ours, task, folder)
        check_service(ours, task)
