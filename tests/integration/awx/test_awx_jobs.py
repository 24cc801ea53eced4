"""Every template, sync and workflow that the playbook has stored, run in the sandbox as AWX would run it."""

import json
import time
from datetime import datetime

import pytest
import tools
from awx_site import CLOUDS, open_jobs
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


def test_a_clusters_life_through_the_templates(two_clouds):
    with open_jobs(two_clouds, "light", TWO_CLOUDS) as (shell, jobs):
        up = jobs.launch("gpufleet up", **TRAIN, cluster_count="2", cluster_ttl="2h").result
        assert (len(up["created"]), up["cluster"]["state"], hours_left(up["cluster"])) == (2, "up", 2)
        agents_key = " ".join((shell.home / ".ssh/id_ed25519.pub").read_text().split()[:2])
        assert list(shell.fluidstack.keys.values()) == [agents_key]

        command = 'echo "rank $NODE_RANK says {{ 7*7 }}"'
        run = jobs.launch("gpufleet run", cluster_name="train", job_command=command)
        assert run.result["job"]["state"] == "succeeded"
        assert all(f"rank {rank} says {{{{ 7*7 }}}}" in run.output for rank in (0, 1))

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
        assert "hyperbolic: no credentials were found" in reap.output


@pytest.mark.long
def test_the_workflow_rents_after_approval_and_syncs_on_the_oldest_ansible_core(two_clouds):
    programs = tools.ansible_core("oldest") or pytest.skip("no Python here runs ansible-core 2.16")
    with open_jobs(two_clouds, "light", TWO_CLOUDS, programs) as (shell, jobs):

        def approve(so_far):
            assert (so_far["price"].result["offers"][0]["accelerator"], shell.billing()) == ("L40", [])
            return True

        is_successful, steps = jobs.workflow("gpufleet launch", approve, **TRAIN)
        assert is_successful, [step.output for step in steps.values()]
        assert steps.keys() == {"price", "approve", "up", "sync fluidstack", "sync hyperbolic"}
        assert hosts(jobs) == ["train-head.fluidstack"]

        # A template of the user's own, which reaches the nodes through the synced inventory.
        store = jobs.store
        play = [{"hosts": "head", "gather_facts": False, "tasks": [{"raw": "echo reached-$((6 * 7))"}]}]
        own = {"name": "mine", "inventory": store.one("inventories", "gpufleet nodes")["id"], "forks": 1}
        own = store.save("job_templates", {**store.one("job_templates", "gpufleet rollback"), **own, "id": None})
        own["playbook"] = shell.write("mine.yml", play)
        store.link(own, "credentials", store.one("credentials", "gpufleet ssh")["id"])
        assert "reached-42" in jobs.launch("mine").events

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
