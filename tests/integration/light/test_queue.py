"""Jobs that wait their turn on the nodes."""

import pytest
from recovering import Running
from shell import eventually, published

TWO_NODES = {"cluster_name": "train", "cluster_accelerators": "L40", "cluster_count": 2}


def test_jobs_run_in_their_order_each_with_its_own_files_and_no_controller(light):
    project, order, gate = light.home / "project", light.home / "order", light.home / "gate"
    project.mkdir()
    light.rent({"name": "train", "accelerators": "L40", "count": 2})
    command = f"until [ -e {gate} ]; do sleep 0.1; done; sleep 0.$((RANK * 5))"
    command += f"; echo $GPUFLEET_JOB_ID $(cat rate) >> {order}"
    queued = {"cluster_name": "train", "job_queue": True, "job_detach": True, "job_workdir": str(project)}
    for name in ("z", "y", "dropped", "x"):
        (project / "rate").write_text(name * 2)
        output = light.playbook("run", job_id=name, job_command=command, **queued)
        assert (published(output)["job"]["state"] == "queued") is (name != "z")
        assert "shares its GPUs" not in output
    light.playbook("run", cluster_name="train", job_action="cancel", job_id="dropped")
    listing = light.playbook("run", cluster_name="train", job_action="status")
    states = [line.split()[2] for line in listing.splitlines() if " command " in line]
    assert states == ["running", "queued", "cancelled", "queued"]

    gate.touch()
    eventually(lambda: order.exists() and len(order.read_text().splitlines()) == 6)
    assert order.read_text().splitlines() == ["z zz", "z zz", "y yy", "y yy", "x xx", "x xx"]


@pytest.mark.long
def test_a_queued_job_keeps_the_cluster_and_its_time_limit_starts_with_its_turn(light):
    first, second = light.home / "first", light.home / "second"
    wait = "echo waits; until [ -e {} ]; do sleep 0.1; done".format
    run = Running(light, job_command=wait(first), job_down_after=True, **TWO_NODES)
    run.until("[train-head] waits")
    queued = {"cluster_name": "train", "job_queue": True}
    short = Running(light, job_id="short", job_command="echo in time", job_time_limit=3, **queued)
    short.until("Job short is queued")
    light.playbook("run", job_id="next", job_command=wait(second), job_detach=True, **queued)
    assert "[train-head] at once" in light.playbook("run", cluster_name="train", job_command="echo at once")
    first.touch()
    assert "next is running there" in run.end()
    assert "[train-head] in time" in short.end()
    assert len(light.billing()) == 2
