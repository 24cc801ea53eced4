"""Runs on every node, with its rank as the argument."""

import json
import socket
import subprocess
import sys
from pathlib import Path


def output(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def received():
    return int(output("sudo wg show gpufleet0 transfer").split()[1])


names, addresses = ["molecule-mesh-head", "molecule-mesh-worker-1"], ["192.168.77.1", "192.168.77.2"]
rank = int(sys.argv[1])
assert [socket.gethostbyname(name) for name in names] == addresses
assert socket.gethostbyname(socket.gethostname()) == addresses[rank]
record = json.loads(Path("/etc/gpufleet/node.json").read_text())
assert (record["address"], record["interface"]) == (addresses[rank], "gpufleet0")

assert output("systemctl is-enabled gpufleet-mesh") == "enabled"
assert output("sudo wg show gpufleet0 listen-port") == "4500"
assert output("cat /sys/class/net/gpufleet0/mtu") == "1280"
assert output("sudo sh -c 'stat -c %a /etc/wireguard/*'").split() == ["600", "600"]

before = received()
with socket.create_connection((names[1 - rank], 22), timeout=10) as peer:
    assert (peer.recv(4), peer.getsockname()[0]) == (b"SSH-", addresses[rank])
assert received() > before
