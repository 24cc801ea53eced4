"""The node role on full nodes: real systemd, apt and nftables."""

import pytest
from shell import changed_counts

pytestmark = pytest.mark.full_nodes

PAIR = {"name": "pair", "count": 2, "accelerators": "A100:2"}
UP = {"cluster_name": "pair", "cluster_engine": "none", "cluster_mesh": False}
SCAN = """python3 -c '
import socket
for port in (22, 8080, 9005, 7000, 7001):
    with socket.socket() as probe:
        probe.settimeout(0.7)
        probe.connect_ex(("{}", port)) or print(port)'"""
LISTEN = """sudo systemd-run -q python3 -c '
import socket, time
servers = [socket.create_server(("", port)) for port in (8080, 9005, 7000)]
time.sleep(999)'"""
INSTALL = (
    "sudo apt-get update -qq && "
    "sudo DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends {} >/dev/null"
)


def address(shell, host):
    return shell.ssh(host, "ip -4 -o address show eth0").split()[3].partition("/")[0]


@pytest.fixture
def neighbours(full):
    """A pair whose head listens on several ports, a stranger, and a scan of ports from any node."""
    full.rent(PAIR, {"name": "stranger", "accelerators": "L40"})
    hosts = full.hostvars()
    head, worker, stranger = hosts["pair-head"], hosts["pair-worker-1"], hosts["stranger-head"]
    target = address(full, head)

    def open_to(host, ip=target):
        return [int(port) for port in full.ssh(host, SCAN.format(ip)).split()]

    # What Docker leaves on a node: a bridge with a container behind it, and a published port.
    full.ssh(
        head,
        f"""{INSTALL.format("iptables")} && {LISTEN} && sudo sh -ec '
        ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up
        ip netns add box; ip link add veth1 type veth peer name eth0 netns box; ip link set veth1 master docker0 up
        ip -n box address add 172.17.0.2/16 dev eth0; ip -n box link set eth0 up
        iptables -t nat -N DOCKER; iptables -t nat -A PREROUTING -j DOCKER
        iptables -t nat -A DOCKER -p tcp --dport 7001 -j DNAT --to {target}:7000'""",
    )
    return head, worker, stranger, open_to


def test_the_firewall(full, neighbours):
    head, worker, stranger, open_to = neighbours
    target, image_rules = address(full, head), full.ssh(head, "sudo iptables -t nat -S")
    assert open_to(stranger) == [22, 8080, 9005, 7000, 7001]

    assert "nothing is encrypted" in full.playbook("up", cluster_ports="8080,9000-9010", **UP)
    assert (open_to(stranger), open_to(worker)) == ([22, 8080, 9005], [22, 8080, 9005, 7000, 7001])
    assert "7000" in full.ssh(head, f"sudo nsenter --net=/run/netns/box {SCAN.format('172.17.0.1')}")
    assert full.ssh(head, "sudo iptables -t nat -S") == image_rules
    assert full.ssh(worker, "getent ahostsv4 pair-head").split()[0] == target
    assert full.ssh(head, "getent ahostsv4 $(hostname)").split()[0] == target


@pytest.mark.long
def test_the_firewall_follows_growth_a_restart_and_new_rules(full, neighbours):
    head, worker, stranger, open_to = neighbours
    full.playbook("up", cluster_ports="8080,9000-9010", **UP)

    # Ports that are left out stay. A source range that lacks the controller does not lock it out.
    output = full.playbook("up", cluster_ssh_cidrs="203.0.113.0/24", cluster_count=3, **UP)
    assert "It is let in as well" in output
    assert open_to(stranger) == [8080, 9005]
    newcomer = full.hostvars()["pair-worker-2"]
    full.ssh(newcomer, LISTEN)
    assert (open_to(stranger, address(full, newcomer)), 7000 in open_to(newcomer)) == ([8080, 9005], True)

    # The distribution's own service empties every table, at boot and on a restart.
    full.ssh(head, "sudo systemctl enable -q --now nftables && sudo systemctl restart nftables")
    assert open_to(stranger) == [8080, 9005]
    full.playbook("stop", **UP)
    full.rent({"name": "pair"})
    full.playbook("run", job_command=LISTEN, **UP)
    assert open_to(stranger) == [8080, 9005]

    full.ssh(worker, "sudo nft delete table inet gpufleet")
    changes = changed_counts(full.playbook("up", **UP))
    assert [host for host, count in changes.items() if count] == ["pair-worker-1"]
    full.playbook("up", cluster_allowed_cidrs=[address(full, stranger)], cluster_ports=[9005], **UP)
    assert open_to(stranger) == [9005]
    full.playbook("up", cluster_ports=[], **UP)
    assert open_to(stranger) == []


