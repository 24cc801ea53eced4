"""AWS and Lambda through real commands, with their keys in the vendors' own variables and nothing of ours set."""

import json
import sys

import pytest
from shell import open_shell, published

TASK = "resources: {infra: aws, accelerators: L4}\nrun: echo on $SKYPILOT_CLUSTER_INFO\n"
WANTS_KEYS = 'secrets: {AWS_SECRET_ACCESS_KEY: null}\nrun: test -n "$AWS_SECRET_ACCESS_KEY"\n'


@pytest.fixture
def shell():
    with open_shell("light", ["fluidstack", "aws", "lambda"]) as shell:
        shell.environment["AWS_ENDPOINT_URL_EC2"] = shell.environment.pop("GPUFLEET_AWS_ENDPOINT")
        shell.lambda_endpoint = shell.environment.pop("GPUFLEET_LAMBDA_ENDPOINT")
        yield shell


def test_a_task_brings_aws_into_use_until_its_cluster_is_gone(shell):
    aws, elsewhere = shell.clouds["aws"], {"XDG_STATE_HOME": str(shell.home / "another-machine")}
    report = shell.playbook("check")
    assert all(f"{name} are not used" in report for name in ("AWS_ACCESS_KEY_ID", "LAMBDA_API_KEY"))
    assert aws.requests == []

    output = shell.playbook("run", cluster_name="train", job_task=shell.write("task.yaml", TASK))
    assert ('"cloud": "aws"' in output, "GPUFLEET_AWS_ENABLED=true" in output) == (True, True)
    assert [host["gpufleet_cloud"] for host in shell.hostvars().values()] == ["aws"]
    assert list(shell.hostvars(env=elsewhere)) == []
    assert list(shell.hostvars(env=elsewhere | {"GPUFLEET_AWS_ENABLED": "true"})) == ["train-head"]
    refused = shell.playbook("run", ok=False, cluster_name="train", job_task=shell.write("keys.yaml", WANTS_KEYS))
    assert "name it in job_secrets" in refused

    shell.playbook("down", cluster_name="train")
    assert (aws.billing(), aws.extras()) == ([], [])
    aws.requests.clear()
    assert (list(shell.hostvars()), aws.requests) == ([], [])


@pytest.mark.long
def test_a_task_still_gets_the_keys_while_aws_is_not_in_use(shell):
    task = shell.write("task.yaml", "resources: {accelerators: L40}\n" + WANTS_KEYS)
    shell.playbook("run", cluster_name="train", job_task=task)
    pinned = shell.write("pinned.yaml", "resources: {infra: aws}\n" + WANTS_KEYS)
    assert "name it in job_secrets" in shell.playbook("run", ok=False, cluster_name="other", job_task=pinned)
    assert shell.clouds["aws"].requests == []


@pytest.mark.long
def test_a_job_that_a_task_pins_to_aws_is_recovered_there(shell):
    script = "test $GPUFLEET_JOB_ATTEMPT = 2 || { echo first attempt $((6 * 7)); sleep 600; }"
    task = shell.write(
        "task.yaml", {"resources": {"infra": "aws", "use_spot": True, "job_recovery": "FAILOVER"}, "run": script}
    )
    with shell.start("run", cluster_name="train", job_task=task, job_down_after=True) as run:
        assert any("first attempt 42" in line for line in run.stdout)
        shell.clouds["aws"].preempt(shell.billing()[0])
        output = run.communicate(timeout=200)[0]
    assert (run.returncode, len(shell.clouds["aws"].records), shell.billing()) == (0, 2, []), output


@pytest.mark.long
def test_lambda_keeps_its_pace_and_its_tokens_through_a_clusters_life(shell):
    emulator, cache = shell.clouds["lambda"], shell.home / "cache"
    where = {"cluster_infra": "lambda", "cluster_lambda_endpoint": shell.lambda_endpoint}
    output = shell.playbook(
        "up",
        "-vvvv",
        cluster_name="train",
        cluster_count=2,
        cluster_accelerators="A10",
        cluster_engine="none",
        cluster_ttl="1h",
        **where,
    )
    output += shell.playbook("run", "-vvvv", cluster_name="train", job_command="hostname")
    output += json.dumps(shell.hostvars(cache=True, cache_plugin="jsonfile", cache_connection=str(cache)))
    output += "".join(path.read_text() for path in cache.iterdir())
    assert published(shell.playbook("status"))["clusters"][0]["hourly_cost"] == 1.5
    shell.playbook("extend", cluster_name="train", cluster_ttl="3h")
    assert published(shell.playbook("reap"))["expired"] == []
    shell.playbook("down", cluster_name="train")
    assert (emulator.billing(), emulator.extras(), emulator.rate_limited) == ([], [], 0)
    assert [one for one in emulator.records.values() if one.order["jupyter_token"] in output] == []


def test_users_of_other_clouds_import_neither_driver(shell):
    program = (
        "import sys; sys.path.insert(0, 'collections')\n"
        "from ansible_collections.gpufleet.cloud.plugins.module_utils.entry.module import Call\n"
        "print([one.units(None) for one in Call({}, False).connect()], *sys.modules)"
    )
    listed, *loaded = shell.run(sys.executable, "-c", program).split()
    theirs = [
        name.rpartition("clouds.")[2] for name in loaded if {"aws", "lambda_cloud", "botocore"} & set(name.split("."))
    ]
    assert (listed, sorted(theirs)) == ("[[]]", ["aws", "aws.access", "lambda_cloud", "lambda_cloud.access"])
