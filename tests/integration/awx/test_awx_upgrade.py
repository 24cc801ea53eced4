"""A site that the last release has set up, with its faults, and the same site after today's playbook."""

import copy

import pytest
import release
import yaml
from awx_site import CLOUDS, apply, open_jobs
from gpufleet_sandbox.clouds.server import Fault
from mock_awx.store import Store
from profiles import PROFILES

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("awx")]
EMPTY, PARTIAL = "hyperbolic", "cudo"


@pytest.fixture(scope="module")
def _released():
    store = Store(release.checkout())
    apply(store, root=release.checkout(), awx_clouds=CLOUDS, awx_extra_vars={"cluster_engine": "none"})
    return store


@pytest.fixture
def released(_released):
    return copy.deepcopy(_released)


def ids(store, *kinds):
    return {one["name"]: one["id"] for one in store.all(*kinds)}


def test_secrets_schedules_and_history_stay_and_the_reaper_starts(released, repository):
    with open_jobs(released, "records", ["gcp", "oci", "cudo", "fluidstack", "hyperbolic"]) as (shell, jobs):
        store = jobs.store
        entered = {cloud: dict(store.one("credentials", f"gpufleet {cloud}")["inputs"]) for cloud in CLOUDS}
        store.one("credentials", f"gpufleet {EMPTY}")["inputs"] = {}
        del store.one("credentials", f"gpufleet {PARTIAL}")["inputs"]["project"]
        reaper = store.one("schedules", "gpufleet reaper")
        store.save("schedules", {**reaper, "name": "mine", "id": None})
        shell.rent({"name": "old", "accelerators": "L40", "clouds": ["fluidstack"], "ttl": "1h"})
        (old,) = shell.billing()
        old.name = f"{old.name[:-7]}00001-0"
        assert ("missing required input" in jobs.fire("gpufleet reaper").output, shell.billing()) == (True, [old])

        # A job's history hangs on its template's id.
        kinds = ("job_templates", "workflow_job_templates", "schedules", "inventories", "inventory_sources")
        kept = ids(store, *kinds)
        store.remote = repository
        assert apply(store, "--check", awx_clouds=CLOUDS)[1] == []
        output, _ = apply(store, awx_clouds=CLOUDS)
        assert "OCI needs its SDK" in output
        assert kept.items() <= ids(store, *kinds).items()
        for cloud in ("gcp", "oci", "fluidstack"):
            assert store.one("credentials", f"gpufleet {cloud}")["inputs"] == entered[cloud]
        assert store.one("credentials", f"gpufleet {PARTIAL} (incomplete)")["inputs"] == {
            "api_key": entered[PARTIAL]["api_key"]
        }
        types = [store.type_of(store.one("credentials", f"gpufleet {cloud}"))["name"] for cloud in (EMPTY, PARTIAL)]
        assert types == ["gpufleet Hyperbolic", "gpufleet Cudo v2"]

        jobs.fire("gpufleet reaper")
        assert shell.billing() == []
        for cloud in (EMPTY, PARTIAL):
            store.one("credentials", f"gpufleet {cloud}")["inputs"] = entered[cloud]
        assert all(account["ready"] for account in jobs.launch("gpufleet check").result["accounts"])
        assert apply(store, awx_clouds=CLOUDS)[1] == []


def test_the_workflow_loses_the_syncs_that_deleted_a_healthy_cluster(released, repository):
    apply(
        released, root=release.checkout(), awx_clouds="fluidstack,hyperbolic", awx_extra_vars={"cluster_engine": "none"}
    )
    with open_jobs(released, "light", ["fluidstack", "hyperbolic"]) as (shell, jobs):
        shell.fluidstack.faults.append(Fault(PROFILES["fluidstack"].list, status=403, times=999))
        answers = {"cluster_name": "train", "cluster_accelerators": "H200:8", "cluster_clouds": ["hyperbolic"]}
        is_successful, steps = jobs.workflow("gpufleet launch", lambda _: True, **answers)
        assert (is_successful, steps["up"].ok, shell.billing()) == (False, True, [])

        jobs.store.remote = repository
        apply(jobs.store, awx_clouds="fluidstack,hyperbolic", awx_extra_vars={"cluster_engine": "none"})
        is_successful, steps = jobs.workflow("gpufleet launch", lambda _: True, **answers)
        assert (is_successful, steps.keys(), len(shell.billing())) == (True, {"price", "approve", "up"}, 1)


def test_a_copy_of_the_released_data_file_still_applies(released, repository):
    released.remote, path = repository, release.checkout() / "extensions/awx/objects.yml"
    before = ids(released, "credentials", "job_templates")
    apply(released, awx_clouds="gcp,cudo", awx_objects=str(path))
    nodes = {node["identifier"] for node in released.all("workflow_job_template_nodes")}
    (workflow,) = yaml.safe_load(path.read_text())["workflows"]
    assert nodes == {
        node["identifier"].replace("<cloud>", cloud) for node in workflow["nodes"] for cloud in ("gcp", "cudo")
    }
    assert ids(released, "credentials", "job_templates") == before