@pytest.mark.long
def test_first_boot_is_awaited_and_a_bad_node_is_named(full):
    full.rent(PAIR)
    head, worker = full.hostvars().values()
    full.ssh(worker, "sudo sed -i 1d /etc/sandbox-gpus")
    assert "pair-worker-1: nvidia-smi sees 1 of 2 GPUs" in full.playbook("up", ok=False, **UP)

    # The driver arrives with the end of cloud-init. The package lock is held, released and taken again.
    cloud_init = "#!/bin/sh\nsleep 2; echo GPU | sudo tee -a /etc/sandbox-gpus; sudo rm $0; exit 2"
    full.ssh(worker, f"echo '{cloud_init}' | sudo tee /usr/bin/cloud-init && sudo chmod +x /usr/bin/cloud-init")
    full.ssh(worker, "sudo rm -f /run/cloud-init/result.json")  # It is written as cloud-init ends.
    hold_locks = """sudo systemd-run -q --unit=upgrades --remain-after-exit python3 -c '
import fcntl, time
for path, seconds in (("/var/lib/apt/lists/lock", 8), ("/var/lib/dpkg/lock-frontend", 6)):
    with open(path, "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        time.sleep(seconds)'"""
    full.ssh(head, hold_locks)
    full.playbook("up", **UP)
    assert full.ssh(head, "systemctl show --value -p SubState -p ExecMainStatus upgrades").split() == ["0", "exited"]

    wall = "table ip wall { chain in { type filter hook input priority 0; tcp dport 23-7000 drop; }; }"
    full.ssh(worker, f"sudo nft '{wall}'")
    assert "pair-head: cannot reach 1 peer(s): pair-worker-1" in full.playbook(
        "up", ok=False, node_reach_timeout=1, **UP
    )

    play = full.write("play.yml", [{"hosts": "all", "gather_facts": False, "roles": ["gpufleet.cloud.node"]}])
    output = full.playbook(play, "-i", "gpufleet.yml", "--limit", "pair-head", ok=False)
    assert "cannot go on without pair-worker-1" in output


@pytest.mark.long
def test_the_images_own_firewall_is_opened_and_kept(full):
    full.rent(PAIR, {"name": "stranger", "accelerators": "L40"})
    head, worker, stranger = full.hostvars().values()
    # What Oracle's images bring: saved iptables rules on Ubuntu, and firewalld on Oracle Linux.
    image_rules = [
        "-A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT",
        "-A INPUT -i lo -j ACCEPT",
        "-A INPUT -p tcp -m tcp --dport 22 -j ACCEPT",
        "-A INPUT -j REJECT --reject-with icmp-host-prohibited",
    ]
    add_rules = " && ".join(f"sudo iptables {rule}" for rule in image_rules)
    full.ssh(head, f"{add_rules} && sudo netfilter-persistent save")
    full.ssh(worker, f"{INSTALL.format('firewalld')} && sudo systemctl start firewalld && sudo firewall-cmd --state")
    targets = {address(full, head): worker, address(full, worker): head}

    def open_to_peers_and_strangers():
        return [full.ssh(host, SCAN.format(ip)).split() for ip, peer in targets.items() for host in (peer, stranger)]

    for host in (head, worker):
        full.ssh(host, LISTEN)
    assert open_to_peers_and_strangers() == [["22"]] * 4
    opened = [["22", "8080", "9005", "7000"], ["22", "9005"]] * 2
    full.playbook("up", cluster_ports="9000-9010", **UP)
    assert open_to_peers_and_strangers() == opened
    assert set(changed_counts(full.playbook("up", **UP)).values()) == {0}

    full.playbook("stop", **UP)
    full.rent({"name": "pair"})
    full.playbook("run", job_command=f"sudo systemctl is-system-running --wait; {LISTEN}", **UP)
    assert open_to_peers_and_strangers() == opened
    assert full.ssh(head, "sudo iptables -S INPUT").splitlines()[1:] == ["-A INPUT -j GPUFLEET", *image_rules]
