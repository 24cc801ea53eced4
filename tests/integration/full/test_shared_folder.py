"""The shared folder, over real sshfs: the sandbox's kernel may have no NFS."""

import pytest
from shell import changed_counts

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("shared"), pytest.mark.long]

UP = {"cluster_name": "train", "cluster_accelerators": "L40", "cluster_engine": "none"}


def read_on_all(shell):
    return [shell.ssh(host, "cat /team/note") for host in shell.hostvars().values()]


def test_it_comes_back_after_a_grow_a_resume_and_a_replaced_worker(full):
    output = full.playbook("up", cluster_count=2, cluster_shared_folder="/team", shared_folder_protocol="sshfs", **UP)
    assert "/team is the same on every node" in output
    worker = full.hostvars()["train-worker-1"]
    full.ssh(worker, "echo from a worker >/team/note")
    assert read_on_all(full) == ["from a worker"] * 2
    # These nodes have public addresses alone.
    assert full.ssh(worker, "findmnt -no SOURCE /team").startswith("ubuntu@10.213.")
    assert set(changed_counts(full.playbook("up", **UP)).values()) == {0}

    # From here on the variable is left out.
    full.playbook("up", cluster_count=3, cluster_replace=worker["gpufleet_id"], **UP)
    assert read_on_all(full) == ["from a worker"] * 3
    assert full.ssh(full.hostvars()["train-head"], "grep -c shared-folder .ssh/authorized_keys") == "2"
    full.playbook("stop", cluster_name="train")
    full.playbook("up", **UP)
    output = full.playbook("run", cluster_name="train", job_command="cat /team/note; echo $RANK >/team/rank$RANK")
    assert output.count("] from a worker") == 3

    worker = full.hostvars()["train-worker-1"]
    stray = "sudo systemctl stop gpufleet-shared-folder; touch /team/stray"
    assert "Permission denied" in full.ssh(worker, stray, ok=False)
    full.playbook("up", cluster_shared_folder=False, **UP)
    listings = [
        full.ssh(host, "ls /team; grep shared-folder .ssh/authorized_keys; true") for host in full.hostvars().values()
    ]
    assert [listing.split() for listing in listings] == [["note", "rank0", "rank1", "rank2"], [], []]


def test_it_never_crosses_a_public_network(full):
    output = full.playbook(
        "up", ok=False, cluster_count=2, cluster_shared_folder=True, cluster_mesh=False, node_network="public", **UP
    )
    assert "would cross a public network" in output
