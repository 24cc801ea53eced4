"""TPU VMs: single hosts, slices and queued resources."""

import pytest
from emulated import ids
from emulated_gcp import CREATE, IOWA_A, NETHERLANDS, checked_gcp, google_error, in_zone, outcomes

SINGLE = {"accelerators": "tpu-v5litepod-8"}


@pytest.fixture
def gcp():
    for emulated in checked_gcp():
        emulated.spec = {"accelerators": "tpu-v5litepod-16"}
        yield emulated


@pytest.mark.parametrize(
    ("name", "hosts"), [("v5litepod-16", 4), ("v4-32", 4), ("v5p-16", 2), ("v6e-16", 4), ("v2-8", 1)]
)
def test_each_host_of_a_slice_is_a_node(gcp, name, hosts):
    launch = gcp.up(accelerators=f"tpu-{name}", ttl="1h")
    nodes, (record,) = launch["cluster"]["nodes"], gcp.billing()
    assert [(node["rank"], node["ssh_host"]) for node in nodes] == list(
        enumerate(one.ssh_host for one in record.machines)
    )
    assert (len(set(ids(launch))), launch["cluster"]["expiry_enforced_by"]) == (hosts, "reaper")
    assert not gcp.up(accelerators=f"tpu-{name}", ttl="1h")["changed"]
    assert (len(gcp.down()["removed"]), gcp.nodes(), gcp.extras()) == (hosts, 0, [])


def test_what_a_slice_cannot_do_is_refused_by_name(gcp):
    gcp.emulator.storage.add_disk("data", NETHERLANDS)
    data = {"name": "data", "path": "/data"}
    gcp.refuses("4 node(s), not 2", count=2)
    gcp.refuses("disk_size", disk_size=200)
    gcp.refuses("gcp_queued_resource", gcp_flex_start=True)
    gcp.refuses("gcp_flex_start", accelerators="L4", gcp_queued_resource=True)
    gcp.refuses("serves one node", volumes=[data])
    gcp.refuses("disks that exist", volumes=[data | {"name": "new", "size": 10}])
    launch = gcp.up(volumes=[data | {"mode": "read_only"}], image="v2-alpha-tpuv5-lite-new")
    assert launch["cluster"]["nodes"][3]["volumes"][0]["devices"] == ["/dev/disk/by-id/google-persistent-disk-1"]
    assert gcp.sent(CREATE)[0].body["runtimeVersion"] == "v2-alpha-tpuv5-lite-new"
    gcp.refuses("a TPU slice cannot be stopped", state="stopped")
    gcp.refuses("cannot be resized", count=8)
    gcp.refuses("rented as one", state="absent", workers_only=True)


def test_single_hosts_grow_stop_resume_and_expire_like_vms(gcp):
    first = gcp.up(count=2, ttl="1h", **SINGLE)
    grown = gcp.succeed(count=3)
    assert (ids(grown)[:2], [node["role"] for node in grown["cluster"]["nodes"]]) == (
        ids(first),
        ["head", "worker", "worker"],
    )
    assert gcp.succeed(state="stopped")["cluster"]["state"] == "stopped"
    assert gcp.succeed()["resumed"] == ids(grown)
    gcp.succeed(state="extended", ttl="3h")
    gcp.clock.sleep(2 * 3600)
    assert not gcp.reap()["changed"]
    gcp.clock.sleep(2 * 3600)
    assert (len(gcp.reap()["expired"]), gcp.nodes()) == (1, 0)


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_preempted_slice_is_shown_by_a_read_replaced_by_present_and_removed_by_absent(gcp, is_queued):
    first = gcp.up(spot=True, gcp_queued_resource=is_queued)
    gcp.emulator.set_status(gcp.billing()[0], "PREEMPTED")
    gcp.emulator.requests.clear()
    assert [node["cloud_state"] for node in gcp.clusters()[0]["nodes"]] == ["PREEMPTED"] * 4
    assert (gcp.reap()["changed"], gcp.writes()) == (False, [])
    second = gcp.succeed()
    assert (second["removed"], second["created"], gcp.nodes()) == (ids(first), ids(second), 4)
    assert (second["cluster"]["nodes"][0]["spot"], len(gcp.emulator.of_kind("queuedResources"))) == (True, is_queued)
    gcp.emulator.set_status(gcp.billing()[0], "PREEMPTED")
    assert (gcp.down()["removed"], gcp.nodes(), gcp.extras()) == (ids(second), 0, [])


