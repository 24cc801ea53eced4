"""The job role and the run playbook, on light nodes."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from emulated import writes
from shell import changed_counts, eventually, published

TASK = """\
# Zoë's task
num_nodes: 2
workdir: {project}
resources:
  ordered:
    - accelerators: A100:2
    - accelerators: L40:1
file_mounts:
  ~/conf/$SIZE.txt: {project}/notes.log
envs:
  SIZE: 1.10
secrets:
  EXPORTED:
  WRITTEN: written-hunter2
setup: |
  [ $SKYPILOT_SETUP_NODE_RANK = 0 ] || sleep 1
  touch {meeting}/setup-$SKYPILOT_SETUP_NODE_RANK
run: |
  list=(a b c)
  echo "${{#list[@]}} {{{{.Name}}}} é $(cat ~/conf/1.10.txt) $(ls | xargs) after $(ls {meeting} | xargs)"
  echo "sky $SKYPILOT_NODE_RANK/$SKYPILOT_NUM_NODES $SKYPILOT_NUM_GPUS_PER_NODE $(echo "$SKYPILOT_NODE_IPS" | wc -l)"
  echo "$SKYPILOT_CLUSTER_INFO $NCCL_SOCKET_IFNAME $GLOO_SOCKET_IFNAME"
  mkdir -p out; echo "$EXPORTED $WRITTEN" | rev >out/proof
  cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' >out/processes
  set -x; echo "token $EXPORTED $WRITTEN"
"""
# Its child leaves the session, as torchrun's workers do, and ignores SIGTERM.
STUBBORN = """setsid bash -c 'trap "" TERM; echo $$ >{folder}/pid$RANK; exec sleep 300' &
until [ -s {folder}/pid$RANK ]; do sleep 0.1; done
"""


def survivors(folder, ranks):
    stats = [Path("/proc", (folder / f"pid{rank}").read_text().strip(), "stat") for rank in range(ranks)]
    return [
        stat for stat in stats if subprocess.run(["grep", "-qs", "(sleep) [^Z]", stat], check=False).returncode == 0
    ]


def test_a_skypilot_task_as_it_is(light):
    project, meeting, results = light.home / "project", light.home / "meeting", light.home / "results"
    for folder in (project, meeting):
        folder.mkdir()
    for name, text in {".gitignore": "*.log", "notes.log": "noted", "train.py": "1", "data": "2"}.items():
        (project / name).write_text(text)
    task = light.home / "task.yaml"
    task.write_bytes(TASK.format(project=project, meeting=meeting).replace("\n", "\r\n").encode("utf-8-sig"))
    # As a survey gives them.
    blanks = ["cluster_accelerators", "cluster_count", "cluster_engine", "job_command", "job_detach", "job_time_limit"]
    answers = light.write("answers.yml", "".join(f"{name}: !unsafe ''\n" for name in blanks))
    run = {"cluster_name": "train", "job_task": str(task), "env": {"EXPORTED": "exported-hunter2"}}

    assert "create 2 x A100" in light.playbook("run", "--check", **run)
    assert writes(light.fluidstack) == []

    output = light.playbook("run", "-e", f"@{answers}", "-vvvv", job_fetch="out", job_fetch_to=str(results), **run)
    result = published(output)
    assert (result["job"]["state"], result["job"]["rc"], len(result["created"])) == ("succeeded", 0, 2)
    fetched = results / result["job"]["id"]
    for rank, host in enumerate(["train-head", "train-worker-1"]):
        assert f"\n[{host}] 3 {{{{.Name}}}} é noted data train.py after setup-0 setup-1\n" in output
        assert f"\n[{host}] sky {rank}/2 2 2\n" in output
        assert re.search(rf'\[{host}] {{"cluster_name": "train", "cloud": "fluidstack".*}} =lo lo\n', output)
        assert (fetched / host / "out/proof").read_text().strip()[::-1] == "exported-hunter2 written-hunter2"
        assert "run.sh" in (fetched / host / "out/processes").read_text()
        assert "\ntoken ******** ********\n" in (fetched / f"{host}.log").read_text()
    assert "still rented and billing" in output
    assert "-hunter2" not in output
    # The nodes' homes, the controller's, and the results.
    leaks = light.run("grep", "-rlE", "(exported|written)-hunter2", light.home.parent)
    assert leaks.split() == [str(task)]

    (project / "train.py").write_text("2")
    light.fluidstack.requests.clear()
    output = light.playbook("run", job_down_after=True, job_nodes=1, **run)
    assert re.findall(r"(\S+): sending (\d+)", output) == [("train-head", "1")]
    assert re.findall(r"(?m)^\[(\S+)\] sky (\S+)", output) == [("train-head", "0/1")]
    assert "train stays" in output
    assert writes(light.fluidstack) == []


def test_a_failed_rank_stops_all_and_the_cluster_is_given_back(light):
    command = f"""trap 'touch {light.home}/stopped$RANK; exit' TERM
