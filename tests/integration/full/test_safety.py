"""Through real playbooks: no work is lost to a teardown, and nothing is rented unseen or on a misread request."""

import contextlib
import json
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest
from emulated import sent, writes
from profiles import PROFILES
from shell import ROOT, eventually, family, open_shell, published

ONCE = {"cluster_name": "train", "cluster_accelerators": "L40", "job_down_after": True}
DOWN = "To delete it: ansible-playbook gpufleet.cloud.down -e cluster_name=train"


@pytest.mark.parametrize("line", ["        result = super().execute()\n", '            self._note(news["job"])\n'])
def test_a_watch_that_crashes_leaves_the_job_unknown_and_its_nodes(light, tmp_path, line):
    copy = tmp_path / "ansible_collections/gpufleet/cloud"
    for folder in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(ROOT / folder, copy / folder)
    (watcher,) = copy.glob("plugins/action/**/job_watch.py")
    source, indent = watcher.read_text(), line[: -len(line.lstrip())]
    assert source.count(line) == 1
    watcher.write_text(source.replace(line, f"{indent}raise KeyError('a bug')\n{line}"))
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path)}
    output = light.playbook("run", ok=False, env=env, job_command="echo began; sleep 600", cluster_count=2, **ONCE)
    assert (published(output)["job"]["state"], len(light.billing())) == ("unknown", 2)
    assert f"billing ($2.50/h), because its job may still be running. {DOWN}" in output


def test_results_behind_a_link_are_fetched_and_a_pattern_that_matches_nowhere_keeps_the_nodes(light):
    command = """mkdir -p ~/disk outputs; echo $RANK >~/disk/weights; ln -s ~/disk outputs/checkpoints
[ $RANK = 0 ] || touch only-here"""
    run = {**ONCE, "cluster_count": 2, "job_command": command, "job_fetch_to": str(light.home)}
    result = published(light.playbook("run", job_fetch="outputs,only-here,optional:core", **run))
    assert (light.home / result["job"]["id"] / "train-worker-1/outputs/checkpoints/weights").read_text() == "1\n"
    assert (result["kept"], light.billing()) == (None, [])

    output = light.playbook("run", job_fetch="output", **run)
    assert f"because nothing on any node matches output of job_fetch. {DOWN}" in output
    assert len(light.billing()) == 2


def test_a_run_does_not_delete_its_cluster_under_another_runs_job(light):
    command = f"echo began; until [ -e {light.home}/go ]; do sleep 0.1; done"
    with light.start("run", job_command=command, **ONCE) as first:
        assert "[train-head] began\n" in first.stdout
        light.playbook("run", cluster_name="train", job_command="sleep 600", job_detach=True, job_id="theirs")
        (light.home / "go").touch()
        output = first.stdout.read()
    assert f"($1.25/h), because the job theirs is running there. {DOWN}" in output
    assert (first.returncode, published(output)["job"]["state"], len(light.billing())) == (0, "succeeded", 1)


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.parametrize(
    ("number", "kill", "env"),
    [(signal.SIGHUP, os.killpg, {}), (signal.SIGKILL, os.kill, {"GPUFLEET_RUN_IN_PLACE": "off"})],
    ids=["hang-up", "kill"],
)
def test_a_module_ends_with_its_playbook(records, number, kill, env):
    records.fluidstack.boot_seconds = 600
    with records.start("up", env=env, cluster_name="train", cluster_count=2, cluster_accelerators="H100:8") as up:
        assert any("if this run is interrupted, its nodes stay and bill" in line for line in up.stdout)
        assert any("0 of 2 nodes running" in line for line in up.stdout)
        processes = family(up.pid)
        commands = "".join(Path(f"/proc/{pid}/cmdline").read_text() for pid in processes)
        assert ("run_in_place" in commands) == (not env)
        kill(up.pid, number)
    eventually(lambda: not any(map(is_alive, processes)), seconds=20)
    records.playbook("down", cluster_name="train")
    assert (records.billing(), writes(records.hyperbolic)) == ([], [])


def test_an_async_module_outlives_its_playbook(records):
    release = threading.Event()
    records.fluidstack.before_request = lambda _: release.wait(120)
    records.tasks([{"gpufleet.cloud.cluster": {"name": "a", "accelerators": "L40"}, "async": 300, "poll": 0}])
    release.set()
    eventually(records.billing)


