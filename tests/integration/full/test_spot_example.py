"""PyTorch on spot nodes, with its checkpoints in a bucket."""

import re

import pytest
from buckets import Store
from gpufleet_sandbox.nodes import image
from recovering import Running, preempt, sell_out
from shell import open_shell, published


@pytest.mark.long
def test_preempted_twice_and_moved_to_another_cloud_it_ends_with_the_weights_of_an_undisturbed_run():
    assert image.torch_location().exists(), "run 'make image'"
    with open_shell("full", ("gcp", "oci"), buckets=True) as shell:
        job = {"cluster_name": "spot", "job_task": "examples/spot/task.yaml", "job_bucket_access": "s3"}
        job |= {"job_down_after": True, "cluster_ttl": "2h"}
        # The nodes have no route to a package index, so they get the sandbox's torch.
        env = {"BUCKET": "saved", "STEPS": 500, "PATH": "/srv/torch/bin:/usr/local/bin:/usr/bin:/bin"}
        calm = shell.playbook("run", job_id="calm", job_env=env | {"PAUSE": 0}, **job)

        run = Running(shell, job_id="night", job_env=env, **job)
        run.until("step 75:")
        preempt(shell, 1, "spot")
        run.until(lambda: run.output.partition("attempt 2: rank 0")[2].count(": loss") >= 3)
        sell_out(shell.clouds["gcp"])
        preempt(shell, 0, "spot")
        output = run.end()

        places = [one["place"].partition("/")[0] for one in published(output)["job"]["attempts"]]
        starts = list(map(int, re.findall(r"rank 1 starts after step (\d+)", output)))
        assert places == ["gcp", "gcp", "oci"]
        assert 0 == starts[0] < starts[1] < starts[2] < 500
        assert re.search("weights: (.+)", output)[1] == re.search("weights: (.+)", calm)[1]
        assert "night/step-000000500.pt" in Store(shell).names("saved")
        assert (shell.billing(), [one for cloud in shell.clouds.values() for one in cloud.extras()]) == ([], [])
