"""Every template, sync and workflow that the playbook has stored, run in the sandbox as AWX would run it."""

import copy
import json
import re
import time
from datetime import datetime

import pytest
import tools
from awx_site import CLOUDS, apply, open_jobs
from gpufleet_sandbox.clouds.server import Fault
from profiles import PROFILES

pytestmark = pytest.mark.xdist_group("awx")
TWO_CLOUDS = ("fluidstack", "hyperbolic")
TRAIN = {"cluster_name": "train", "cluster_accelerators": "L40"}


def hosts(jobs):
    return sorted(jobs.inventory("gpufleet nodes")["_meta"]["hostvars"])


def ids(shell):
    return {record.id for record in shell.billing()}


def hours_left(cluster):
    return round(
        (datetime.fromisoformat(cluster["expires_at"].replace("Z", "+00:00")).timestamp() - time.time()) / 3600
    )


def outage(shell, cloud):
    shell.clouds[cloud].faults.append(Fault(PROFILES[cloud].list, status=403, times=999))


def yes(_):
    return True


@pytest.mark.long
def test_each_clouds_credential_logs_in_for_jobs_and_for_syncs(five_clouds):
    with open_jobs(five_clouds, "records", [cloud.replace("fluidstack", "atlas") for cloud in CLOUDS]) as (shell, jobs):
        accounts = jobs.launch("gpufleet check").result["accounts"]
        assert {account["cloud"]: account["ready"] for account in accounts} == dict.fromkeys(CLOUDS, True)
        shell.rent(*({"name": "twin", "clouds": [one.cloud], **one.spec} for one in map(PROFILES.get, shell.clouds)))
        for cloud in CLOUDS:
            assert (job := jobs.sync(f"gpufleet nodes on {cloud}")).ok, job.output
        assert hosts(jobs) == sorted(f"twin-head.{cloud}" for cloud in CLOUDS)


@pytest.mark.long
def test_the_opt_in_clouds_get_a_credential_and_a_source(two_clouds):
    apply(two_clouds, awx_clouds="aws,lambda", awx_extra_vars={"cluster_aws_regions": ["us-east-1"]})
    with open_jobs(two_clouds, "records", ["aws", "lambda"]) as (shell, jobs):
        accounts = jobs.launch("gpufleet check").result["accounts"]
        assert {account["cloud"]: account["ready"] for account in accounts} == {"aws": True, "lambda": True}
        shell.rent(*({"name": "twin", "clouds": [one.cloud], **one.spec} for one in map(PROFILES.get, shell.clouds)))
        shell.clouds["aws"].denied = lambda _, region: region != "us-east-1"
        assert all(jobs.sync(f"gpufleet nodes on {cloud}").ok for cloud in shell.clouds)
        assert hosts(jobs) == ["twin-head.aws", "twin-head.lambda"]
        assert (jobs.launch("gpufleet down", cluster_name="twin").ok, shell.billing()) == (True, [])


def test_a_clusters_life_through_the_templates(two_clouds):
    with open_jobs(two_clouds, "light", TWO_CLOUDS) as (shell, jobs):
        up = jobs.launch("gpufleet up", **TRAIN, cluster_count="2", cluster_ttl="2h").result
        assert (len(up["created"]), up["cluster"]["state"], hours_left(up["cluster"])) == (2, "up", 2)
        agents_key = " ".join((shell.home / ".ssh/id_ed25519.pub").read_text().split()[:2])
        assert list(shell.fluidstack.keys.values()) == [agents_key]

        command = 'echo "rank $NODE_RANK says {{ 7*7 }}"; '
        command += '[ $NODE_RANK = 1 ] || { seq -f line-%g-end 400; printf "%03000d" 7; }'
        run = jobs.launch("gpufleet run", cluster_name="train", job_command=command)
        assert run.result["job"]["state"] == "succeeded"
        assert all(f"rank {rank} says {{{{ 7*7 }}}}" in run.output for rank in (0, 1))
        assert (len(set(re.findall(r"line-\d+-end", run.page))), "0007" in run.page) == (400, True)

        health = jobs.launch("gpufleet health", cluster_name="train").result
        assert (health["healthy"], "train-worker-1" in json.dumps(health)) == (True, True)

        assert jobs.launch("gpufleet stop", cluster_name="train").result["cluster"]["state"] == "stopped"
        (listed,) = jobs.launch("gpufleet status").result["clusters"]
        assert (listed["name"], listed["state"], len(shell.billing())) == ("train", "stopped", 2)
        assert jobs.launch("gpufleet down", cluster_name="train").result["removed"] == up["created"]
        assert shell.billing() == []


