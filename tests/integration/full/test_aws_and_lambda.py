"""What the roles do on AWS's and Lambda's nodes."""

import pytest
from shell import changed_counts, open_shell

pytestmark = [pytest.mark.full_nodes, pytest.mark.long]


def test_aws_disks_are_attached_mounted_and_still_there_after_a_stop():
    volumes = [{"name": "data", "path": "/data", "size": 1}, {"name": "ssd", "path": "/scratch", "type": "instance"}]
    with open_shell("full", ["aws"]) as shell:
        cluster = {"cluster_name": "train", "cluster_engine": "none"}
        shell.playbook(
            "up", cluster_accelerators="L40S:8", cluster_network_tier="best", cluster_volumes=volumes, **cluster
        )
        head = shell.hostvars()["train-head"]
        assert shell.ssh(head, "echo kept >/data/a; echo fast >/scratch/b; cat /opt/dlami/nvme/b") == "fast"
        assert not any(changed_counts(shell.playbook("up", **cluster)).values())
        shell.playbook("stop", **cluster)
        shell.rent({"name": "train"})
        after_boot = "systemctl is-system-running --wait >&-; cat /data/a; mountpoint -q /scratch && ls /scratch"
        assert shell.ssh(shell.hostvars()["train-head"], after_boot) == "kept"
        shell.playbook("down", cluster_delete_volumes=True, **cluster)
        assert (shell.billing(), shell.clouds["aws"].extras()) == ([], [])


def test_lambda_nodes_without_a_private_address_get_the_mesh_and_their_file_system():
    with open_shell("full", ["lambda"]) as shell:
        shell.clouds["lambda"].add_file_system("data", "us-south-1")
        volumes = [{"name": "data", "path": "/data", "mode": "read_only"}]
        cluster = {"cluster_name": "train", "cluster_engine": "none"}
        output = shell.playbook("up", cluster_accelerators="A6000", cluster_count=2, cluster_volumes=volumes, **cluster)
        assert "the nodes talk through WireGuard" in output
        head = shell.hostvars()["train-head"]
        assert (
            shell.ssh(head, "echo hello >/lambda/nfs/data/a; cat /data/a; touch /data/b 2>&- || echo ro") == "hello\nro"
        )
        shell.playbook("run", job_command="bash -c '</dev/tcp/$MASTER_ADDR/22'", cluster_name="train")
