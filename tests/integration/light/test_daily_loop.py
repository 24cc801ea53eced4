"""`run` on a cluster that is ready: how little it does and prints, and that it gives what the role gives."""

import os
import re

import pytest
from shell import open_shell, published

pytestmark = pytest.mark.xdist_group("daily")

HOSTS = ["train-head", "train-worker-1"]
PLAIN = {"ANSIBLE_SHOW_CUSTOM_STATS": "false"}
BRIEF = {**PLAIN, "ANSIBLE_STDOUT_CALLBACK": "gpufleet.cloud.brief"}
ROLE_TASK = "gpufleet.cloud.job : Start the head"


@pytest.fixture(scope="module")
def ready():
    with open_shell("light", ["fluidstack"]) as shell:
        shell.playbook("up", cluster_name="train", cluster_count=2, cluster_accelerators="L40", cluster_engine="none")
        yield shell


def run(shell, *flags, **variables):
    return shell.playbook("run", *flags, cluster_name="train", **variables)


def test_a_short_command_takes_few_tasks_lines_logins_and_requests(ready):
    counted = ready.write("ssh", f'#!/bin/sh\necho >>{ready.home}/logins\nexec ssh "$@"\n')
    os.chmod(counted, 0o755)
    ready.fluidstack.requests.clear()
    output = run(ready, job_command="hostname", env=PLAIN | {"ANSIBLE_SSH_EXECUTABLE": counted})

    assert sorted(re.findall(r"(?m)^\[(train\S+)\] ", output)) == HOSTS
    assert (output.count("TASK ["), (ready.home / "logins").read_text().count("\n")) == (7, 2)
    assert len(output.splitlines()) <= 40
    assert len(ready.fluidstack.requests) <= 3
    assert len(run(ready, job_command="hostname", env=BRIEF).splitlines()) <= 6


@pytest.mark.parametrize("flags", [[], ["--limit", "all,localhost"]], ids=["one task", "the role's tasks"])
def test_each_node_has_its_own_variables_files_and_result(ready, flags, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "naïve\nname").write_bytes(large := os.urandom(17 << 20))
    job = {
        "cluster_name": "train",
        "job_command": r"cat na* >copy; printf 'rank {{ gpufleet_rank }} \173\173 7*7 }}'",
        "job_workdir": str(project),
        "job_remote_workdir": tmp_path.name,
        "job_fetch": "copy",
        "job_fetch_to": str(tmp_path),
    }
    show = {"debug": {"msg": "{{ inventory_hostname }}={{ job_result.rc }} {{ job_result.stdout }}"}}
    plays = [
        {"import_playbook": "gpufleet.cloud.run", "vars": job},
        {"hosts": "cluster_train", "gather_facts": False, "tasks": [show]},
    ]
    output = ready.playbook(ready.write("play.yml", plays), *flags)

    assert (ROLE_TASK in output, output.count("goes to ")) == (bool(flags), 1)
    for rank, host in enumerate(HOSTS):
        assert f"{host}=0 rank {rank} {{{{ 7*7 }}}}" in output
        assert (tmp_path / published(output)["job"]["id"] / host / "copy").read_bytes() == large


def test_check_mode_sends_and_starts_nothing(ready, tmp_path):
    (tmp_path / "train.py").write_text("1")
    output = run(ready, "--check", job_command="true", job_workdir=str(tmp_path), job_remote_workdir="unsent")
    assert (output.count("would send 1 file"), published(output)["job"]["state"]) == (2, "planned")
    assert run(ready, job_command="ls unsent || echo none").count("] none") == 2


def test_a_failed_job_is_told_once(ready):
    output = run(ready, ok=False, job_command="echo said $RANK; [ $RANK = 0 ] || exit 3", env=BRIEF)
    cause = "train-worker-1: the job exited with status 3."
    assert output.endswith(f"{cause} Its last lines:\nsaid 1\nError: {cause}\n")


def test_a_node_that_refuses_its_files_starts_no_rank(ready, tmp_path):
    (tmp_path / "out").write_bytes(os.urandom(4 << 20))
    place = {"job_remote_workdir": "refusing"}
    run(ready, job_command="[ $RANK = 0 ] || mkdir -p out/results", **place)
    output = run(ready, ok=False, job_command="echo began", job_workdir=str(tmp_path), **place)
    assert re.search(r"The job did not start. train-worker-1: \S+/out is a folder with contents", output)
    assert (published(output)["job"]["state"], "] began" in output) == ("not_started", False)


def test_a_node_without_python_says_so(ready):
    output = run(ready, ok=False, job_command="true", ansible_python_interpreter="/nowhere/python")
    assert "train-head: Python could not be started" in output
