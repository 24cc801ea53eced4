"""Jobs that outlive their nodes."""

import json

import pytest
from buckets import Store
from emulated import writes
from gpufleet_sandbox.control import ranks_of
from profiles import PROFILES
from recovering import SPOT, Job, Running, preempt, sell_out
from shell import changed_counts, eventually, open_shell, published

long = pytest.mark.long
ON_DEMAND = {"cluster_accelerators": "L40", "cluster_count": 2}


@pytest.fixture
def spot():
    with open_shell("light", ["gcp", "oci"]) as shell:
        yield shell


def history(output):
    return [(one["state"], one["place"].partition("/")[0]) for one in published(output)["job"]["attempts"]]


def is_clean(shell):
    return (shell.billing(), [one for cloud in shell.clouds.values() for one in cloud.extras()]) == ([], [])


def test_a_job_loses_a_worker_then_its_head_and_its_cloud_and_ends_with_nothing_rented(spot):
    job, gcp = Job(spot, **SPOT, cluster_ttl="2h", job_down_after=True, job_fetch="result"), spot.clouds["gcp"]
    run = job.start(job_secrets={"TOKEN": "hunter2hunter2"})
    run.until("[train-worker-1] attempt 1 of night")
    head, expiry = next(one for one in spot.billing() if 0 in ranks_of(one, "train")), job.record()["expires_at"]
    preempt(spot, 1)
    run.until("[train-head] attempt 2 of night")
    assert head in spot.billing()
    sell_out(gcp)
    preempt(spot, 0)
    run.until(job.runs(3))
    assert (gcp.billing(), job.record()["expires_at"]) == ([], expiry)
    job.let_end()

    output = run.end()
    assert history(output) == [("lost", "gcp"), ("lost", "gcp"), ("succeeded", "oci")]
    assert job.never_overlapped()
    assert is_clean(spot)
    assert (job.fetched(), job.fetched("train-worker-1")) == ("3", "3")
    for number in (1, 2, 3):
        assert f"attempt {number} of night" in (spot.home / f"results/night/attempt-{number}.log").read_text()
    assert not any(b"hunter2" in path.read_bytes() for path in job.folder.rglob("*") if path.is_file())

    before = [writes(cloud) for cloud in spot.clouds.values()]
    again = job.run()
    assert (published(again)["job"]["state"], changed_counts(again)) == ("succeeded", {"localhost": 0})
    assert [writes(cloud) for cloud in spot.clouds.values()] == before
    status = job.act("status")
    assert "train-worker-1 was preempted or deleted" in status
    assert "oci/us-ashburn-1/US-ASHBURN-AD-1 (spot)" in status
    assert all(one["cost"] > 0 for one in published(status)["job"]["attempts"])


def test_the_same_command_looks_after_a_detached_job_and_two_at_once_make_one_attempt(light):
    job = Job(light, **ON_DEMAND, job_detach=True, job_down_after=True, job_fetch="result")
    assert published(job.run())["job"]["state"] in ("setting_up", "running")
    eventually(job.runs(1))
    assert changed_counts(job.run()) == {"localhost": 0}
    light.fluidstack.set_status(light.billing()[0], light.fluidstack.gone)
    for run in [job.start(), job.start()]:
        run.end()
    eventually(job.runs(2))
    assert (len(job.record()["attempts"]), len(light.fluidstack.records)) == (2, 3)
    job.let_end()
    eventually(lambda: published(job.run())["job"]["state"] == "succeeded")
    assert (job.fetched(), light.billing(), job.never_overlapped()) == ("2", [], True)

    record = job.folder / "record.json"
    record.write_text(record.read_text()[:-40])
    before = writes(light.fluidstack)
    assert f"the job's record {record} is damaged" in job.run(ok=False)
    assert writes(light.fluidstack) == before


