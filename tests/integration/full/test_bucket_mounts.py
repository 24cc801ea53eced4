"""Buckets mounted by real rclone, from a real S3 server."""

import pytest
from buckets import Store
from shell import eventually, open_shell, published

pytestmark = [pytest.mark.full_nodes, pytest.mark.xdist_group("mounts"), pytest.mark.long]

RUN = {"cluster_name": "train", "cluster_accelerators": "L40", "job_launch": True, "job_bucket_access": "s3"}


@pytest.fixture
def shell():
    with open_shell("full", buckets=True) as shell:
        yield shell


def test_mounts_in_each_mode_and_what_stops_them(shell):
    store = Store(shell)
    store.make("open", {"set/a": "public"}, public=True)
    mounts = {"/out": {"name": "outs"}, "cached": {"name": "outs2", "mode": "mount_cached", "type": "DATASET_RW"}}
    setup = "[ $RANK = 1 ] || echo early >/out/from-setup"
    command = "cat /out/from-setup; echo 1 >/out/log$RANK; echo 2 >>/out/log$RANK\n"
    command += "echo x >cached/t$RANK; mv cached/{t,f}$RANK"
    output = shell.playbook("run", cluster_count=2, job_file_mounts=mounts, job_setup=setup, job_command=command, **RUN)
    assert "[train-worker-1] early" in output
    assert (store.names("outs"), store.names("outs2")) == (["from-setup", "log0", "log1"], ["f0", "f1"])
    assert store.read("outs/log1") == "1\n2\n"

    # What a script saves as it is stopped is uploaded too.
    run, head = {"cluster_name": "train", "job_bucket_access": "s3"}, shell.hostvars()["train-head"]
    command = "trap 'echo bye >/out/last; exit' TERM; [ $RANK = 0 ] || { sleep 2; exit 1; }; sleep 99 & wait"
    shell.playbook("run", ok=False, job_file_mounts=mounts, job_command=command, **run)
    assert store.read("outs/last") == "bye\n"

    public = {"cluster_name": "train", "job_nodes": 1, "job_file_mounts": {"~/open": {"source": "s3://open/set"}}}
    output = shell.playbook("run", job_command="cat open/a; echo; echo >open/b; true", **public)
    assert "[train-head] public" in output
    assert "Read-only file system" in output

    died = "kill -KILL $(pgrep -f 'rclone mount.*bucket:outs '); sleep 1; echo x >/out/lost; true"
    output = shell.playbook("run", ok=False, job_nodes=1, job_file_mounts=mounts, job_command=died, **run)
    assert "the mount of s3://outs ended while the job ran" in output
    assert "[train-head] bye" in shell.playbook(
        "run", job_nodes=1, job_file_mounts=mounts, job_command="cat /out/last", **run
    )
    assert "Permission denied" in shell.ssh(head, "fusermount3 -u $(realpath /out); touch /out/stray", ok=False)

    shell.ssh(shell.hostvars()["train-worker-1"], "sudo rm /dev/fuse")
    output = shell.playbook("run", ok=False, job_file_mounts={"/new": {"name": "outs"}}, job_command="touch ran", **run)
    assert "train-worker-1: could not mount s3://outs" in output
    assert shell.ssh(head, "ls ran 2>&1 || true").startswith("ls: cannot access")


def test_nodes_stay_until_cached_writes_are_uploaded(shell):
    store, port = Store(shell), shell.environment["AWS_ENDPOINT_URL"].rpartition(":")[2]
    cut = "add table inet cut; add chain inet cut out { type filter hook output priority 0; }; "
    cut += f"add rule inet cut out tcp dport {port} drop"
    job = {"job_file_mounts": {"/out": {"name": "outs", "persistent": False}}, "job_upload_timeout": 3}
    command = f"exec 3>/out/checkpoint; sudo nft '{cut}'; echo weights >&3"
    output = shell.playbook("run", ok=False, job_command=command, job_down_after=True, **job, **RUN)
    result = published(output)
    assert "1 written file(s) did not reach s3://outs" in output
    assert (result["job"]["state"], len(shell.billing())) == ("failed", 1)
    assert "may not all be uploaded" in result["kept"]

    head = shell.hostvars()["train-head"]
    busy = 'sudo python3 -c \'import runpy; print(runpy.run_path("/opt/gpufleet/idle_probe.py")["Watcher"]().look())\''
    shell.playbook("up", cluster_name="train", cluster_engine="none", node_idle_timeout="1h")
    assert "upload" in shell.ssh(head, busy)
    shell.ssh(head, "sudo nft delete table inet cut")
    eventually(lambda: "checkpoint" in store.names("outs"), 300)
    eventually(lambda: "upload" not in shell.ssh(head, busy))