def test_a_misspelt_variable_rents_nothing_and_widens_no_teardown(records):
    slips = {"cluster_acelerators": "H100:8", "cluster_tll": "2h", "cluster_region": "X", "node_idle_timout": "1h"}
    output = records.playbook("up", ok=False, cluster_name="train", cluster_domain="example.com", **slips)
    meant = ("cluster_accelerators", "cluster_ttl", "cluster_infra", "node_idle_timeout")
    assert ([name for name in meant if f"did you mean {name}?" not in output], "cluster_domain" in output) == (
        [],
        False,
    )
    assert "did you mean job_time_limit?" in records.playbook(
        "run", ok=False, job_command="id", job_time_limt=60, **ONCE
    )
    role = {"include_role": {"name": "gpufleet.cloud.cluster"}}
    train = {"cluster_name": "train", "cluster_accelerators": "L40", "cluster_await_ssh": False, "cluster_tll": "2h"}
    assert "did you mean cluster_ttl?" in records.tasks([role], ok=False, vars=train)
    assert records.fluidstack.requests + records.hyperbolic.requests == []

    records.tasks([role], vars={**train, "gpufleet_own_variables": ["cluster_tll"]})
    assert "cluster_workers_only?" in records.playbook("down", ok=False, cluster_worker_only=True, **train)
    assert (len(records.billing()), "train is gone" in records.playbook("down", **train)) == (1, True)


def test_a_task_is_refused_before_renting_for_a_key_or_an_autostop_that_cannot_be(records):
    task = records.write("task.yaml", "resources: {gpus: L40}\nfile_mounts: {~/k: ~/.ssh}\nrun: id")
    assert "name it in job_file_mounts" in records.playbook("run", ok=False, cluster_name="train", job_task=task)
    task = records.write("task.yaml", "resources: {gpus: 'H200:8', autostop: 10}\nrun: id")
    assert "hyperbolic: it cannot honour stoppable" in records.playbook(
        "run", ok=False, cluster_name="a", job_task=task
    )
    stop = {"cluster_accelerators": "H200:8", "node_idle_timeout": "1h", "node_idle_action": "stop"}
    assert "hyperbolic: it cannot honour stoppable" in records.playbook("up", ok=False, cluster_name="a", **stop)
    assert writes(records.fluidstack) + writes(records.hyperbolic) == []


def test_a_lost_last_worker_another_owner_and_disks_that_stay():
    with open_shell("records", ["gcp"]) as shell:
        gcp, volume = shell.clouds["gcp"], {"name": "data", "path": "/data", "size": 100}
        shell.rent(
            {"name": "train", "count": 2, "accelerators": "L4", "spot": True, "owner": "alice", "volumes": [volume]}
        )
        gcp.instances.preempt(max(shell.billing(), key=PROFILES["gcp"].first_rank))
        assert "1 of 2  L4:1  degraded" in shell.playbook("status")
        assert "a rank is missing" in shell.playbook("run", ok=False, cluster_name="train", job_command="id")

        bob = {"cluster_name": "train", "cluster_owner": "bob"}
        assert "its owner is alice, not bob" in shell.playbook("down", ok=False, **bob)
        assert sent(gcp, "^DELETE") == []
        output = shell.playbook("down", cluster_take_over=True, **bob)
        assert "train is gone.\nThe data disks of train stay, and still bill: data-0 on gcp, data-1 on gcp." in output
        command = output.partition("To delete them with their data: ")[2].splitlines()[0]
        shell.run(*command.split())
        assert (shell.billing(), gcp.extras()) == ([], [])


@pytest.mark.full_nodes
def test_the_rules_given_to_the_cluster_role_reach_the_node_role_in_the_next_play(full):
    rules = {"cluster_ssh_cidrs": "203.0.113.0/24", "cluster_ports": 8080}
    rent = {"role": "gpufleet.cloud.cluster", "cluster_name": "train", "cluster_accelerators": "L40", **rules}
    plays = [
        {"hosts": "localhost", "gather_facts": False, "roles": [rent]},
        {"hosts": "cluster_train", "gather_facts": False, "roles": ["gpufleet.cloud.node"]},
    ]
    full.playbook(full.write("play.yml", plays), env={"ANSIBLE_PIPELINING": "true"})
    head = full.hostvars()["train-head"]
    stored = json.loads(full.ssh(head, "cat /etc/gpufleet/node.json"))["rules"]
    assert stored == {"ports": ["8080"], "ssh_cidrs": ["203.0.113.0/24"], "allowed_cidrs": None}
    assert all(word in full.ssh(head, "sudo nft list table inet gpufleet") for word in ("8080", "203.0.113.0/24"))


@pytest.mark.full_nodes
def test_a_cluster_that_gets_work_while_the_reaper_deletes_another_stays(full):
    full.rent(*({"name": name, "accelerators": "L40"} for name in "ab"))
    play = {
        "hosts": "all",
        "gather_facts": False,
        "vars": {"node_idle_timeout": "1s"},
        "roles": ["gpufleet.cloud.node"],
    }
    full.playbook(full.write("play.yml", [play]), "-i", "gpufleet.yml", env={"ANSIBLE_PIPELINING": "true"})
    second = full.hostvars()["b-head"]
    full.fluidstack.before_request = lambda request: (
        request.method == "DELETE" and full.ssh(second, "sudo sed -i '1s/$/,35/' /etc/sandbox-gpus")
    )
    output = full.playbook("reap")
    assert "Removed a on fluidstack: idle" in output
    assert "Left b on fluidstack alone: b-head is busy (gpu).\n  b is still rented and billing ($1.25/h)." in output
    assert [record.name[0] for record in full.billing()] == ["b"]
