"""Real Ray, on full nodes with no route out."""

import re
import shlex
import socket
import subprocess
import time

import pytest
import requests
from gpufleet_sandbox.nodes import image
from shell import changed_counts

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("ray")]

UP = {"cluster_name": "train", "cluster_accelerators": "A100:2", "ray_object_store_memory": 100_000_000}
RAY_PID = "systemctl show --value -p MainPID gpufleet-ray"
COUNT_GPUS = """ray-python -c 'import ray; ray.init(); print("gpus:", ray.cluster_resources()["GPU"])'"""


def test_ray_grows_and_comes_back_after_a_stop(full):
    output = full.playbook("up", "-vvv", cluster_count=2, **UP)
    hosts = full.hostvars()
    head = hosts["train-head"]
    assert full.ssh(head, "ip route show default") == ""
    token = full.ssh(head, "cat ~/.ray/auth_token")
    assert (len(token), token in output) == (64, False)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tunnel = re.search(r"(?m)^Dashboard: +(.*)", output)[1].replace("-L 8265:", f"-L {port}:")
    with subprocess.Popen(shlex.split(tunnel), env=full.environment, stdin=subprocess.DEVNULL) as ssh:
        try:
            assert dashboard_status(port, {}) == 401
            assert dashboard_status(port, {"Authorization": f"Bearer {token}"}) == 200
        finally:
            ssh.terminate()

    pids = [full.ssh(host, RAY_PID) for host in hosts.values()]
    full.playbook("up", "--check", cluster_count=3, **UP)
    assert set(changed_counts(full.playbook("up", "--check", **UP)).values()) == {0}
    full.playbook("up", cluster_count=3, **UP)
    assert [full.ssh(host, RAY_PID) for host in hosts.values()] == pids
    assert "gpus: 6.0" in full.ssh(head, COUNT_GPUS)
    assert set(changed_counts(full.playbook("up", **UP)).values()) == {0}

    full.playbook("stop", **UP)
    full.playbook("up", **UP)
    assert "gpus: 6.0" in full.ssh(head, COUNT_GPUS)

    full.playbook("up", cluster_replace=head["gpufleet_id"], **UP)
    assert "gpus: 6.0" in full.ssh(full.hostvars()["train-head"], COUNT_GPUS)


def dashboard_status(port, headers):
    for _ in range(100):
        try:
            return requests.get(f"http://127.0.0.1:{port}/api/v0/nodes", headers=headers, timeout=20).status_code
        except requests.ConnectionError:
            time.sleep(0.1)
    return None


def test_a_wheelhouse_hosts_of_our_own_and_clear_failures(full):
    full.rent({"name": "train", "count": 2, "accelerators": "L40"})
    head, worker = full.hostvars().values()
    for host in (head, worker):
        full.ssh(host, "sudo rm -r /srv/wheels /srv/debs /etc/pip.conf /etc/uv")
    connection = {
        name: {key: value for key, value in host.items() if key.startswith("ansible_")}
        for name, host in (("zed", head), ("abe", worker))
    }
    groups = {"boss": {"hosts": {"zed": connection["zed"]}}, "crew": {"hosts": {"abe": connection["abe"]}}}
    play = [{"hosts": "all", "gather_facts": False, "roles": ["gpufleet.cloud.ray"]}]

    def form_ray(ok=True, **variables):
        variables |= {"ray_head_group": "boss", "ray_worker_group": "crew", "ray_object_store_memory": 100_000_000}
        flags = ["-i", full.write("hosts.yml", groups), "-e", f"ray_wheelhouse={image.location() / 'srv/wheels'}"]
        return full.playbook(full.write("play.yml", play), *flags, ok=ok, **variables)

    full.ssh(worker, """sudo systemd-run -q -u squatter python3 -m http.server 6391""")
    assert "abe: Ray needs port 6391" in form_ray(ok=False, ray_timeout=25)
    full.ssh(worker, "sudo systemctl stop squatter")
    form_ray()
    assert "gpus: 2.0" in full.ssh(head, COUNT_GPUS)

    python = "/opt/gpufleet/ray/venv/bin/python"
    full.ssh(worker, f"rm {python} && printf '#!/bin/sh\necho Python 3.11.0' >{python} && chmod +x {python}")
    assert re.search(r"abe has Ray \S+ on Python 3.11.0, but zed has", form_ray(ok=False))
