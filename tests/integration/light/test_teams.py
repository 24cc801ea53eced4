"""Two people with different homes and keys on one cluster."""

import re

import pytest
from people import Colleague
from shell import ROOT, changed_counts, open_shell, published

UP = {"cluster_name": "train", "cluster_engine": "none"}
NODES = ["train-head", "train-worker-1", "train-worker-2"]


@pytest.mark.long
def test_two_people_share_a_cluster_by_the_manual_alone():
    commands = re.findall(r"(?m)^(alice|bob)\$ ((?:.*\\\n)*.*)", (ROOT / "docs/teams.md").read_text())
    with open_shell("light", ["cudo"]) as shell:
        people = {name: Colleague(shell, name) for name in ("alice", "bob")}
        alice, bob = people.values()
        (alice.home / "bob.pub").write_text(f"\ufeff{bob.public_key}\r\n\r\n")
        outputs = (people[who].run("bash", "-ec", command) for who, command in commands)

        def after(count):
            return [next(outputs) for _ in range(count)][-1]

        after(1)
        assert (alice.enters(), bob.enters()) == (NODES[:2], [])
        assert re.search(r"train +cudo/\S+ +alice +2 ", after(2))
        after(1)
        assert alice.enters() == bob.enters() == NODES
        status = after(2)
        assert re.search(r"train +bobs \(running\) +\d+% +busy", status)
        assert published(status)["clusters"][0]["labels"] == {"team": "vision"}
        after(2)
        assert (alice.enters(), bob.enters()) == (NODES, [])
        after(1)
        assert (list(outputs), shell.billing()) == ([], [])


@pytest.mark.long
def test_keys_outlive_the_only_node_and_no_run_locks_its_user_out():
    with open_shell("light", ["fluidstack"]) as shell:
        alice, bob, carol = (Colleague(shell, name) for name in ("alice", "bob", "carol"))
        own = {"cluster_accelerators": "L40", "node_revoked_keys": alice.public_key, **UP}
        assert ("gives to new nodes" in alice.playbook("up", ok=False, **own), shell.billing()) == (True, [])
        alice.playbook("up", cluster_accelerators="L40", node_authorized_keys=[bob.public_key], **UP)
        assert set(changed_counts(bob.playbook("up", node_authorized_keys=bob.public_key, **UP)).values()) == {0}
        assert "in a real run, lets in SHA256:" in bob.playbook(
            "up", "--check", node_authorized_keys=carol.public_key, **UP
        )

        # The key that he names for new nodes is not the one that he logs in with.
        trick = {"node_revoked_keys": str(bob.key_file) + ".pub", "cluster_ssh_public_keys": carol.public_key}
        assert "the key with which this run logs in" in bob.playbook("up", ok=False, **trick, **UP)

        (old,) = shell.hostvars().values()
        bob.playbook("up", cluster_replace=old["gpufleet_id"], **UP)
        assert shell.hostvars()["train-head"]["gpufleet_id"] != old["gpufleet_id"]
        assert [one.enters() for one in (alice, bob, carol)] == [NODES[:1], NODES[:1], []]

        fingerprint = shell.run("ssh-keygen", "-lf", alice.key_file).split()[1]
        bob.playbook("up", cluster_count=2, node_revoked_keys=fingerprint, **UP)
        assert (alice.enters(), bob.enters()) == ([], NODES[:2])


@pytest.mark.long
def test_live_status_with_a_silent_node_and_a_silent_job():
    with open_shell("light", ["fluidstack"]) as shell:
        shell.playbook("up", cluster_accelerators="L40", cluster_count=2, **UP)
        output = shell.playbook("run", cluster_name="train", job_command="sleep 4", job_keepalive="1s")
        assert "still following the job" in output
        (cluster,) = published(shell.playbook("status", status_live=True))["clusters"]
        assert (cluster["activity"]["jobs"], cluster["activity"]["gpu_use"], cluster["activity"]["unknown_nodes"]) == (
            [],
            0,
            [],
        )

        shell.billing()[1].machines[0].power_off()
        output = shell.playbook("status", status_live=True, status_timeout=3)
        assert re.search(r"train +unknown +unknown +unknown +no answer from train-", output)