def test_extend_and_a_reaper_that_goes_on_past_an_empty_credential(two_clouds):
    with open_jobs(two_clouds, "records", TWO_CLOUDS) as (shell, jobs):
        shell.rent({"name": "old", "accelerators": "L40", "ttl": "1h"}, {"name": "new", "accelerators": "H200:8"})
        old, new = shell.billing()
        assert hours_left(jobs.launch("gpufleet extend", cluster_name="new", cluster_ttl="9h").result["cluster"]) == 9
        old.name = f"{old.name[:-7]}00001-0"  # The first minute of 2026.
        jobs.store.one("credentials", "gpufleet hyperbolic")["inputs"] = {}
        reap = jobs.fire("gpufleet reaper")
        assert (reap.ok, shell.billing()) == (False, [new])
        assert "hyperbolic: no credentials were found. Fill in the credential 'gpufleet hyperbolic'." in reap.output


@pytest.mark.long
def test_the_workflow_rents_after_approval_on_the_oldest_ansible_core(two_clouds):
    programs = tools.ansible_core("oldest") or pytest.skip("no Python here runs ansible-core 2.16")
    with open_jobs(two_clouds, "light", TWO_CLOUDS, programs) as (shell, jobs):

        def approve(so_far):
            assert (so_far["price"].result["offers"][0]["accelerator"], shell.billing()) == ("L40", [])
            return True

        is_successful, steps = jobs.workflow("gpufleet launch", approve, **TRAIN)
        assert is_successful, [step.output for step in steps.values()]
        assert steps.keys() == {"price", "approve", "up"}

        # A template of the user's own, which reaches the nodes through the synced inventory.
        store = jobs.store
        play = [{"hosts": "head", "gather_facts": False, "tasks": [{"raw": "echo reached-$((6 * 7))"}]}]
        own = {"name": "mine", "inventory": store.one("inventories", "gpufleet nodes")["id"], "forks": 1}
        own = store.save("job_templates", {**store.one("job_templates", "gpufleet rollback"), **own, "id": None})
        own["playbook"] = shell.write("mine.yml", play)
        store.link(own, "credentials", store.one("credentials", "gpufleet ssh")["id"])
        assert "reached-42" in jobs.launch("mine").events
        assert hosts(jobs) == ["train-head.fluidstack"]

        run = jobs.launch("gpufleet run", cluster_name="train", job_command="echo '<{{ 7*7 }}>'")
        assert (run.ok, "<{{ 7*7 }}>" in run.output) == (True, True), run.output


def test_a_failed_workflow_removes_what_it_added_and_nothing_else(two_clouds):
    with open_jobs(two_clouds, "light", TWO_CLOUDS) as (shell, jobs):
        shell.rent({"name": "train", "accelerators": "L40"})
        before = ids(shell)

        is_successful, steps = jobs.workflow("gpufleet launch", lambda _: False, **TRAIN, cluster_count="2")
        assert (is_successful, steps.keys(), ids(shell)) == (False, {"price", "approve"}, before)

        # Refused before it has a launch id.
        is_successful, steps = jobs.workflow("gpufleet launch", yes, **TRAIN, cluster_ttl="soon")
        assert (is_successful, steps["up"].artifacts, ids(shell)) == (False, {}, before)
        assert steps["rollback"].result == {"cluster": None, "launch_id": None, "removed": []}

        # Light nodes have no sudo, so Ray fails once the new worker bills.
        is_successful, steps = jobs.workflow("gpufleet launch", yes, **TRAIN, cluster_count="2", cluster_engine="ray")
        (worker,) = steps["up"].artifacts["gpufleet_result"]["created"]
        assert (is_successful, steps["rollback"].result["removed"], ids(shell)) == (False, [worker], before)
        assert "removed 1 node" in steps["failed"].output


def test_an_outage_fails_the_sync_so_that_awx_keeps_its_hosts(two_clouds):
    with open_jobs(two_clouds, "records", TWO_CLOUDS) as (shell, jobs):
        shell.rent({"name": "a", "accelerators": "L40"}, {"name": "b", "accelerators": "H200:8"})
        assert all(jobs.sync(f"gpufleet nodes on {cloud}").ok for cloud in TWO_CLOUDS)
        outage(shell, "fluidstack")
        shell.hyperbolic.set_status(shell.hyperbolic.billing()[0], shell.hyperbolic.gone)
        # Without the project's own strictness, so that AWX's setting is what fails it.
        jobs.environment["ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"] = "false"
        failed, other = (jobs.sync(f"gpufleet nodes on {cloud}") for cloud in TWO_CLOUDS)
        assert (failed.ok, other.ok, hosts(jobs)) == (False, True, ["a-head.fluidstack"])
        assert "fluidstack: could not list" in " ".join(failed.output.split())