def test_only_the_preempted_one_of_several_hosts_is_replaced(gcp):
    first = gcp.up(count=2, spot=True, **SINGLE)
    gcp.emulator.set_status(gcp.billing()[1], "PREEMPTED")
    assert gcp.succeed()["removed"] == ids(first)[1:]


@pytest.mark.parametrize("trouble", ["capacity", "quota", "auth"])
def test_a_zone_that_cannot_serve_is_passed_over(gcp, trouble):
    arrange = {
        "capacity": lambda: gcp.emulator.stock.update({f"{IOWA_A}/tpu-v5litepod-16": 0}),
        "quota": lambda: gcp.emulator.capacity.quotas.update({"us-central1/tpu-v5litepod-16": 0}),
        "auth": lambda: gcp.emulator.tpus.closed_zones.add(IOWA_A),
    }
    gcp.once_before("gcp", CREATE, arrange[trouble])
    assert outcomes(gcp.up()) == [(IOWA_A, trouble), (NETHERLANDS, "launched")]


def test_a_zone_that_is_closed_to_the_project_offers_nothing(gcp):
    gcp.emulator.tpus.closed_zones.add(IOWA_A)
    assert [offer["zone"] for offer in gcp.offers(**gcp.spec)["offers"]] == [NETHERLANDS]


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_lost_reply_makes_one_slice(gcp, is_queued):
    gcp.inject_fault(CREATE, kind="drop", after_write=True)
    assert len(gcp.up(gcp_queued_resource=is_queued)["created"]) == gcp.nodes() == 4


def test_a_queued_resource_is_awaited_and_deleted_when_the_wait_is_in_vain(gcp):
    gcp.emulator.queue_seconds = 300
    spec = {"gcp_queued_resource": True, "infra": in_zone(IOWA_A)}
    gcp.up_fails("timeout", wait_timeout=100, **spec)
    gcp.clock.sleep(600)
    assert (gcp.nodes(), gcp.extras()) == (0, [])
    gcp.once_before("gcp", "^GET .*/queuedResources/", lambda: gcp.clock.sleep(2000))
    assert "not served in the time" in gcp.up_fails("capacity", **spec)["msg"]
    assert gcp.up(**spec)["cluster"]["state"] == "up"


def test_a_slice_that_never_gets_ready_is_a_timeout_and_is_removed(gcp):
    gcp.emulator.boot_outcomes = ["hang"]
    gcp.up_fails("timeout", wait_timeout=300, infra=in_zone(IOWA_A))
    assert (gcp.nodes(), len(gcp.sent("/-/nodes$")) < 60) == (0, True)


def test_a_refused_list_is_no_empty_one_unless_the_api_is_off(gcp):
    gcp.up()
    gcp.inject_fault("/-/nodes$", **google_error(403, "forbidden"))
    assert "gcp_use_tpu_api" in gcp.down_fails("auth")["msg"]
    gcp.emulator.unreachable_zones = {IOWA_A}
    gcp.inject_fault("/aggregated/instances$", status=200, body={"kind": "compute#instanceAggregatedList"})
    assert "list TPUs" in gcp.down_fails("unavailable")["msg"]
    gcp.emulator.unreachable_zones = set()
    gcp.down()
    gcp.emulator.disabled_services = {"tpu"}
    gcp.refuses("the TPU API is off")
    gcp.emulator.requests.clear()
    gcp.up(accelerators="L4")
    assert len(gcp.sent(" /v2/")) == 1
