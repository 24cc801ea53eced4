"""Jobs in real Docker and Podman, from a real registry."""

import re

import pytest
from buckets import Store
from gpufleet_sandbox import registry
from gpufleet_sandbox.nodes import image
from recovering import SPOT, Running, preempt
from shell import eventually, open_shell, published
from unmanaged_hosts import open_unmanaged_hosts

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("containers")]

TOOLS = f"{registry.OPEN}/tools"
TASK = f"""\
num_nodes: 2
workdir: {{project}}
resources:
  image_id: docker:tools
envs:
  SKYPILOT_DOCKER_SERVER: {registry.PRIVATE}
  SKYPILOT_DOCKER_USERNAME: {registry.USER}
  SKYPILOT_DOCKER_PASSWORD:
secrets:
  TOKEN:
file_mounts:
  ~/conf/a.txt: {{project}}/note
  /data: {{{{source: s3://shelf}}}}
setup: |
  [ ! -e /opt/bin/installed ] || echo "setup has run here before"
  mkdir -p /opt/bin && echo 'echo installed' >/opt/bin/installed
  (sleep 2; echo "from the background") &
run: |
  echo "$(bash /opt/bin/installed) $FROM_BASHRC $PWD $(cat note ~/conf/a.txt /data/book)" \\
    "$(ls /dev/nvidia[0-9] | wc -l) $TOKEN $SKYPILOT_DOCKER_PASSWORD"
  [ ! -e /etc/os-release ] && df -P /dev/shm | awk 'NR == 2 && $2 > 65536 {{{{print "large shm"}}}}'
  mkdir -p out /results ~/kept; echo a >out/a; echo b >/results/b; echo c >~/kept/c; echo $RANK >/data/rank$RANK
  [ $RANK = 1 ] || for ip in $SKYPILOT_NODE_IPS; do ssh $ip 'echo "over ssh: $(bash /opt/bin/installed)"'; done
  sleep 3
"""
STUBBORN = """trap 'echo saved >saved; exit' TERM
setsid bash -c 'trap "" TERM; exec sleep 4321' &
echo began; touch began; """


@pytest.fixture(scope="module")
def hosts():
    """The head has Docker. The worker has no engine, and so gets Podman."""
    with open_unmanaged_hosts("full", containers=True, buckets=True) as shell:
        shell.machines = shell.boot(), shell.boot()
        shell.on(shell.machines[1], "sudo rm /usr/bin/docker")
        shell.file = shell.hosts_file(boss=shell.machines[0], crew=shell.machines[1])
        yield shell


def on_each(hosts, script):
    return [hosts.on(machine, script) for machine in hosts.machines]


def leftovers(hosts):
    running = "sudo $(command -v docker || command -v podman) ps --quiet"
    return on_each(hosts, f"pgrep -f '^sleep 4321'; {running}; grep gpufleet-job ~/.ssh/authorized_keys; true")


def test_a_task_in_a_private_image(hosts):
    project, results, store = hosts.home / "project", hosts.home / "results", Store(hosts)
    project.mkdir()
    (project / "note").write_text("n")
    store.make("shelf", {"book": "b"})
    job = {"job_task": hosts.write("task.yaml", TASK.format(project=project)), "job_bucket_access": "s3"}
    job["env"] = {"SKYPILOT_DOCKER_PASSWORD": registry.PASSWORD, "TOKEN": "token-hunter2"}
    fetch = {"job_id": "one", "job_fetch": "out,/results/*,~/kept", "job_fetch_to": str(results)}
    output = hosts.role("job", hosts.file, "-vvv", **job, **fetch)
    for host in ("boss", "crew"):
        assert f"[{host}] installed yes /root/sky_workdir nnb 2 ******** ********\n" in output
        assert f"[{host}] large shm\n" in output
        assert f"[{host}] from the background\n" in output
        files = results / "one" / host
        assert [(files / name).read_text() for name in ("out/a", "results/b", "kept/c")] == ["a\n", "b\n", "c\n"]
    assert output.count("[boss] over ssh: installed\n") == 2
    assert "[crew] gpufleet: installing podman" in output
    assert store.names("shelf") == ["book", "rank0", "rank1"]
    secrets = f"hunter2|{store.secret}|dGVhbTpodW50ZXIy"  # The last is the login as `docker login` would store it.
    assert not re.search(secrets, output)
    places = "/home /root /tmp /run /var/log /var/lib/docker/containers /var/lib/containers/storage/vfs-containers"
    search = f"sudo grep -rlasE -f /dev/stdin -D skip {places} <<<'{secrets}'; true"
    assert on_each(hosts, search) == ["", ""]
    assert on_each(hosts, "stat -c %U sky_workdir/out/a") == ["ubuntu"] * 2
    eventually(lambda: leftovers(hosts) == ["", ""])


@pytest.mark.long
def test_the_next_job_finds_what_setup_installed(hosts):
    job = {"job_image": TOOLS, "job_setup": "[ -e /opt/mark ] && echo found; touch /opt/mark", "job_command": "true"}
    assert "] found" not in hosts.role("job", hosts.file, job_remote_workdir="again", **job)
    eventually(lambda: leftovers(hosts) == ["", ""])
    assert hosts.role("job", hosts.file, job_remote_workdir="again", **job).count("] found") == 2