touch {light.home}/began$RANK
[ $RANK = 2 ] || {{ sleep 300 & wait; }}
until [ -e {light.home}/began0 -a -e {light.home}/began1 ]; do sleep 0.1; done
[ $RANK != 2 ] || {{ seq 30; printf '\\e[31mout of {{{{ 7*7 }}}}'; exit 3; }}"""
    cluster = {"cluster_name": "train", "cluster_count": 3, "cluster_accelerators": "L40"}
    script = light.write("train.sh", command)
    output = light.playbook("run", "--forks=1", ok=False, job_script=script, job_down_after=True, **cluster)
    lines = "\n".join([*map(str, range(12, 31)), "out of {{ 7*7 }}"])
    assert f"train-worker-2: the job exited with status 3. Its last lines:\n{lines}" in output
    assert sorted(path.name for path in light.home.glob("stopped*")) == ["stopped0", "stopped1"]
    result = published(output)
    assert (result["job"]["state"], result["job"]["rc"], result["job"]["failed_node"]) == (
        "failed",
        3,
        "train-worker-2",
    )
    assert (result["cluster"]["state"], light.billing()) == ("absent", [])


def test_job_down_after_when_things_go_wrong(light):
    run = {"cluster_name": "train", "cluster_accelerators": "L40", "job_command": "true", "job_down_after": True}
    output = light.playbook("run", ok=False, cluster_engine="ray", **run)
    assert "no passwordless sudo" in output
    assert "train is gone" in output
    assert light.billing() == []

    output = light.playbook("run", ok=False, job_fetch=True, job_fetch_to=light.write("not a folder", ""), **run)
    assert "still rented and billing ($1.25/h), because the job's results could not be fetched" in output
    assert len(light.billing()) == 1


def test_a_job_outlives_its_controller_and_is_followed_and_cancelled(light):
    light.rent({"name": "train", "count": 2, "accelerators": "L40"})
    command = STUBBORN.format(folder=light.home) + (
        f"echo early; until [ -e {light.home}/go ]; do sleep 0.1; done; echo late; touch {light.home}/late$RANK; wait"
    )
    with light.start("run", cluster_name="train", job_command=command, job_stop_grace=1) as controller:
        assert "[train-worker-1] early\n" in controller.stdout
        os.killpg(controller.pid, signal.SIGKILL)
    (light.home / "go").touch()
    eventually((light.home / "late1").exists)
    assert len(survivors(light.home, 2)) == 2

    output = light.playbook("run", cluster_name="train", job_command="echo port $MASTER_PORT")
    assert "Still running on train-head" in output
    assert int(re.search(r"\] port (\d+)", output)[1]) > 29500
    # The one that runs, not the latest.
    assert ": cancelled." in light.playbook("run", cluster_name="train", job_action="cancel")
    assert survivors(light.home, 2) == []
    job_id = re.search(r"(\S+) +command +cancelled", light.playbook("run", cluster_name="train", job_action="status"))[
        1
    ]
    output = light.playbook("run", ok=False, cluster_name="train", job_action="follow", job_id=job_id)
    assert "[train-worker-1] late" in output
    assert "The job was cancelled" in output


@pytest.mark.parametrize(
    ("comes_back", "cause", "billing"), [(True, "supervisor is gone", 0), (False, "may still be running", 1)]
)
def test_a_silent_cluster_is_given_back_only_once_its_job_is_known_to_be_dead(light, comes_back, cause, billing):
    job = {"job_command": "echo began; sleep 300", "job_reconnect_timeout": 200 if comes_back else 1}
    with light.start("run", cluster_name="train", cluster_accelerators="L40", job_down_after=True, **job) as controller:
        assert "[train-head] began\n" in controller.stdout
        (head,) = light.billing()[0].machines
        head.power_off()
        assert any("no contact" in line for line in controller.stdout)
        if comes_back:
            head.power_on()
        assert cause in controller.stdout.read()
    assert (controller.returncode, len(light.billing())) == (2, billing)


@pytest.mark.long
def test_a_node_that_dies_ends_a_detached_job_and_the_logs_remain(light):
    light.rent({"name": "train", "count": 3, "accelerators": "L40"})
    command = f"echo hello from $RANK\n{STUBBORN.format(folder=light.home)}wait"
    assert "is running" in light.playbook(
        "run", cluster_name="train", job_command=command, job_detach=True, job_stop_grace=0
    )
    eventually(lambda: len(list(light.home.glob("pid*"))) == 3)
    light.tasks([{"gpufleet.cloud.cluster": {"name": "train", "state": "stopped", "workers_only": True}}])
    eventually(lambda: not survivors(light.home, 1))
    results = light.home / "results"
    output = light.playbook("run", cluster_name="train", job_action="fetch", job_fetch_to=str(results))
    assert published(output)["job"]["state"] == "lost"
    assert "[train-worker-2] hello from 2" in next(results.glob("*/train-head.gang.log")).read_text()


def test_the_role_on_hosts_of_our_own_with_one_home(records):
    """Four clusters in one play, each of which ends in its own way."""
    home = records.home
    for name in ("slow", "broken"):
        (home / name).mkdir()
    jobs = {
        "slow": {"job_command": STUBBORN.format(folder=home / "slow") + "wait", "job_time_limit": "4s"},
        "broken": {"job_setup": "echo no such package; exit $RANK", "job_command": f"touch {home}/ran"},
        "partial": {
            "job_command": f"touch {home}/ran",
            "job_workdir": "{{ '/nowhere' if 'worker' in group_names else '' }}",
        },
        "fine": {"job_script": records.write("job.py", "#!/usr/bin/env python3\r\nprint(6 * 7)"), "job_id": "once"},
    }
    groups = {
        role: {"hosts": {f"{name}-{role}": {"gpufleet_cluster": name, **job} for name, job in jobs.items()}}
        for role in ("head", "worker")
    }
    common = {"ansible_connection": "local", "ansible_python_interpreter": "python3", "job_stop_grace": 1}
    hosts = records.write("hosts.yml", {"all": {"vars": common, "children": groups}})
    save = {
        "debug": {"msg": "{{ inventory_hostname }} {{ job_result.state }} {{ job_result.rc }} {{ job_result.stdout }}."}
    }
    role = {"block": [{"import_role": {"name": "gpufleet.cloud.job"}}], "always": [save]}
    play = records.write("play.yml", [{"hosts": "all", "gather_facts": False, "tasks": [role]}])
    env = {"SSH_CONNECTION": ""}

    assert "would start a job on 2 nodes" in records.playbook(play, "-i", hosts, "--check", "-l", "fine*", env=env)
    assert not (home / ".gpufleet").exists()

    output = records.playbook(play, "-i", hosts, ok=False, env=env)
    assert "reached its time limit of 4s" in output
    assert "slow-worker timed_out 143" in output
    assert survivors(home / "slow", 2) == []
    assert r"broken-worker: setup exited with status 1. Its last lines:\nno such package" in output
    assert "The job did not start. job_workdir: there is no /nowhere" in output
    assert not (home / "ran").exists()
    assert "fine-worker succeeded 0 42." in output

    output = records.playbook(play, "-i", hosts, "-l", "fine*", env=env)
    assert "fine-worker succeeded 0 42." in output
    assert set(changed_counts(output).values()) == {0}


@pytest.mark.parametrize(
    ("task", "variables", "hint"),
    [
        ("resources: {gpus: L40}\npool: {workers: 1}", {}, "cannot honour pool"),
        ("resources: {gpus: L40}", {"job_detach": "true", "job_down_after": "true"}, "cannot go with job_detach"),
    ],
)
def test_a_job_is_refused_before_any_request(records, task, variables, hint):
    path = records.write("task.yaml", task)
    output = records.playbook("run", ok=False, cluster_name="train", job_task=path, **variables)
    assert hint in output
    assert published(output)["job"]["state"] == "not_started"
    assert records.fluidstack.requests + records.hyperbolic.requests == []
