"""What task files count on: services, pipelines, git workdirs, their shell and their tools."""

import base64
import contextlib
import functools
import http.server
import json
import os
import shlex
import socket
import subprocess
import threading
import urllib.request

import pytest
import tools
from emulated import writes
from shell import ROOT, eventually, published

PIPELINE = """\
name: steps
---
name: prepare
run: |
  printf '%s\\n' 'case $- in *i*) ;; *) return;; esac' 'greet() { echo "hello $*"; }' >~/.bashrc
  source ~/.bashrc
  greet "$RANK/$LOCAL_RANK of $SKYPILOT_NUM_NODES" | tee made
---
name: train
num_nodes: 2
resources: {accelerators: A100:2}
run: echo hello $SKYPILOT_NUM_GPUS_PER_NODE ${CUDA_VISIBLE_DEVICES-all} $(cat made 2>/dev/null)
---
name: judge
resources: {accelerators: A100:1}
setup: echo "gpus $SKYPILOT_SETUP_NUM_GPUS_PER_NODE $CUDA_VISIBLE_DEVICES"
run: exit 4
---
run: echo too far
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
        return reply.read().decode()


def test_a_pipeline_runs_in_order_and_stops_at_the_first_failure(light):
    output = light.playbook("run", ok=False, cluster_name="train", job_task=light.write("task.yaml", PIPELINE))
    assert [line for line in output.splitlines() if line.startswith("[train-head]")] == [
        f"[train-head] {line}"
        for line in (
            *("gpufleet: task 1 of 4: prepare", "hello 0/0 of 1"),
            *("gpufleet: task 2 of 4: train", "hello 2 all hello 0/0 of 1"),
            *("gpufleet: task 3 of 4: judge", "gpus 1 0"),
        )
    ]
    assert "[train-worker-1] hello 2 all\n" in output
    assert "train-head: task 3 (judge) exited with status 4" in output

    # A task that fits in the cluster runs on it, also where it was written for another place.
    light.fluidstack.requests.clear()
    task = light.write(
        "small.yaml", "resources: {infra: k8s, gpus: A100:1}\nrun: echo ${RANK-no rank} ${MASTER_PORT-or port}"
    )
    output = light.playbook("run", cluster_name="train", job_task=task, cluster_infra="*", job_torchrun_variables=False)
    assert "[train-head] no rank or port\n" in output
    assert writes(light.fluidstack) == []


def test_the_service_example_is_ready_when_the_run_returns(light):
    port = free_port()  # Light nodes share this machine's ports.
    task = light.write("task.yaml", (ROOT / "examples/service/task.yaml").read_text().replace("8080", str(port)))
    output = light.playbook("run", cluster_name="api", job_task=task)
    job = published(output)["job"]
    assert (job["state"], job["url"].rpartition(":")[2]) == ("running", str(port))
    assert len(json.loads(get(job["url"]))["gpus"]) == 1
    assert f"The service is ready at {job['url']}" in output
    assert "replicas, autoscaling and load balancing are not applied" in output
    assert "another program listens on the service's port" in light.playbook(
        "run", ok=False, cluster_name="api", job_task=task
    )


@pytest.mark.long
def test_a_service_behind_a_closed_port_and_one_that_never_gets_ready(light):
    light.rent({"name": "api", "accelerators": "L40"})
    port = free_port()
    job = {
        "cluster_name": "api",
        "job_command": f"echo loading; python3 -m http.server -b 127.0.0.1 {port}",
        "job_service_port": port,
    }
    output = light.playbook("run", ok=False, job_service_path="/none", job_service_timeout=3, **job)
    assert f"not ready after 3s (port {port}, path /none: status 404). Its last lines:\\nloading" in output
    assert "must stay in the foreground" in light.playbook("run", ok=False, **job | {"job_command": "true"})
    assert "never ends" in light.playbook("run", ok=False, job_down_after=True, **job)

    output = light.playbook("run", **job)
    tunnel = shlex.split(output.partition("since its port is not open:\n")[2].partition("\n")[0])
    assert tunnel[-4:-1] == ["-N", "-L", f"{port}:127.0.0.1:{port}"]
    # Light nodes forward no port, so the rest of the command is tried by itself.
    assert light.run(*tunnel[:-4], tunnel[-1], "echo logged in") == "logged in\n"
    light.playbook("run", cluster_name="api", job_action="cancel")
    eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)))


@contextlib.contextmanager
def private_server(folder, token):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            super().do_GET() if login.endswith(f":{token}") else self.send_error(401)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.long
def test_a_private_git_workdir_at_a_ref(light):
    source = light.home / "source"
    source.mkdir()
    git = functools.partial(light.run, "git", "-c", "user.name=a", "-c", "user.email=a@example.org", cwd=source)
    git("init", "-b", "main")
    for version in ("one", "two"):
        (source / "version").write_text(version)
        git("add", ".")
        git("commit", "-m", version)
        git("branch", f"release/{version}")
    git("update-server-info")
    first = git("rev-parse", "--short", "HEAD~").strip()
    run = {"cluster_name": "train", "cluster_accelerators": "L40", "job_launch": True, "env": {"GIT_TOKEN": "hunter2"}}
    show = "echo $(cat version) $(git log -1 --format=%s) $(git status --short)"
    with private_server(source, "hunter2") as server:
        url = f"{server}/.git"
        # A task file does not get the token sent to a host of its choice, unless it is given it as a secret.
        task = {"workdir": {"url": url, "ref": "release/one"}, "run": show}
        assert "could not clone" in light.playbook("run", ok=False, job_task=light.write("task.yaml", task), **run)
        assert light.billing() == []
        task["workdir"]["url"], task["secrets"] = url.replace("//", "//git:$GIT_TOKEN@"), {"GIT_TOKEN": None}
        outputs = [light.playbook("run", "-vvv", job_task=light.write("task.yaml", task), **run)]
        outputs += [
            light.playbook("run", job_workdir=url, job_workdir_ref=ref, job_command=show, **run) for ref in ("", first)
        ]
    for output, version in zip(outputs, ("one", "two", "one"), strict=True):
        assert f"[train-head] {version} {version}\n" in output
        assert "hunter2" not in output
    light.run("grep", "-rl", "-D", "skip", "hunter2", light.home.parent, ok=False)


@pytest.mark.long
def test_conda_is_there_for_a_task_that_uses_it(light):
    """The installer has Miniforge's interface, and puts conda-forge's real conda in place."""
    create = ("micromamba", "create", "--yes", "--override-channels", "--channel=conda-forge", "conda")
    cache = tools.once("conda", create, lambda folder: tools.install(*create, "-r", folder, "-p", folder / "env"))
    micromamba = subprocess.check_output(["sh", "-c", "command -v micromamba"], text=True).strip()
    listing = tools.install(micromamba, "env", "export", "--explicit", "-r", cache, "-p", cache / "env")
    script = (
        f'{micromamba} create --yes --offline -r {cache} --file {light.write("conda.txt", listing)} -p "${{@: -1}}"'
    )
    installer = light.write(f"Miniforge3-Linux-{os.uname().machine}.sh", script)
    task = """\
resources: {accelerators: L40}
setup: conda activate mine || conda create --quiet --offline --name mine
run: |
  echo "python is $(command -v python)"
  conda activate mine && echo "in $CONDA_DEFAULT_ENV"
"""
    run = {"cluster_name": "train", "job_task": light.write("task.yaml", task)}
    output = light.playbook("run", ok=False, **run)
    assert "could not install conda: the download failed" in output
    url = "file://" + installer.replace(os.uname().machine, "{arch}")
    for installs in (True, False):
        output = light.playbook("run", job_miniforge_url=url, **run)
        assert ("installing conda" in output) is installs
        assert "/miniconda3/bin/python\n[train-head] in mine\n" in output