@long
def test_a_failure_of_the_job_itself_is_retried_only_on_request(light):
    job = Job(light, **ON_DEMAND, job_command="echo oops; exit $((GPUFLEET_JOB_ATTEMPT < 3 ? 75 : 1))")
    output = job.run(ok=False, job_id="plain")
    assert history(output) == [("failed", "fluidstack")]
    assert published(output)["job"]["rc"] == 75
    assert "train is still rented and billing" in output
    output = job.run(ok=False, job_id="codes", job_recover_on_exit_codes="75", job_max_restarts_on_errors=1)
    assert [one["rc"] for one in published(output)["job"]["attempts"]] == [75, 75, 1, 1]
    task = "resources: {job_recovery: {max_restarts_on_errors: 5}}\nrun: exit 9\n"
    capped = {"cluster_name": "train", "job_task": light.write("task.yaml", task), "job_max_attempts": 2}
    assert "That was attempt 2, the last of job_max_attempts" in light.playbook("run", ok=False, **capped)


@long
@pytest.mark.parametrize("how", ["down here", "stop here", "down elsewhere", "expiry"])
def test_a_cluster_that_was_ended_on_purpose_is_not_brought_back(spot, how):
    cloud = "gcp" if how == "down elsewhere" else "oci"
    job = Job(
        spot, **SPOT | {"cluster_spot": how != "stop here"}, cluster_clouds=cloud, job_detach=True, cluster_ttl="2h"
    )
    job.run()
    if how == "expiry":
        record = job.record()
        (job.folder / "record.json").write_text(json.dumps({**record, "expires_at": record["created_at"]}))
        preempt(spot, 0), preempt(spot, 1)
    else:
        env = {"XDG_STATE_HOME": str(spot.home / "other")} if how == "down elsewhere" else {}
        spot.playbook(how.split()[0], cluster_name="train", env=env)
    before = writes(spot.clouds[cloud])
    for __ in range(2):
        assert published(job.run(ok=False))["job"]["state"] == ("expired" if how == "expiry" else "taken_down")
    assert writes(spot.clouds[cloud]) == before


@long
def test_on_demand_follows_spot_and_cancel_ends_the_wait_for_capacity():
    with open_shell("light", ["gcp", "fluidstack"]) as shell:
        kinds = [{"accelerators": "L4:1", "spot": True}, {"accelerators": "L40"}]
        job = Job(shell, cluster_alternatives=kinds, cluster_ordered=True, cluster_count=2, job_down_after=True)
        run = job.start()
        run.until(job.runs(1))
        sell_out(shell.clouds["gcp"])
        preempt(shell, 1)
        run.until(job.runs(2))
        sell_out(shell.fluidstack)
        shell.fluidstack.set_status(shell.billing()[1], shell.fluidstack.gone)
        run.until("no capacity in round 1")
        assert shell.billing() == []
        assert published(job.act("cancel"))["job"]["state"] == "cancelled"
        attempts = published(run.end(ok=False))["job"]["attempts"]
        assert [(one["state"], one["spot"]) for one in attempts] == [
            ("lost", True),
            ("lost", False),
            ("cancelled", False),
        ]
        shell.fluidstack.stock = dict.fromkeys(shell.fluidstack.stock, 99)
        assert "The job was cancelled" in job.run(ok=False)
        assert is_clean(shell)


@long
def test_the_users_own_cluster_is_mended_in_its_place_and_never_moved_or_deleted(spot):
    gcp, job = spot.clouds["gcp"], Job(spot, job_launch="", job_down_after=True, job_detach=True)
    spot.playbook("up", cluster_name="train", cluster_engine="none", cluster_labels={"team": "vision"}, **SPOT)
    job.run()
    stock = sell_out(gcp)
    preempt(spot, 1)
    output = job.run(ok=False, cluster_wait_for_capacity="1s")
    assert "stay and bill, because this job did not rent it" in output
    assert (len(spot.billing()), spot.clouds["oci"].records) == (1, {})
    preempt(spot, 0)
    gcp.stock = stock
    job.run()
    eventually(job.runs(2))
    assert {(one.id.partition("/")[0], one.order["vm"]["labels"]["team"]) for one in spot.billing()} == {
        ("us-east4-a", "vision")
    }
    job.let_end()
    assert history(job.run(job_detach=False)) == [("lost", "gcp"), ("succeeded", "gcp")]
    assert len(spot.billing()) == 2