def test_every_credential_empty_but_one_still_reaps(five_clouds):
    with open_jobs(five_clouds, "records", ["hyperbolic"]) as (shell, jobs):
        shell.rent({"name": "old", "accelerators": "H200:8", "ttl": "1h"})
        (old,) = shell.billing()
        old.name = f"{old.name[:-5]}00001"
        reap = jobs.fire("gpufleet reaper")
        assert (reap.ok, shell.billing()) == (False, [])
        assert all(f"credential 'gpufleet {cloud}'" in reap.page for cloud in CLOUDS[:4]), reap.page


@pytest.mark.long
def test_neither_another_cloud_nor_the_git_host_rolls_a_launch_back(two_clouds):
    with open_jobs(two_clouds, "light", TWO_CLOUDS) as (shell, jobs):
        outage(shell, "fluidstack")
        jobs.store.is_git_down = True
        answers = {"cluster_name": "train", "cluster_accelerators": "H200:8", "cluster_clouds": ["hyperbolic"]}
        is_successful, steps = jobs.workflow("gpufleet launch", yes, **answers)
        assert (is_successful, len(shell.billing()), jobs.sync("gpufleet nodes on hyperbolic").ok) == (True, 1, False)
        assert re.search(r"Log in: +ssh -p \d+ \w+@127", steps["up"].page)
        assert "launch the template 'gpufleet down' for train" in steps["up"].page
        assert steps["up"].result["cluster"]["stores_owner"] is False


@pytest.mark.long
def test_a_shared_gpu_group_outlives_one_clouds_last_node_and_a_dropped_cloud_leaves_no_host(two_clouds):
    with open_jobs(two_clouds, "records", TWO_CLOUDS) as (shell, jobs):
        shell.rent(
            *(
                {"name": name, "clouds": [cloud], "accelerators": "H100:8"}
                for name, cloud in zip("ab", TWO_CLOUDS, strict=True)
            )
        )
        assert all(jobs.sync(f"gpufleet nodes on {cloud}").ok for cloud in TWO_CLOUDS)
        shell.playbook("down", cluster_name="a")
        assert jobs.sync("gpufleet nodes on fluidstack").ok
        assert jobs.inventory("gpufleet nodes")["gpu_h100"]["hosts"] == ["b-head.hyperbolic"]

        apply(jobs.store, awx_clouds="fluidstack")
        groups = jobs.inventory("gpufleet nodes").keys()
        assert (hosts(jobs), groups & {"head", "gpu_h100", "cluster_b", "cloud_hyperbolic"}) == (
            [],
            {"head", "gpu_h100"},
        )


@pytest.mark.long
def test_removal_waits_for_the_last_cluster(two_clouds):
    with open_jobs(two_clouds, "records", TWO_CLOUDS) as (shell, jobs):
        store, remove = jobs.store, {"server": {"jobs": jobs}, "awx_state": "absent", "awx_project_url": ""}
        hyperbolic = store.one("credentials", "gpufleet hyperbolic")
        theirs = store.put("credentials", {**hyperbolic, "name": "Theirs", "id": None})
        shell.rent({"name": "train", "accelerators": "L40"})

        def is_untouched(writes):
            return all(write.endswith("/launch/") for write in writes)

        output, writes = apply(store, ok=False, **remove)
        assert ("would lose their reaper: train on fluidstack" in output, is_untouched(writes)) == (True, True), output
        output, writes = apply(store, "--check", **remove)
        assert ("would remove job template 'gpufleet reap'" in output, writes) == (True, [])
        forced = copy.deepcopy(store)
        apply(forced, awx_state="absent", awx_force=True)
        assert (forced.all("schedules"), len(shell.billing())) == ([], 1)

        shell.playbook("down", cluster_name="train")
        outage(shell, "hyperbolic")
        output, writes = apply(store, ok=False, **remove)
        assert ("may be left without their reaper" in output, is_untouched(writes)) == (True, True)
        shell.hyperbolic.faults.clear()
        apply(store, **remove)
        left = [one["name"] for one in store.objects.values() if "gpufleet" in one.get("name", "")]
        assert (left, store.all("credentials"), len(store.all("jobs"))) == (["gpufleet Hyperbolic"], [theirs], 3)
        assert apply(store, **remove)[1] == []
