import pytest
from emulated import CREATE, DELETE, ids, public_key, sent, writes
from FluidStack.client import FluidStack as VendorClient


@pytest.fixture
def up(emulated):
    def up(outcome="succeed", *args, **params):
        return getattr(emulated, outcome)(*args, **{"clouds": ["fluidstack"], "accelerators": "A100:1", **params})

    return up


def test_the_vendors_client_lists_and_deletes(emulated, up):
    nodes = up(count=2)["cluster"]["nodes"]
    client = VendorClient(base_url=emulated.fluidstack.url, api_key=emulated.fluidstack.api_key)
    listed = {instance.id: instance for instance in client.instances.list()}
    assert [(listed[node["cloud_id"]].status, int(listed[node["cloud_id"]].ssh_port)) for node in nodes] == [
        ("running", node["ssh_port"]) for node in nodes
    ]
    client.instances.delete(nodes[1]["cloud_id"])
    emulated.clock.sleep(5)
    assert [node["rank"] for node in emulated.clusters()[0]["nodes"]] == [0]


def test_resizing_keeps_the_survivors(emulated, up):
    two = ids(up(count=2, ttl="8h", image="ubuntu_20_04_lts_nvidia", infra=["fluidstack/norway"]))
    emulated.clock.sleep(3600)
    four = up(count=4, accelerators=None, ttl="8h")
    assert (ids(four)[:2], four["created"]) == (two, ids(four)[2:])
    alike = {(one.pool, one.order["operating_system_label"], one.name[-7:-2]) for one in emulated.billing()}
    assert len(alike) == 1
    assert "train-worker-3" in up("fail", "invalid", count=3)["msg"]
    three = up(count=3, allow_shrink=True)
    assert (ids(three), three["removed"], len(emulated.billing())) == (ids(four)[:3], ids(four)[3:], 3)


def test_failed_growth_removes_only_the_new_nodes_and_never_moves(emulated, up):
    old = ids(up(count=2, infra=["fluidstack/NORWAY"]))
    emulated.fluidstack.stock["NORWAY/A100_PCIE_80GB"] = 3
    result = up("fail", "capacity", count=5)
    assert [node["id"] for node in result["still_billing"]] == old
    assert len(emulated.billing()) == 2
    assert {request.body["region"] for request in sent(emulated.fluidstack, CREATE)} == {"NORWAY"}


def test_growth_obeys_the_ceiling(emulated, up):
    up(count=2, max_hourly_cost=4)
    assert "$5.40/h" in up("fail", "invalid", count=3, max_hourly_cost=4)["msg"]
    assert len(emulated.billing()) == 2


def test_workers_only(emulated, up):
    head, *workers = ids(up(count=3))
    stopped = emulated.succeed(state="stopped", workers_only=True)
    assert [node["state"] for node in stopped["cluster"]["nodes"]] == ["running", "stopped", "stopped"]
    assert stopped["cluster"]["hourly_cost"] == pytest.approx(1.80 + 2 * 0.10)
    assert "goes on billing" in stopped["warnings"]
    removed = emulated.succeed(state="absent", workers_only=True)
    assert (removed["removed"], ids(removed), len(emulated.billing())) == (workers, [head], 1)


def test_check_mode_for_stop_resume_and_resize(emulated, up):
    up(count=2)
    assert emulated.succeed(state="stopped", check=True)["cluster"]["state"] == "stopped"
    emulated.succeed(state="stopped")
    emulated.fluidstack.requests.clear()
    plan = up(count=3, check=True)
    assert [action.split()[0] for action in plan["actions"]] == ["start", "create"]
    assert (len(plan["cluster"]["nodes"]), writes(emulated.fluidstack)) == (3, [])


def test_a_lost_head_is_made_anew_and_no_worker_is_promoted(emulated, up):
    _, worker = ids(up(count=2))
    emulated.fluidstack.set_status(emulated.billing()[0], "terminated")
    result = up()
    assert (ids(result)[1], result["created"]) == (worker, ids(result)[:1])
    assert "lost its head" in result["warnings"]


def test_replacing_the_highest_rank_keeps_the_count(up):
    old = ids(up(count=3))
    new = ids(up(replace=[old[2]]))
    assert (new[:2], len(new)) == (old[:2], 3)
    assert new[2] != old[2]


def test_stop_waits_for_a_booting_node_and_resume_for_a_stopping_one(emulated, up):
    up()
    (record,) = emulated.billing()
    emulated.fluidstack.transition(record, "provisioning", "running", 100)
    assert emulated.succeed(state="stopped")["cluster"]["state"] == "stopped"
    emulated.fluidstack.transition(record, "stopping", "stopped", 100)
    assert up()["cluster"]["state"] == "up"


@pytest.mark.parametrize("verb", ["stop", "start"])
def test_a_resent_power_call_that_is_refused_is_no_failure(emulated, up, verb):
    up()
    emulated.fault("fluidstack", f"/{verb}$", kind="drop", after_write=True)
    emulated.succeed(state="stopped")
    assert up()["cluster"]["state"] == "up"
    assert len(sent(emulated.fluidstack, f"/{verb}$")) == 2