@pytest.mark.long
@pytest.mark.parametrize("end", ["cancel", "failure", "time limit", "killed supervisor"])
def test_nothing_keeps_running(hosts, end):
    folder = end.replace(" ", "-")
    job = {"job_image": TOOLS, "job_stop_grace": 1, "job_remote_workdir": folder, "job_command": STUBBORN + "wait"}
    if end == "failure":
        job["job_command"] = STUBBORN + "[ $RANK = 0 ] || { sleep 3; touch saved; exit 7; }; wait"
        assert "crew: the job exited with status 7" in hosts.role("job", hosts.file, ok=False, **job)
    elif end == "time limit":
        assert "time limit of 25s" in hosts.role("job", hosts.file, ok=False, job_time_limit=25, **job)
    else:
        hosts.role("job", hosts.file, job_detach=True, **job)
        eventually(lambda: on_each(hosts, f"ls {folder}") == ["began"] * 2)
        if end == "killed supervisor":
            hosts.on(hosts.machines[1], "kill -KILL $(pgrep -x gpufleet-job)")
        hosts.role("job", hosts.file, job_action="cancel", job_stop_grace=1)
    assert leftovers(hosts) == ["", ""]
    assert on_each(hosts, f"stat -c %U {folder}/saved") == ["ubuntu"] * 2


@pytest.mark.long
@pytest.mark.parametrize("host", ["boss", "crew"])
def test_a_bad_image_is_named_with_its_node(hosts, host):
    def failure(name, **more):
        chosen = f"{{{{ '{name}' if inventory_hostname == '{host}' else '{TOOLS}' }}}}"
        return hosts.role("job", hosts.file, ok=False, job_image=chosen, job_command="true", **more)

    assert f"{host}: the image {registry.OPEN}/no-bash has no bash" in failure(f"{registry.OPEN}/no-bash")
    assert f"{host}: could not pull {registry.OPEN}/none" in failure(f"{registry.OPEN}/none")
    output = failure(f"{registry.PRIVATE}/no-bash", job_registry_user="team", job_registry_password="wrong")
    assert re.search(rf"{host}: could not pull {registry.PRIVATE}/no-bash: .*auth", output)
    assert leftovers(hosts) == ["", ""]


@pytest.mark.long
def test_the_fine_tuning_example_runs_torchrun_over_two_containers_and_resumes():
    assert image.torch_location().exists(), "run 'make image'"
    with open_shell("full", ("gcp",), containers=True, buckets=True) as shell:
        job = {"cluster_name": "tune", "job_task": "examples/finetune/task.yaml", "job_bucket_access": "s3"}
        # The nodes have no route to the image's registry, so they get the sandbox's torch.
        job |= {"job_image": TOOLS, "job_container_options": "-v /srv/torch:/srv/torch:ro", "job_down_after": True}
        losses = []
        for done, steps in ((0, 100), (100, 200)):
            output = shell.playbook("run", job_env={"BUCKET": "tuned", "STEPS": steps}, **job)
            assert f"[tune-worker-1] rank 1 of 2 starts after step {done}" in output
            losses += map(float, re.findall(r"\] step \d+: loss (\S+)", output))
            assert (published(output)["job"]["state"], shell.billing()) == ("succeeded", [])
            assert Store(shell).names("tuned") == ["adapter.pt"]
        assert len(losses) == 4
        assert losses[-1] < losses[0] / 10


@pytest.mark.long
def test_on_oracle_linux_all_that_is_needed_is_installed_and_seen_in_the_container():
    with open_shell("full", ("oci",), containers=True, buckets=True) as shell:
        cluster = {
            "cluster_name": "train",
            "cluster_count": 2,
            "cluster_accelerators": "A10",
            "cluster_shared_folder": True,
        }
        job = {"job_image": TOOLS, "job_file_mounts": {"/out": {"name": "outs"}}, "job_bucket_access": "s3"}
        job |= {"job_setup": "echo $RANK >/shared/$RANK", "job_command": "cat /shared/* >/out/$RANK"}
        output = shell.playbook("run", job_launch=True, **cluster, **job)
        assert shell.hostvars()["train-head"]["ansible_user"] == "opc"
        assert "[train-worker-1] gpufleet: installing podman" in output
        assert [Store(shell).read(f"outs/{rank}") for rank in range(2)] == ["0\n1\n"] * 2


@pytest.mark.long
def test_a_job_in_a_container_is_recovered_and_its_old_ranks_are_gone():
    with open_shell("full", ("gcp",), containers=True) as shell:
        command = 'echo "attempt $GPUFLEET_JOB_ATTEMPT finds $(cat /proc/*/comm | grep -c ^sleep) old ranks"'
        command += '; [ "$GPUFLEET_JOB_ATTEMPT" = 2 ] || sleep 600'
        job = {"job_image": TOOLS, "job_command": command, "job_recovery": True, "job_down_after": True}
        run = Running(shell, cluster_name="train", **SPOT, **job)
        run.until("[train-head] attempt 1 finds 0")
        preempt(shell, 1)
        output = run.end()
        assert re.findall(r"\] attempt 2 finds (\d+)", output) == ["0", "0"]
        assert shell.billing() == []
