"""Every field of MachineSpec, on the machines that emulators rent out."""

import dataclasses
import socket
import subprocess
from pathlib import Path

import pytest
from gpufleet_sandbox.nodes import endpoints, image
from gpufleet_sandbox.nodes.base import Disk, MachineSpec, Nodes
from unmanaged_hosts import SSH_OPTIONS, open_unmanaged_hosts

KINDS = ["light", pytest.param("full", marks=pytest.mark.full_nodes)]


def test_records_have_addresses_of_each_kind():
    nodes, spec = Nodes(), MachineSpec("root", (), "L40", 1, private_network=True)
    plain, standard, private = (
        nodes.create(dataclasses.replace(spec, **fields))
        for fields in ({}, {"standard_port": True}, {"public_address": False})
    )
    assert (plain.ssh_port != 22, standard.ssh_port, private.ssh_port) == (True, 22, 22)
    taken = {plain.ssh_host, standard.ssh_host}
    standard.new_public_address()
    private.new_public_address()
    assert (standard.ssh_host in taken, private.ssh_host) == (False, private.address)


@pytest.mark.parametrize("kind", KINDS)
def test_users_and_addresses(kind):
    with open_unmanaged_hosts(kind) as unmanaged:
        hidden = unmanaged.boot("ml.team", public_address=False)
        root, opc = unmanaged.boot("root", standard_port=True), unmanaged.boot("opc")
        assert (root.ssh_port, unmanaged.on(root, "echo $USER"), unmanaged.on(opc, "echo $USER")) == (22, "root", "opc")
        assert ("no root" in unmanaged.on(opc, "touch kept && sudo true", ok=kind == "full")) is (kind == "light")
        jump = f"-oProxyCommand=ssh {SSH_OPTIONS} -W %h:%p ssh://{unmanaged.environment['GPUFLEET_SANDBOX_JUMP_HOST']}"
        assert (hidden.ssh_host, unmanaged.on(hidden, "echo $USER", jump)) == (hidden.address, "ml.team")

        for machine in (root, opc):
            old = machine.ssh_host, machine.ssh_port
            machine.power_off()
            machine.new_public_address()
            machine.power_on()
            machine.power_on()
            assert (machine.ssh_host != old[0], machine.ssh_port) == (True, old[1])
            unmanaged.on(unmanaged.awaited(machine), "true")
        assert unmanaged.on(opc, "ls") == "kept"
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(old)


def test_port_22_is_served_without_the_right_to_bind_it(monkeypatch):
    monkeypatch.setattr(endpoints, "ADDRESS_TRIES", 1)
    bind = socket.create_server

    def unprivileged(address):
        if address[1] == 22:
            raise PermissionError
        return bind(address)

    monkeypatch.setattr(socket, "create_server", unprivileged)
    with open_unmanaged_hosts("light") as unmanaged:
        first, second = unmanaged.boot("a", standard_port=True), unmanaged.boot("b", standard_port=True)
        assert (first.ssh_port, unmanaged.on(first, "echo $USER"), unmanaged.on(second, "echo $USER")) == (22, "a", "b")


def test_a_root_login_on_a_light_node_gives_ansible_no_root():
    with open_unmanaged_hosts("light") as unmanaged:
        machine = unmanaged.boot("root")
        target = ["-i", f"{machine.ssh_host},", "-u", "root", "-e", f"ansible_port={machine.ssh_port}"]
        command = ["ansible", "all", *target, f"--ssh-common-args={SSH_OPTIONS}", "--become", "-m", "raw", "-a", "true"]
        assert "light sandbox nodes have no root access" in unmanaged.run(*command, ok=False)


@pytest.mark.full_nodes
def test_disks_and_the_images_extras():
    with open_unmanaged_hosts("full") as unmanaged:
        disk = Disk("/dev/disk/by-id/google-data", "data", 10)
        mount = f"sudo mount {disk.device} /mnt"
        writer = unmanaged.boot(disks=(disk,), image_firewall=True)
        unmanaged.on(writer, f"sudo mkfs.ext4 -q {disk.device} && {mount} && echo kept | sudo tee /mnt/file")
        assert "-A INPUT -j REJECT" in unmanaged.on(writer, "sudo iptables -S INPUT")
        assert unmanaged.on(writer, "echo /dev/nvidia*") == "/dev/nvidia0 /dev/nvidia1"
        writer.power_off()
        writer.destroy()

        reader = unmanaged.boot(disks=(dataclasses.replace(disk, read_only=True),))
        assert "Read-only" in unmanaged.on(reader, f"{mount} && sudo touch /mnt/other", ok=False)
        assert (unmanaged.on(reader, "cat /mnt/file"), unmanaged.on(reader, "sudo iptables -S INPUT")) == (
            "kept",
            "-P INPUT ACCEPT",
        )
        if image.torch_location().exists():
            assert (
                unmanaged.on(reader, "/srv/torch/bin/python -c 'import torch; print(int(torch.ones(3).sum()))'") == "3"
            )
        reader.destroy()

        unmanaged.nodes.drop_disk("data")
        unmanaged.on(unmanaged.boot(disks=(disk,)), mount, ok=False)
        folder = unmanaged.environment["GPUFLEET_SANDBOX_FOLDER"]
        assert folder in loop_devices()
    assert folder not in loop_devices()
    assert not Path(folder).exists()


def loop_devices():
    return subprocess.run(["losetup", "--list"], capture_output=True, text=True, check=True).stdout


@pytest.mark.full_nodes
def test_a_node_that_is_off_leaves_the_network_although_it_has_unsent_data():
    with open_unmanaged_hosts("full") as unmanaged:
        peer, node = unmanaged.boot(), unmanaged.boot()
        unmanaged.on(
            node, f"sudo systemd-run -q bash -c 'exec 3<>/dev/tcp/{peer.address}/22; read <&3; sleep 999'; sleep 1"
        )
        unmanaged.on(peer, f"sudo iptables -A INPUT -s {node.address} -j DROP")
        node.power_off()
        unmanaged.on(peer, f"sudo ip neighbour flush all; echo >/dev/udp/{node.address}/9; sleep 1")
        assert "lladdr" not in unmanaged.on(peer, f"ip neighbour show {node.address}")