@long
def test_each_attempt_gets_the_secrets_and_keeps_to_the_ceiling(spot):
    job = Job(spot, **SPOT, job_secrets={"TOKEN": "hunter2"}, cluster_max_hourly_cost=1, job_detach=True)
    job.variables["job_command"] = 'echo "$TOKEN" >>"$TRACES/tokens"\n' + job.variables["job_command"]
    job.run()
    eventually(job.runs(1))
    stock = sell_out(spot.clouds["gcp"])
    preempt(spot, 0)
    assert "max_hourly_cost" in job.run(ok=False, cluster_wait_for_capacity="off")
    assert (spot.billing(), spot.clouds["oci"].records) == ([], {})
    spot.clouds["gcp"].stock = stock
    job.run()
    eventually(job.runs(2))
    assert (job.traces / "tokens").read_text() == "hunter2\n" * 4


@long
def test_a_data_disk_pins_the_zone(spot):
    disk = [{"name": "data", "path": "/data", "size": 50}]
    spot.rent({"name": "train", "accelerators": "L4:1", "spot": True, "volumes": disk})
    job = Job(spot, job_launch="", job_detach=True)
    job.run()
    zone = spot.billing()[0].id.partition("/")[0]
    preempt(spot, 0)
    spot.clouds["gcp"].stock[f"{zone}/nvidia-l4"] = 0
    assert "could not launch train" in job.run(ok=False, cluster_wait_for_capacity="off")
    assert spot.billing() == []
    spot.clouds["gcp"].stock[f"{zone}/nvidia-l4"] = 1
    # A light node cannot mount a disk, so it comes no further than the rental.
    assert "which Ray, Slurm, the mesh, address ranges, volumes" in job.run(ok=False)
    (disks,) = [node.order["vm"]["disks"] for node in spot.billing()]
    assert f"zones/{zone}/disks/data-0" in str(disks)


@long
@pytest.mark.parametrize("name", PROFILES)
def test_every_cloud_takes_a_node_in_its_own_way_and_the_job_goes_on(name):
    with open_shell("light", [name]) as shell:
        hardware = {f"cluster_{option}": value for option, value in PROFILES[name].spec.items()}
        if name == "atlas":
            hardware |= {"cluster_spot": True, "cluster_ssh_jump_host": shell.environment["GPUFLEET_SANDBOX_JUMP_HOST"]}
        job = Job(shell, **hardware, cluster_count=2, job_down_after=True, job_address="127.0.0.1")
        run = job.start()
        run.until(job.runs(1))
        preempt(shell, 1)
        run.until(job.runs(2))
        job.let_end()
        assert [state for state, __ in history(run.end())] == ["lost", "succeeded"]
        assert job.never_overlapped()
        assert is_clean(shell)


@long
def test_a_silent_node_is_given_up_only_when_its_peer_misses_it_too(light):
    job = Job(light, **ON_DEMAND, job_detach=True, job_silence_timeout=3, job_reconnect_timeout=3)
    job.run()
    eventually(job.runs(1))
    head, worker = light.billing()
    before = writes(light.fluidstack)
    no_route = {"ansible_ssh_extra_args": "-o ProxyCommand=false"}
    assert "lost contact with train-head" in job.run(ok=False, **no_route)
    worker.machines[0].power_off()
    assert published(job.run(ok=False, **no_route))["job"]["state"] == "unknown"
    assert writes(light.fluidstack) == before

    assert "neither this machine nor a peer hears train-worker-1" in job.run()
    eventually(job.runs(2))
    assert (head in light.billing(), worker in light.billing(), job.never_overlapped()) == (True, False, True)


@long
def test_caps_hold_with_nobody_watching(light):
    job = Job(light, **ON_DEMAND, job_detach=True, job_down_after=True, job_max_total_cost=0.02)
    job.run()
    eventually(lambda: "timed_out" in job.act("status"))
    assert published(job.run(ok=False))["job"]["state"] == "timed_out"
    assert light.billing() == []
    output = job.run(ok=False, job_id="other", job_detach=False, job_max_total_cost="", job_max_total_time=20)
    assert (published(output)["job"]["state"], light.billing()) == ("timed_out", [])


