"""Runs on every node, with Ray's Python."""

import os
import re
import socket
import subprocess
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def output(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


names = ["molecule-head", "molecule-worker-1", "molecule-worker-2"]
addresses = [socket.gethostbyname(name) for name in names]
rank = int(os.environ["RANK"])
assert os.environ["MASTER_ADDR"] == addresses[0]
assert socket.gethostbyname(socket.gethostname()) == addresses[rank]
assert output("ip route show default") == ""
assert output("systemctl is-enabled gpufleet-ray gpufleet-firewall").split() == ["enabled", "enabled"]
assert "8080" in output("sudo nft list table inet gpufleet")
assert (Path.home() / ".ray/auth_token").stat().st_mode & 0o777 == 0o600

raylet = Path("/proc", output("pgrep -x raylet"))
assert re.search(r"Max open files +16384 +16384", (raylet / "limits").read_text())
assert b"RAY_USAGE_STATS_ENABLED=0" in (raylet / "environ").read_bytes()
listeners = [line.split()[3] for line in output("ss -Hltn").splitlines()]
assert {6391, 6392, 6393, 6394, 6395, 6396} <= {int(listener.rpartition(":")[2]) for listener in listeners}
assert [one for one in listeners if one.endswith(":8265")] == (["127.0.0.1:8265"] if rank == 0 else [])

if rank == 0:
    assert (Path.home() / "ray_bootstrap_config.yaml").exists()
    ray.init()
    nodes = {node["NodeManagerAddress"]: node for node in ray.nodes() if node["Alive"]}
    assert sorted(nodes) == sorted(addresses)
    where = ray.remote(lambda: (ray.util.get_node_ip_address(), len(ray.get_gpu_ids())))
    for address, node in nodes.items():
        pinned = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        assert ray.get(where.options(num_gpus=8, scheduling_strategy=pinned).remote(), timeout=120) == (address, 8)
