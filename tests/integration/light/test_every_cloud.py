"""Real commands against each cloud's emulator, with credentials as the sandbox gives them."""

import os
import re
import signal
import subprocess
import threading

import pytest
from profiles import PROFILES
from shell import ROOT, family, open_shell
from tiers import long_but


@pytest.mark.parametrize("name", long_but(*(name for name in PROFILES if name != "lambda"), of=PROFILES))
def test_a_playbook_that_is_killed_at_its_create_is_finished_by_the_next(name):
    profile = PROFILES[name]
    with open_shell("records", [name]) as shell:
        emulator, is_killed = shell.clouds[name], threading.Event()
        launch = {"gpufleet.cloud.cluster": {"name": "train", "count": 2, "ttl": "1h", **profile.spec}}
        play = shell.write("launch.yml", [{"hosts": "localhost", "gather_facts": False, "tasks": [launch]}])

        def kill_before_the_reply(request):
            if re.search(profile.create, f"{request.method} {request.path}") and not is_killed.is_set():
                for pid in family(ansible.pid):
                    os.kill(pid, signal.SIGKILL)
                is_killed.set()

        emulator.before_request = kill_before_the_reply
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(["ansible-playbook", play], cwd=ROOT, env=shell.environment, **quiet) as ansible:
            assert ansible.wait(120) == -signal.SIGKILL

        facts = ["result.cluster.state == 'up'", "result.cluster.expires_at is string", "result.created | length < 2"]
        teardown = {"gpufleet.cloud.cluster": {"name": "train", "state": "absent"}}
        output = shell.tasks([{**launch, "register": "result"}, {"assert": {"that": facts}}, teardown], "-vvvv")
        assert sum(record.size for record in emulator.records.values()) == 2
        assert (shell.billing(), emulator.extras()) == ([], [])
        assert (emulator.api_key in output, "PRIVATE KEY" in output) == (False, False)


def test_skypilots_clusters_are_shown_on_request_and_never_changed(records):
    records.rent({"name": "ours", "accelerators": "L40", "count": 4})
    theirs = records.billing()[1:]
    for record, name in zip(theirs, ("exp-1a2b3c4d-worker", "exp-1a2b3c4d-head", "exp-1a2b3c4d-worker"), strict=True):
        record.name = name
    assert list(records.hostvars()) == ["ours-head"]
    hosts = records.hostvars(include_skypilot=True)
    assert {name: host["gpufleet_managed_by"] for name, host in hosts.items()} == {
        **{f"exp-1a2b3c4d-{node}": "skypilot" for node in ("head", "worker-1", "worker-2")},
        "ours-head": "gpufleet",
    }
    head = hosts["exp-1a2b3c4d-head"]
    assert (head["ansible_port"], head["ansible_user"]) == (theirs[1].machines[0].ssh_port, "ubuntu")
    variables = {"cluster_name": "exp-1a2b3c4d", "cluster_include_skypilot": True}
    assert "exp-1a2b3c4d (SkyPilot)" in records.playbook("status", **variables)
    assert "There is no cluster" in records.playbook("down", **variables)
    assert len(records.billing()) == 4


def test_the_live_smoke_test_needs_a_ceiling_and_cleans_up_after_itself(light):
    variables = {"smoke_cloud": "fluidstack", "smoke_accelerators": "L40"}
    assert "at most 10" in light.playbook("tests/live/smoke.yml", ok=False, **variables)
    light.playbook("tests/live/smoke.yml", smoke_max_hourly_cost=2, **variables)
    assert (len(light.fluidstack.records), light.billing()) == (1, [])
