"""Buckets that are made, filled, copied and deleted, on a real S3 server. Mounts need full nodes."""

import pytest
from buckets import Store
from emulated import writes
from shell import open_shell, published

TASK = """\
resources: {{accelerators: L40}}
num_nodes: 2
envs: {{DATA: "s3://shelf/set", SCRATCH: , STORE: s3}}
file_mounts:
  ~/data: $DATA
  ~/one.txt: s3://shelf/set/a
  ~/scratch: {{name: $SCRATCH, store: $STORE, source: {project}, mode: copy, persistent: false}}
  ~/kept: {{name: kept, source: [{project}/src, {project}/top], mode: COPY}}
  ~/old: {{name: shelf, mode: COPY, persistent: false}}
run: cd && echo $(cat data/a one.txt) $(find scratch/[a-z]* kept -type f | sort) $(env | grep AWS_ | grep -vc DISABLED)
"""
RUN = {"cluster_name": "train", "cluster_accelerators": "L40", "job_launch": True, "job_command": "cat data/a"}


@pytest.fixture
def shell():
    with open_shell("light", buckets=True) as shell:
        yield shell


def test_buckets_are_planned_made_copied_and_only_scratch_is_deleted(shell):
    store, project = Store(shell), shell.home / "project"
    (project / "src").mkdir(parents=True)
    for name, text in {".gitignore": "*.log", "top": "t", "src/a": "a", "src/b.log": "ignored"}.items():
        (project / name).write_text(text)
    store.make("shelf", {"set/a": "x"})
    task = shell.write("task.yaml", TASK.format(project=project))
    run = {"cluster_name": "train", "job_task": task, "job_env": "SCRATCH=scratch", "job_bucket_access": "s3"}

    assert "s3://scratch (new) is copied to ~/scratch" in shell.playbook("run", "--check", **run)
    assert (store.buckets(), writes(shell.fluidstack)) == (["shelf"], [])

    output = shell.playbook("run", "-vvv", job_down_after=True, **run)
    for host in ("train-head", "train-worker-1"):
        assert f"\n[{host}] xx kept/src/a kept/src/b.log kept/top scratch/src/a scratch/top 0\n" in output
    assert "Deleted s3://scratch" in output
    assert (store.buckets(), shell.billing()) == (["kept", "shelf"], [])
    assert store.secret not in output


@pytest.mark.long
def test_scratch_goes_with_down_unless_other_work_has_used_it(shell):
    store = Store(shell)
    mounts = {name: {"name": name, "mode": "COPY", "persistent": False} for name in ("mine", "shared")}
    run = {**RUN, "job_command": "true", "job_bucket_access": "s3"}
    shell.playbook("run", job_file_mounts=mounts, **run)
    shell.playbook("run", job_file_mounts={"in": "s3://shared"}, **run | {"cluster_name": "other"})
    assert "Would delete s3://mine" in shell.playbook("down", "--check", cluster_name="train")
    output = shell.playbook("down", cluster_name="train", env={"AWS_SECRET_ACCESS_KEY": ""})
    assert "s3://mine stays" in output
    assert store.buckets() == ["mine", "shared"]
    assert "s3://shared stays: other work has used it" in shell.playbook("down", cluster_name="train")
    assert store.buckets() == ["shared"]


@pytest.mark.long
def test_access_is_settled_before_renting_and_nothing_is_sent_unasked(shell):
    store = Store(shell)
    store.make("closed", {"a": "x"})
    store.make("open", {"a": "for all"}, public=True)
    endpoint = shell.environment["AWS_ENDPOINT_URL"]
    wrong = {"s3": {"access_key_id": store.key, "secret_access_key": "hunter2hunter2"}}
    for entry, access, hint in [
        ("s3://closed", "", "would have no access to s3://closed: it is not public"),
        ("s3://closed", wrong, "refuses the credential"),
        ("s3://none", "s3", "there is no bucket s3://none"),
        ({"name": "new"}, "", "has no store"),
        ("r2://closed", "s3", "needs its account_id"),
    ]:
        output = shell.playbook("run", ok=False, job_file_mounts={"data": entry}, job_bucket_access=access, **RUN)
        assert hint in output
        assert "hunter2" not in output
    assert writes(shell.fluidstack) == []
    output = shell.playbook("run", "--check", job_file_mounts={"data": "gs://far-away"}, **RUN)
    assert "Access to gs://far-away is not confirmed" in output

    assert "[train-head] for all" in shell.playbook("run", job_file_mounts={"data": "s3://open"}, **RUN)
    own = {"minio": {"endpoint": endpoint, "access_key_id": store.key, "secret_access_key": store.secret}}
    output = shell.playbook("run", job_file_mounts={"data": "minio://closed"}, job_bucket_access=own, **RUN)
    assert "[train-head] x" in output
    output = shell.playbook("run", ok=False, job_file_mounts={"more": "s3://open/typo"}, **RUN)
    assert "train-head: could not copy s3://open/typo" in output
    assert published(output)["job"]["state"] == "failed"
    shell.run("grep", "-rl", "--exclude-dir=buckets", "-D", "skip", store.secret, shell.home.parent, ok=False)