@long
def test_another_machine_takes_over_from_a_record_in_a_bucket():
    with open_shell("light", ["oci"], buckets=True) as shell:
        store = Store(shell)
        store.make("team")
        records = {"job_records": "s3://team/jobs", "job_bucket_access": "s3"}
        job, other = Job(shell, **SPOT, **records), {"XDG_STATE_HOME": str(shell.home / "other")}
        assert "there is no such bucket" in job.run(ok=False, job_records="s3://typo")
        first = job.start()
        first.until("attempt 1 of night")
        assert "another run is looking after it" in job.run(env=other, job_detach=True)
        preempt(shell, 0)
        first.until("attempt 2 of night")
        first.kill()
        preempt(shell, 1)
        job.run(env=other, job_detach=True)
        eventually(job.runs(3))
        shell.playbook("down", cluster_name="train", **records)
        assert published(job.run(ok=False, env=other))["job"]["state"] == "taken_down"
        assert job.never_overlapped()
        assert "attempt 1 of night" in store.read("team/jobs/train/night/attempt-1.log")
        assert store.secret not in store.read("team/jobs/train/night/record.json")


def test_every_attempt_sees_the_variables_as_the_users_own_run_does(light):
    light.write("password", "sesame")
    (light.home / "group_vars").mkdir()
    light.write("group_vars/all.yml", {"of_all": "from the vault"})
    light.write("group_vars/worker.yml", {"of_all": "of a worker"})
    vault = ("--vault-password-file", str(light.home / "password"))
    light.run("ansible-vault", "encrypt", *vault, light.home / "group_vars/all.yml")
    wanted = {
        "HOST": "{{ inventory_hostname }}",
        "GROUP": "{{ of_all }}",
        "READ": "{{ hostvars.localhost.read.stdout }}",
    }
    variables = {"cluster_name": "train", "job_env": wanted, "job_command": 'echo "$HOST, $GROUP, $READ"', **ON_DEMAND}
    read = {"command": "printf '\\173\\173 6 * 7 }}'", "register": "read"}
    plays = [
        {"hosts": "localhost", "gather_facts": False, "tasks": [read]},
        {"import_playbook": "gpufleet.cloud.run", "vars": variables},
    ]
    flags = ("-i", light.write("hosts.ini", "[worker]\n"), *vault)
    output = light.playbook(light.write("site.yml", plays), *flags, job_recovery=True, job_down_after=True)
    assert "[train-head] train-head, from the vault, {{ 6 * 7 }}" in output
    assert "[train-worker-1] train-worker-1, of a worker, {{ 6 * 7 }}" in output
    assert light.billing() == []


@long
def test_check_mode_and_slips_rent_nothing_and_write_no_record(light):
    job = Job(light, **ON_DEMAND)
    assert "would create 2 x" in job.run("--check")
    for slip, hint in [
        ({"job_recovery": "", "job_detach": "yes", "job_down_after": True}, "cannot go with job_detach"),
        ({"job_id": "", "job_detach": "yes", "job_down_after": True}, "cannot go with job_detach"),
        ({"job_recovery": "sometimes"}, "must be true, false"),
        ({"job_recovery": "", "job_max_attempts": 3}, "has no effect without recovery"),
        ({"job_max_attempt": 3}, "did you mean job_max_attempts"),
        ({"job_records": "s3://team"}, "no credential is named"),
    ]:
        assert hint in job.run(ok=False, **slip)
    assert (writes(light.fluidstack), job.folder.exists()) == ([], False)


@long
def test_up_waits_for_capacity_and_holds_nothing_meanwhile(light):
    stock = sell_out(light.fluidstack)
    up = Running(light, "up", cluster_name="train", cluster_engine="none", cluster_wait_for_capacity="6h", **ON_DEMAND)
    up.until("no capacity in round 1")
    assert light.billing() == []
    light.fluidstack.stock = stock
    assert "train is up on fluidstack" in up.end()
