"""Real Ray and WireGuard, on full nodes with no route out."""

import re
import socket
import subprocess
import time

import pytest
import requests
from gpufleet_sandbox.nodes import image
from gpufleet_sandbox.nodes.network import PUBLIC_PREFIX
from shell import ROOT, changed_counts

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("ray")]

TRAIN = {"name": "train", "accelerators": "L40", "clouds": "fluidstack"}
UP = {"cluster_name": "train", "cluster_clouds": "fluidstack", "ray_object_store_memory": 100_000_000}
PIDS = "systemctl show --value -p MainPID gpufleet-ray gpufleet-mesh"
OTHER_RAY = """echo {} >ray_bootstrap_config.yaml && sudo systemd-run -q -u other-ray --uid ubuntu \
    -E RAY_USAGE_STATS_ENABLED=0 /opt/gpufleet/ray/venv/bin/ray start --block --head --port 6380 --num-cpus 0 \
    --node-ip-address $(hostname -I) --disable-usage-stats --include-dashboard false --num-gpus 0 \
    --resources '{"TPU":0}' --object-store-memory 80000000 --temp-dir /tmp/other-ray"""
COUNT_GPUS = """ray-python -c 'import ray; ray.init(); print("gpus:", ray.cluster_resources()["GPU"])'"""


@pytest.mark.long
def test_ray_over_the_mesh_grows_takes_nodes_back_and_returns_after_a_stop(full):
    full.rent({**TRAIN, "count": 2}, {"name": "stranger", "accelerators": "L40", "clouds": "fluidstack"})
    stranger = full.hostvars()["stranger-head"]
    hosts = walled_in(full, stranger)
    head = hosts["train-head"]
    output = full.playbook("up", "-vvv", cluster_ports=8080, cluster_ssh_config=True, **UP)
    assert 5 <= remote_tasks(output, head) <= 20
    assert "nothing is encrypted" not in output
    assert full.ssh(head, "ip route show default") == ""
    secrets = full.ssh(head, "cat ~/.ray/auth_token; echo; sudo cat /etc/wireguard/gpufleet0.key").split()
    assert [(len(secret), secret in output) for secret in secrets] == [(64, False), (44, False)]

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tunnel = re.search(r"(?m)^Dashboard: +(.*)", output)[1].replace("-L 8265:", f"-L {port}:")
    with subprocess.Popen(["bash", "-c", f"exec {tunnel}"], env=full.environment, stdin=subprocess.DEVNULL) as ssh:
        try:
            assert dashboard_status(port, {}) == 401
            assert dashboard_status(port, {"Authorization": f"Bearer {secrets[0]}"}) == 200
        finally:
            ssh.terminate()

    # A stranger gets SSH and the ports asked for, even with a route to the mesh's address. Peers get the mesh alone.
    full.ssh(head, "for port in 8080 7000; do sudo systemd-run -q python3 -m http.server $port; done")
    public, meshed = own_address(full, head), own_address(full, head, "gpufleet0")
    full.ssh(stranger, f"sudo ip route add {meshed} via {public}")
    listening = set(re.findall(r":(\d+) ", full.ssh(head, "sleep 1; ss -Hltn")))
    assert {"6379", "6391", "7000"} <= listening
    for address in (public, meshed):
        assert answering(full, stranger, address, listening) == {22, 8080}
    assert answering(full, hosts["train-worker-1"], public, listening) == set()
    assert answering(full, hosts["train-worker-1"], meshed, listening) >= {22, 6379, 7000}

    assert set(changed_counts(full.playbook("up", "--check", **UP)).values()) == {0}
    pids = full.ssh(head, PIDS)
    full.rent({**TRAIN, "count": 3, "replace": [hosts["train-worker-1"]["gpufleet_id"]]})
    walled_in(full, stranger)
    full.playbook("up", **UP)
    assert full.ssh(head, PIDS) == pids
    by_name = ("-F", full.home / ".ssh/config")
    assert full.run("ssh", *by_name, "train-worker-2", "getent hosts train-head").split()[0] == meshed
    full.run("scp", *by_name, "-r", ROOT / "examples/ray", "train-head:pi")
    submitted = full.run("ssh", *by_name, "train-head", "ray job submit --working-dir pi -- python estimate_pi.py")
    assert "pi is about 3.14, from 3 GPUs on 3 nodes" in submitted
    output = full.playbook("up", "-vvv", **UP)
    assert set(changed_counts(output).values()) == {0}
    assert 5 <= remote_tasks(output, head) <= 10

    # The workers boot with the keys and the token of a head that is gone.
    full.playbook("stop", **UP)
    full.rent({**TRAIN, "replace": [head["gpufleet_id"]]})
    head = walled_in(full, stranger)["train-head"]
    full.playbook("up", **UP)
    assert "gpus: 3.0" in full.ssh(head, COUNT_GPUS)


