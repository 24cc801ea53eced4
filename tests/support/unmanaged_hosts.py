"""Sandbox machines that no cloud rents out, as a user's own hosts are."""

import contextlib

from gpufleet_sandbox import sandbox
from gpufleet_sandbox.nodes.base import MachineSpec
from shell import Shell, need_full_nodes

SSH_OPTIONS = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=error -o BatchMode=yes"


class UnmanagedHosts(Shell):
    def __init__(self, running):
        super().__init__(running)
        self.nodes = running.nodes

    def boot(self, user="ubuntu", **fields):
        key = (self.home / ".ssh/id_ed25519.pub").read_text().strip()
        machine = self.nodes.create(MachineSpec(user, (key,), "L40", 2, private_network=True, **fields))
        machine.user = user
        return self.awaited(machine)

    def awaited(self, machine):
        if self.nodes.kind == "full" and machine.ssh_host != machine.address:
            assert machine.await_ssh_banner()
        return machine

    def on(self, machine, script, *options, ok=True):
        target = ["-p", str(machine.ssh_port), f"{machine.user}@{machine.ssh_host}"]
        return self.run("ssh", *SSH_OPTIONS.split(), *options, *target, script, ok=ok).strip()

    def hosts_file(self, **machines):
        """An inventory written by hand. The first machine is the head."""
        hosts = [
            (name, {"ansible_host": one.ssh_host, "ansible_port": one.ssh_port, "ansible_user": one.user})
            for name, one in machines.items()
        ]
        variables = {"ansible_ssh_common_args": SSH_OPTIONS, "ansible_pipelining": True}
        groups = {"head": {"hosts": dict(hosts[:1])}, "worker": {"hosts": dict(hosts[1:])}}
        return self.write("hosts.yml", {"all": {"vars": variables, "children": groups}})

    def role(self, name, inventory, *flags, ok=True, **variables):
        play = self.write("play.yml", [{"hosts": "all", "gather_facts": False, "roles": [f"gpufleet.cloud.{name}"]}])
        return self.playbook(play, "-i", inventory, *flags, ok=ok, **variables)


@contextlib.contextmanager
def open_unmanaged_hosts(kind, **extras):
    if kind == "full":
        need_full_nodes()
    with sandbox.start(kind, **extras) as running:
        yield UnmanagedHosts(running)
