"""The idle probe on full nodes: a real sshd, real logins and real visits by Ansible."""

import contextlib
import json
import shlex
import subprocess
import time

import pytest
from shell import changed_counts
from unmanaged_hosts import SSH_OPTIONS, open_unmanaged_hosts

pytestmark = pytest.mark.full_nodes

RECORD = "cat /run/gpufleet-idle/activity.json"
AS_A_JOB = """python3 -c 'import time; open("/proc/self/comm", "w").write("gpufleet-job"); time.sleep(99)'"""
SINK = """import socket
peer = socket.create_server(("", 9000)).accept()[0]
while peer.recv(1 << 16): pass"""
TRICKLE = """import socket, sys, time
peer = socket.create_connection((sys.argv[1], 9000))
while peer.send(bytes(50000)): time.sleep(0.1)"""


@pytest.mark.long
def test_what_counts_as_activity_and_what_a_node_remembers():
    with open_unmanaged_hosts("full") as unmanaged:
        head, worker = unmanaged.boot(), unmanaged.boot("root")
        alone = unmanaged.hosts_file(head=head)

        def ask(inventory):
            unmanaged.run(
                "ansible",
                "-i",
                inventory,
                "all",
                "-m",
                "gpufleet.cloud.internal.node_idle",
                "-t",
                unmanaged.home / "answers",
            )
            return {path.name: json.loads(path.read_text()) for path in (unmanaged.home / "answers").iterdir()}

        def await_record(is_wanted, machine=head):
            deadline = time.monotonic() + 30
            while not is_wanted(record := json.loads(unmanaged.on(machine, RECORD))):
                assert time.monotonic() < deadline, record
                time.sleep(0.3)
            return record

        def await_idle():
            return await_record(lambda record: record["looked_at"] - record["active_at"] >= 2)

        @contextlib.contextmanager
        def session(*arguments):
            command = ["ssh", *SSH_OPTIONS.split(), "-p", str(head.ssh_port), "-l", "ubuntu", head.ssh_host, *arguments]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
            with subprocess.Popen(command, env=unmanaged.environment, **pipes) as ssh:
                yield
                ssh.terminate()
            await_record(lambda record: not record["busy_with"])

        unmanaged.role("node", alone, node_idle_timeout="2s", node_idle_action="stop", gpufleet_id="first")
        before = await_idle()["active_at"]
        visits = [
            {"command": "sleep 1.5", "become": become, "vars": {"ansible_pipelining": pipelining}}
            for become in (False, True)
            for pipelining in (False, True)
        ]
        unmanaged.tasks(visits, "-i", alone, hosts="all")
        assert await_idle()["active_at"] == before
        answer = ask(alone)["head"]
        assert (answer["is_idle"], answer["node_id"]) == (True, "first")
        assert answer["policy"] == {"timeout": 2, "action": "stop"}

        for person in (["-tt"], ["cat"], ["-W", "127.0.0.1:22"]):
            with session(*person):
                await_record(lambda record: record["busy_with"] == ["ssh"])
        unmanaged.on(head, f"sudo sed -i '2s/$/,35/' /etc/sandbox-gpus; sudo systemd-run -q --unit=work {AS_A_JOB}")
        await_record(lambda record: record["busy_with"] == ["gpu", "job"])
        answer = ask(alone)["head"]
        assert (answer["is_idle"], answer["idle_seconds"], answer["busy_with"]) == (False, 0, ["gpu", "job"])
        unmanaged.on(head, "sudo sed -i s/,35// /etc/sandbox-gpus; sudo systemctl stop work")

        # Work that a person leaves behind counts while it works, and not while it only sits there.
        loads = {
            "cpu": "while :; do gzip -9 </usr/bin/bash | cksum >/dev/null; done",
            "disk": "while :; do head -c 100000 /dev/zero >download; sleep 0.1; done",
            "network": f"python3 -c '{TRICKLE}' {worker.address}",
        }
        unmanaged.on(head, "nohup sleep 999 >/dev/null 2>&1 &")
        unmanaged.on(worker, f"systemd-run -q python3 -c '{SINK}'")
        for kind, load in loads.items():
            await_idle()
            pid = unmanaged.on(head, f"setsid nohup sh -c {shlex.quote(load)} >/dev/null 2>&1 & echo $!")
            await_record(lambda record, kind=kind: kind in record["busy_with"])
            unmanaged.on(head, f"kill -- -{pid}")
        await_idle()

        # Left out, the policy stays and reaches a new node. A boot counts as activity.
        both = unmanaged.hosts_file(head=head, worker=worker)
        unmanaged.role("node", both)
        before = await_idle()["looked_at"]
        assert changed_counts(unmanaged.role("node", both, node_idle_timeout="")) == {"head": 0, "worker": 0}
        head.power_off()
        head.power_on()
        unmanaged.on(unmanaged.awaited(head), f"for _ in $(seq 300); do {RECORD} && exit; sleep 0.1; done")
        assert await_idle()["active_at"] > before
        unmanaged.on(head, "sudo systemctl stop gpufleet-idle")
        answers = ask(both)
        assert (answers["head"]["is_idle"], "not running" in answers["head"]["problem"]) == (False, True)
        assert (answers["worker"]["is_idle"], answers["worker"]["policy"]["action"]) == (True, "stop")

        # Under another id, the head's files came with an image. The worker's policy is turned off.
        unmanaged.role("node", unmanaged.hosts_file(head=head), gpufleet_id="second")
        unmanaged.role("node", unmanaged.hosts_file(worker=worker), node_idle_timeout=False)
        both = unmanaged.hosts_file(head=head, worker=worker)
        assert [answer["policy"] for answer in ask(both).values()] == [None, None]
        unmanaged.on(worker, "systemctl is-active gpufleet-idle", ok=False)