def own_address(shell, host, interface="eth0"):
    return shell.ssh(host, f"ip -4 -o address show {interface}").split()[3].partition("/")[0]


def walled_in(shell, stranger):
    """Leave the cluster's nodes the mesh's port alone between them, as a cloud's own filter might."""
    rules = [
        "! -i eth0 -j ACCEPT",
        "-p udp --dport 51820 -j ACCEPT",
        f"-s {PUBLIC_PREFIX}.0.1,{own_address(shell, stranger)} -j ACCEPT",
        "-j DROP",
    ]
    script = "; ".join(["iptables -t raw -F", *(f"iptables -t raw -A PREROUTING {rule}" for rule in rules)])
    hosts = shell.hostvars(clusters=["train"])
    for host in hosts.values():
        shell.ssh(host, f"sudo sh -ec '{script}; iptables-save -t raw >/etc/iptables/rules.v4'")
    return hosts


def answering(shell, host, address, ports):
    probes = (f"(timeout 2 bash -c '</dev/tcp/{address}/{port}' 2>/dev/null && echo {port}) &" for port in ports)
    return set(map(int, shell.ssh(host, f"{' '.join(probes)} wait").split()))


def remote_tasks(verbose_output, host):
    command = re.compile(f"SSH: EXEC .*HostKeyAlias={host['gpufleet_id']} ")
    return sum(bool(command.search(task)) for task in verbose_output.split("\nTASK ["))


def dashboard_status(port, headers):
    for _ in range(100):
        try:
            return requests.get(f"http://127.0.0.1:{port}/api/v0/nodes", headers=headers, timeout=20).status_code
        except requests.ConnectionError:
            time.sleep(0.1)
    return None


@pytest.mark.long
def test_a_wheelhouse_hosts_of_our_own_and_clear_failures(full):
    full.rent({**TRAIN, "count": 2})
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

    # The worker is late, and has somebody else's Ray on it.
    delay = "/etc/systemd/system/gpufleet-ray.service.d"
    full.ssh(worker, f"sudo mkdir {delay} && printf '[Service]\\nExecStartPre=sleep 5' | sudo tee {delay}/late.conf")
    full.ssh(worker, f"sudo systemctl daemon-reload && sudo systemctl stop squatter && {OTHER_RAY}")
    other = full.ssh(worker, "systemctl show --value -p MainPID other-ray")
    form_ray()
    assert "gpus: 2.0" in full.ssh(worker, COUNT_GPUS)
    assert full.ssh(worker, "systemctl show --value -p MainPID other-ray") == other != "0"
    assert full.ssh(worker, "ss -Hltn sport = 6380")

    python = "/opt/gpufleet/ray/venv/bin/python"
    full.ssh(worker, f"rm {python} && printf '#!/bin/sh\necho Python 3.11.0' >{python} && chmod +x {python}")
    assert re.search(r"abe has Ray \S+ on Python 3.11.0, but zed has", form_ray(ok=False))
