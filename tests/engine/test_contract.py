"""What every driver must do, against its emulator. The emulator's ledger is the judge, not the driver's word."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds import registry
from world import CLOUDS, CREATE, DELETE, LIST, SAVE_KEY, ids, public_key, sent, writes

FAULTS = {
    "throttled": {"status": 429, "retry_after": "7"},
    "5xx-before": {"status": 503},
    "5xx-after": {"status": 502, "after_write": True},
    "dropped-before": {"kind": "drop"},
    "dropped-after": {"kind": "drop", "after_write": True},
    "html-before": {"kind": "html"},
    "html-after": {"kind": "html", "after_write": True},
}
each_fault = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)


@pytest.fixture(params=CLOUDS)
def on(request, world):
    name = request.param
    wishes = {"clouds": [name], "accelerators": "H100-SXM:8", "count": 3}
    return SimpleNamespace(
        name=name,
        cloud=world.clouds[name],
        can=world.drivers(clouds=[name])[0].capabilities,
        up=partial(world.succeed, **wishes),
        up_fails=partial(world.fail, **wishes),
        down=partial(world.succeed, clouds=[name], state="absent"),
        down_fails=partial(world.fail, clouds=[name], state="absent"),
        fault=partial(world.fault, name),
        nodes=lambda: sum(record.gpus for record in world.billing()) // 8,
    )


def test_every_cloud_has_an_emulator():
    assert sorted(registry.CLOUDS) == sorted(CLOUDS)


def test_a_launch_gives_running_nodes_in_rank_order(on):
    result = on.up(ttl="8h")
    cluster = result["cluster"]
    assert (result["changed"], cluster["state"], cluster["cloud"], on.nodes()) == (True, "up", on.name, 3)
    assert [(node["name"], node["rank"], node["role"]) for node in cluster["nodes"]] == [
        ("train-head", 0, "head"),
        ("train-worker-1", 1, "worker"),
        ("train-worker-2", 2, "worker"),
    ]
    machines = [machine for record in on.cloud.billing() for machine in record.machines]
    assert {(node["ssh_host"], node["ssh_port"]) for node in cluster["nodes"]} == {
        (machine.ssh_host, machine.ssh_port) for machine in machines
    }
    assert {(node["accelerator"], node["accelerator_count"], node["ssh_user"]) for node in cluster["nodes"]} == {
        ("H100", 8, "ubuntu")
    }
    assert result["created"] == ids(result)
    assert len(set(ids(result))) == 3
    assert cluster["expiry_enforced_by"] == "reaper"
    assert "reap" in result["warnings"]


def test_the_price_is_the_offers(on, world):
    offer = world.offers(clouds=[on.name], accelerators="H100-SXM:8", count=3)["offers"][0]
    assert on.up()["cluster"]["hourly_cost"] == pytest.approx(3 * offer["hourly_cost"])
    assert offer["hourly_cost"] == {"fluidstack": 18.32, "hyperbolic": 19.92}[on.name]


def test_a_second_run_only_lists(on, world):
    first = on.up(ttl="8h")
    on.cloud.requests.clear()
    world.clock.sleep(600)
    second = on.up(ttl="8h", count=None, accelerators=None)
    assert (second["changed"], second["cluster"]) == (False, first["cluster"])
    assert {request.path for request in on.cloud.requests} <= {
        "/instances",
        "/v2/on-demand/rentals/active",
        "/v2/users/me",
    }
    assert writes(on.cloud) == []


def test_check_mode_shows_the_plan_and_writes_nothing(on):
    plan = on.up(check=True)
    assert (plan["changed"], plan["attempts"][0]["outcome"], writes(on.cloud)) == (True, "planned", [])
    assert plan["diff"]["after"].count("new\n") == 3
    assert plan["cluster"]["hourly_cost"] == on.up()["cluster"]["hourly_cost"]
    on.cloud.requests.clear()
    plan = on.down(check=True)
    assert (plan["changed"], len(plan["removed"]), plan["diff"]["after"], writes(on.cloud)) == (True, 3, "", [])


def test_absent_waits_until_the_nodes_are_gone(on):
    created = on.up()["created"]
    on.cloud.change_seconds = 100
    result = on.down()
    assert (result["removed"], result["cluster"]["state"], on.nodes()) == (created, "absent", 0)
    assert any(f"waiting for {on.name} to remove" in line for line in result["progress"])
    again = on.down()
    assert not again["changed"]
    assert on.name in again["warnings"]


def test_neighbours_are_never_touched(on, world):
    on.up(name="train-2")
    model = on.cloud.billing()[0]
    for name in ("train", "train-head", "train-g1short", "", model.name.replace("train-2", "train").upper()):
        world.copy_record(on.name, model, name)
    neighbours = [record.id for record in on.cloud.billing()]
    on.up()
    on.down()
    assert [record.id for record in on.cloud.billing()] == neighbours
    assert [cluster["name"] for cluster in world.clusters()] == ["train-2"]


def test_every_page_is_read(on, world):
    for name in "abcde":
        on.up(name=name)
    on.cloud.page_size = 2
    assert [(cluster["name"], len(cluster["nodes"])) for cluster in world.clusters()] == [(name, 3) for name in "abcde"]
    on.down(name="a")
    on.down(name="e")
    assert on.nodes() == 9


def test_a_row_that_leaves_between_two_pages_hides_no_other(on, world):
    for name in "abcd":
        on.up(name=name, count=1)
    on.cloud.page_size = 2
    leaving = on.cloud.billing()[0 if on.name == "fluidstack" else -1]
    world.once_before(on.name, LIST, lambda: on.cloud.records.pop(leaving.id), skip=1)
    assert {cluster["name"] for cluster in world.clusters()} == set("abcd") - {leaving.name[0]}


@each_fault
def test_a_spoiled_create_gives_exactly_one_cluster(on, fault):
    on.fault(CREATE, **fault)
    assert len(on.up()["created"]) == on.nodes() == 3


@each_fault
@pytest.mark.parametrize("request_pattern", [LIST, DELETE, SAVE_KEY], ids=["list", "delete", "key"])
def test_one_passing_fault_fails_nothing(on, fault, request_pattern):
    on.fault(request_pattern, **fault)
    on.up()
    assert (on.nodes(), len(on.cloud.keys)) == (3, 1)
    on.down()
    assert (on.nodes(), on.cloud.faults[0].times) == (0, 0)


def test_a_lost_create_is_awaited_in_a_late_listing_and_not_resent(on):
    on.cloud.listing_lag = 40
    on.fault(CREATE, kind="drop", after_write=True)
    on.up(count=1)
    assert (len(sent(on.cloud, CREATE)), on.nodes()) == (1, 1)


def test_a_lost_create_that_surfaces_after_its_resend_is_withdrawn(on):
    on.cloud.listing_lag, on.cloud.boot_seconds = 100, 300
    on.fault(CREATE, kind="drop", after_write=True)
    on.cloud.before_request = lambda _: len(on.cloud.records) > 1 and setattr(on.cloud, "listing_lag", 0)
    result = on.up(count=1)
    assert (len(on.cloud.records), on.nodes(), result["created"]) == (2, 1, ids(result))


def test_creates_that_never_land_are_given_up(on):
    on.fault(CREATE, status=500, times=99)
    result = on.up_fails("unavailable", count=1)
    assert (len(sent(on.cloud, CREATE)), result["still_billing"]) == (3, [])
    assert "Should one appear later" in result["warnings"]


@pytest.mark.parametrize(
    "fault", [{"status": 500}, {"kind": "html"}, {"status": 200, "body": {}}, {"status": 200, "body": [{}]}], ids=str
)
def test_an_unreadable_list_is_never_an_empty_one(on, fault):
    on.up()
    on.cloud.requests.clear()
    on.fault(LIST, times=999, **fault)
    assert on.name in on.down_fails("unavailable")["msg"]
    on.up_fails("unavailable")
    assert (writes(on.cloud), on.nodes()) == ([], 3)


def test_a_teardown_that_cannot_be_confirmed_lists_what_bills(on):
    on.up()
    on.fault(DELETE, status=500, times=9999)
    result = on.down_fails("timeout", wait_timeout=120)
    assert {node["cloud_id"] for node in result["still_billing"]} == {record.id for record in on.cloud.billing()}
    assert result["removed"] == []


def test_an_unknown_status_stays_visible_counted_and_removable(on, world):
    on.up()
    on.cloud.set_status(on.cloud.billing()[0], "Hibernating")
    cluster = world.clusters()[0]
    assert cluster["state"] == "degraded"
    assert (cluster["nodes"][0]["state"], cluster["nodes"][0]["cloud_state"]) == ("unknown", "Hibernating")
    assert "Hibernating" in on.up_fails("timeout", wait_timeout=30)["msg"]
    assert on.nodes() == 3
    on.down()
    assert on.nodes() == 0


@pytest.mark.parametrize(("outcome", "kind"), [("fail", "capacity"), ("hang", "timeout")])
def test_a_node_that_never_boots_takes_the_launch_with_it(on, outcome, kind):
    on.cloud.boot_outcomes = [outcome]
    result = on.up_fails(kind, wait_timeout=300)
    assert (on.nodes(), result["still_billing"], result["created"]) == (0, [], [])
    assert [attempt["outcome"] for attempt in result["attempts"]] == [kind]


def test_a_slow_boot_is_polled_ever_more_slowly_with_progress(on):
    on.cloud.boot_seconds = 1200
    result = on.up()
    assert len([request for request in sent(on.cloud, LIST) if request.query["page"] == "2"]) < 150
    assert 30 < sum("0 of 3 nodes running" in line for line in result["progress"]) < 60


def test_a_run_that_died_is_finished_by_the_next(on, world):
    on.cloud.boot_seconds = 60

    def die(seconds):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(world.clock, "sleep", die)
        with pytest.raises(KeyboardInterrupt):
            on.up(ttl="1h")
    assert world.clusters()[0]["expires_at"]
    result = on.up(ttl="1h")
    assert (result["cluster"]["state"], result["changed"], on.nodes()) == ("up", False, 3)


def test_a_failed_node_that_ran_is_rebuilt_only_on_request(on, world):
    old = ids(on.up(count=1, ttl="2h"))
    expiry = world.clusters()[0]["expires_at"]
    on.cloud.set_status(on.cloud.billing()[0], on.cloud.failed)
    assert old[0] in on.up_fails("unavailable", count=1)["msg"]
    result = on.up(count=None, accelerators=None, replace=old)
    assert (result["removed"], result["cluster"]["expires_at"], on.nodes()) == (old, expiry, 1)
    assert ids(result) != old
    assert not on.up(count=1, replace=old)["changed"]


def test_a_node_that_never_ran_is_rebuilt_unasked(on):
    old = ids(on.up(count=1))
    record = on.cloud.billing()[0]
    record.started_at, record.status = None, on.cloud.failed
    assert (on.up(count=1)["removed"], on.nodes()) == (old, 1)


def test_replace_refuses_a_name_and_removes_nothing_when_no_offer_is_left(on):
    old = ids(on.up(count=1))
    assert old[0] in on.up_fails("invalid", count=1, replace=["train-head"])["msg"]
    on.cloud.catalogue = type(on.cloud.catalogue)(
        {key: row for key, row in on.cloud.catalogue.items() if "SXM" in key} if on.name == "fluidstack" else []
    )
    on.cloud.stock = dict.fromkeys(on.cloud.stock, 8)
    on.up_fails("capacity", count=1, replace=old)
    assert sent(on.cloud, DELETE) == []


def test_other_hardware_is_an_error_not_a_rebuild(on):
    on.up()
    on.cloud.requests.clear()
    assert "A100:8" in on.up_fails("conflict", accelerators="A100:8")["msg"]
    assert writes(on.cloud) == []


def test_stop_works_or_is_refused_and_never_deletes(on, world):
    launched = on.up(ttl="1d")
    if not on.can.stop:
        world.fail("unsupported", state="stopped")
        assert world.clusters()[0]["state"] == "up"
        return
    stopped = world.succeed(state="stopped")
    assert (stopped["cluster"]["state"], {record.status for record in on.cloud.billing()}) == ("stopped", {"stopped"})
    assert "deletes stopped nodes" in stopped["warnings"]
    assert not world.succeed(state="stopped")["changed"]
    resumed = on.up()
    assert (resumed["resumed"], resumed["created"], resumed["cluster"]["state"]) == (ids(launched), [], "up")


def test_only_launch_spares_other_launches(on):
    launch = on.up()["launch_id"]
    idle_launch = on.up()["launch_id"]
    assert not on.down(only_launch=idle_launch)["changed"]
    assert (len(on.down(only_launch=launch)["removed"]), on.nodes()) == (3, 0)


def test_expiry(on, world):
    on.up(ttl="90m")
    assert not on.down(only_expired=True)["changed"]
    world.clock.sleep(92 * 60)
    assert "expired" in on.up_fails("invalid", ttl="90m")["msg"]
    on.up(name="undated")
    on.down(only_expired=True, name="undated")
    on.down(only_expired=True)
    assert [cluster["name"] for cluster in world.clusters()] == ["undated"]


def test_the_date_moves_or_nothing_is_written(on, world):
    on.up(ttl="1h")
    on.cloud.requests.clear()
    later = f"{int(world.clusters()[0]['expires_at'][:4]) + 1}-06-01T12:00:00Z"
    if on.can.rewritable_marks:
        assert on.up(expires_at=later)["changed"]
        assert world.clusters()[0]["expires_at"] == later
        assert not on.up(expires_at=later)["changed"]
    else:
        on.up_fails("unsupported", expires_at=later)
        assert writes(on.cloud) == []


def test_a_saved_key_is_reused_whatever_its_comment(on):
    on.up(name="a", ssh_public_keys=f"{public_key()} first@laptop")
    on.up(name="b", ssh_public_keys=f"{public_key()} second@laptop")
    assert len(sent(on.cloud, SAVE_KEY)) == 1
    on.up(name="c", ssh_public_keys=public_key(2))
    assert len(on.cloud.keys) == 2


def test_a_wrong_key_is_an_auth_error_that_does_not_show_it(on):
    on.fault(LIST, status=401, body={"message": "the key sk_wrong_123 is unknown"})
    for _ in range(2):
        result = on.up_fails("auth", **{f"{on.name}_api_key": "sk_wrong_123"})
        assert "sk_wrong_123" not in json.dumps(result)


@pytest.mark.parametrize(
    "wish",
    [
        {"spot": True},
        {"disk_size": 500},
        {"disk_tier": "high"},
        {"labels": {"team": "ml"}},
        {"owner": "ml"},
        {"volumes": [{"name": "data"}]},
    ],
    ids=lambda wish: next(iter(wish)),
)
def test_an_option_that_the_cloud_cannot_honour_rules_it_out(on, wish):
    assert next(iter(wish)) in on.up_fails("unsupported", **wish)["msg"]
    assert writes(on.cloud) == []


def test_the_longest_name_fits_and_a_longer_one_sends_nothing(on, world):
    longest = "n" * on.can.max_name_length
    assert str(len(longest)) in on.up_fails("invalid", name=longest + "n")["msg"]
    assert on.cloud.requests == []
    on.up(name=longest, ttl="1h")
    assert world.clusters()[0]["name"] == longest
    assert len(longest) >= 24


def test_a_mark_of_a_newer_format_is_shown_and_left_alone(on, world):
    on.up(count=1)
    record = on.cloud.billing()[0]
    record.name = record.name.replace("-g1", "-g2")
    assert world.clusters()[0]["name"] == "train"
    on.down_fails("unsupported")
    on.up_fails("unsupported")
    assert on.nodes() == 1


def test_an_address_that_ssh_could_misread_is_dropped(on, world):
    on.up(count=1)
    on.cloud.billing()[0].machines[0].ssh_host = "-oProxyCommand=false"
    (node,) = world.clusters()[0]["nodes"]
    assert (node["ssh_host"], node["public_ip"]) == (None, None)
    assert "address" in node["reason"]