def test_one_refused_delete_does_not_spare_the_others(emulated, up):
    up(count=3)
    stuck = emulated.billing()[0]
    emulated.fault("fluidstack", f"DELETE /instances/{stuck.id}", status=403, times=99)
    result = emulated.fail("auth", state="absent")
    assert ([node["cloud_id"] for node in result["still_billing"]], len(result["removed"])) == ([stuck.id], 2)
    assert emulated.billing() == [stuck]


def test_a_404_on_delete_proves_nothing_without_a_listing(emulated, up):
    up()
    emulated.fault("fluidstack", DELETE, status=404, times=99)
    assert len(emulated.fail("timeout", state="absent", wait_timeout=30)["still_billing"]) == 1


def test_an_old_failed_node_without_an_address_may_hold_data(emulated, up):
    up()
    emulated.clock.sleep(86400)
    (record,) = emulated.billing()
    record.started_at, record.status = None, "failed"
    assert "replace" in up("fail", "unavailable")["msg"]


def test_a_node_that_fails_to_resume_is_not_taken_for_one_that_never_ran(emulated, up):
    up()
    emulated.succeed(state="stopped")
    (record,) = emulated.billing()
    record.started_at, emulated.fluidstack.boot_seconds = None, 60
    emulated.once_before(
        "fluidstack", "GET /instances$", lambda: emulated.fluidstack.set_status(record, "failed"), skip=6
    )
    assert "may hold data" in up("fail", "unavailable")["msg"]
    assert (len(sent(emulated.fluidstack, "/start$")), sent(emulated.fluidstack, DELETE)) == (1, [])


def test_a_key_whose_text_is_withheld_is_still_recognised(emulated, up):
    emulated.fluidstack.keys["theirs"] = None
    up(name="a")
    emulated.fluidstack.keys = dict.fromkeys(emulated.fluidstack.keys)
    up(name="b")
    assert writes(emulated.fluidstack).count("POST /ssh_keys") == 1


def test_it_warns_that_there_is_no_firewall_and_boots_a_supported_image(emulated, up):
    assert "no firewall" in up(ports=[8080])["warnings"]
    assert emulated.billing()[0].order["operating_system_label"] == "ubuntu_22_04_lts_nvidia"


@pytest.mark.parametrize(
    ("requirement", "reason"),
    [
        ({"cpus": "8+"}, "before renting"),
        ({"image": "arch"}, "ubuntu_22_04_lts_nvidia"),
        ({"network_tier": "best"}, "network_tier"),
        ({"ssh_public_keys": [public_key(1), public_key(2)]}, "ssh_public_keys"),
        ({"expect_account": {"fluidstack": "me"}}, "cannot tell"),
    ],
)
def test_what_it_cannot_honour(emulated, up, requirement, reason):
    assert reason in up("fail", "unsupported", **requirement)["msg"]
    assert writes(emulated.fluidstack) == []


def test_the_empty_204_of_the_vendors_guide_is_an_accepted_delete(emulated, up):
    up()
    emulated.fault("fluidstack", DELETE, status=204, body=b"", after_write=True)
    emulated.succeed(state="absent")
    assert (len(sent(emulated.fluidstack, DELETE)), emulated.billing()) == (1, [])


def test_skypilots_clusters_are_shown_on_request_and_never_touched(emulated, up):
    up(name="ours")
    (model,) = emulated.billing()
    names = ("sky-1a2b-worker", "sky-1a2b-worker", "sky-1a2b-head", "sky-1a2b-worker", "notebook", "Big-head")
    young, old, head, gone, *_ = (emulated.copy_record("fluidstack", model, name) for name in names)
    old.created_at, young.created_at, head.created_at = (1_790_000_000 + seconds for seconds in (0, 60, 120))
    emulated.clock.moment, gone.status = max(emulated.clock.now(), head.created_at), "terminated"
    emulated.fluidstack.page_size = 2

    assert [cluster["name"] for cluster in emulated.clusters()] == ["ours"]
    ours, theirs = emulated.clusters(include_skypilot=True)
    assert (ours["managed_by"], theirs["managed_by"], theirs["name"]) == ("gpufleet", "skypilot", "sky-1a2b")
    assert [(node["name"], node["cloud_id"]) for node in theirs["nodes"]] == [
        ("sky-1a2b-head", head.id),
        ("sky-1a2b-worker-1", old.id),
        ("sky-1a2b-worker-2", young.id),
    ]
    assert {(node["ssh_port"], node["accelerator"]) for node in theirs["nodes"]} == {
        (model.machines[0].ssh_port, "A100")
    }

    emulated.fluidstack.requests.clear()
    assert not emulated.succeed(name="sky-1a2b", state="absent")["changed"]
    assert (emulated.reap()["changed"], writes(emulated.fluidstack)) == (False, [])
