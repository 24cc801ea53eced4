"""GCP's managed instance groups, with resize requests."""

import pytest
from emulated import ids
from emulated_gcp import CREATE, IOWA_A, IOWA_B, checked_gcp, in_zone, outcomes

TEARDOWN = ("/cancel$", "^DELETE .*/instanceGroupManagers/", "^DELETE .*/instanceTemplates/")


@pytest.fixture
def gcp():
    for emulated in checked_gcp():
        emulated.spec = {"count": 3, "accelerators": "H200:8", "gcp_flex_start": True, "infra": in_zone(IOWA_A)}
        yield emulated


def die_while_queued(gcp, **params):
    def die(seconds):
        if gcp.sent(CREATE):
            raise KeyboardInterrupt
        sleep(seconds)

    sleep = gcp.clock.sleep
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gcp.clock, "sleep", die)
        with pytest.raises(KeyboardInterrupt):
            gcp.up(**params)


def test_vms_of_one_template_keep_their_ranks_through_growing_replacing_and_shrinking(gcp):
    gcp.emulator.queue_seconds = 200
    first = gcp.up(ttl="2d")
    assert [node["rank"] for node in first["cluster"]["nodes"]] == [0, 1, 2]
    assert (first["cluster"]["expiry_enforced_by"], gcp.up(ttl="2d")["changed"]) == ("cloud", False)
    gcp.emulator.queue_seconds = 1
    second = gcp.succeed(count=4, replace=ids(first)[1:2])
    assert (ids(second)[::2], second["created"]) == (ids(first)[::2], ids(second)[1::2])
    assert len({request.body["name"] for request in gcp.sent("^POST .*/resizeRequests$")}) == 2
    assert ids(gcp.succeed(count=2, allow_shrink=True)) == ids(second)[:2]
    assert ids(gcp.down(workers_only=True)) == ids(first)[:1]
    assert gcp.sent("^DELETE .*/instances/") == []
    gcp.clock.sleep(2 * 86400 + 600)
    assert (gcp.nodes(), gcp.reap()["errors"], gcp.extras()) == (0, [], [])


def test_a_request_is_cancelled_on_timeout_and_the_next_zone_tried(gcp):
    gcp.emulator.stock[f"{IOWA_A}/nvidia-h200-141gb"] = 16
    result = gcp.up(infra=None, wait_timeout=120)
    assert (outcomes(result), "7 days" in result["warnings"]) == ([(IOWA_A, "timeout"), (IOWA_B, "launched")], True)
    assert gcp.order_of(*TEARDOWN)
    gcp.emulator.stock[f"{IOWA_A}/nvidia-h200-141gb"] = 800
    gcp.clock.sleep(3600)
    assert gcp.nodes() == 3


def test_a_wait_for_quota_is_explained(gcp):
    gcp.emulator.capacity.quotas["us-central1/nvidia-h200-141gb"] = 8
    assert "GPUS_PER_GPU_FAMILY" in gcp.up_fails("timeout", wait_timeout=60)["warnings"]
    assert gcp.extras() == []


def test_a_request_that_somebody_cancels_ends_the_launch(gcp):
    def cancel():
        for request in gcp.emulator.of_kind("resizeRequests").values():
            request["state"] = "CANCELLED"

    gcp.emulator.queue_seconds = 10**6
    gcp.once_before("gcp", "^GET .*/resizeRequests/", cancel, skip=2)
    result = gcp.up_fails("conflict")
    assert ("somebody cancelled" in result["msg"], len(result["attempts"])) == (True, 1)
    assert gcp.extras() == []


def test_the_request_of_a_run_that_died_is_shown_awaited_and_not_doubled(gcp):
    gcp.emulator.queue_seconds = 300
    die_while_queued(gcp)
    assert [one["kind"] for one in gcp.describe()["leftovers"] if one["is_queued"]] == ["resize request"]
    assert (gcp.up()["created"], gcp.nodes(), len(gcp.sent(CREATE))) == ([], 3, 1)


def test_a_teardown_cancels_a_request_even_before_it_is_accepted(gcp):
    gcp.emulator.queue_seconds, gcp.emulator.change_seconds = 300, 5
    die_while_queued(gcp)
    assert gcp.down()["changed"]
    assert gcp.order_of(*TEARDOWN)
    gcp.clock.sleep(3600)
    assert (gcp.nodes(), gcp.extras()) == (0, [])


@pytest.mark.parametrize("is_group_gone", [False, True])
def test_a_teardown_takes_the_vms_that_have_left_their_group(gcp, is_group_gone):
    gcp.up()
    del gcp.billing()[1].order["group"]
    for kind in ("instanceGroupManagers", "resizeRequests") if is_group_gone else ():
        for path in gcp.emulator.of_kind(kind):
            del gcp.emulator.things[path]
    assert len(gcp.down()["removed"]) == 3
    assert gcp.order_of(TEARDOWN[2], "^DELETE .*/instances/")
    assert (gcp.nodes(), gcp.extras()) == (0, [])


def test_what_flex_start_cannot_do_is_refused_by_name(gcp):
    gcp.emulator.storage.add_disk("data", IOWA_A, kind="hyperdisk-ml", accessMode="READ_ONLY_MANY")
    gcp.emulator.capacity.reserve("block", IOWA_A, "a3-ultragpu-8g", 3)
    gcp.refuses("spot cannot go with gcp_flex_start", spot=True)
    gcp.refuses("gcp_reservations cannot go", gcp_reservations=["block"])
    gcp.refuses("10m to 7d", ttl="8d")
    gcp.refuses("needs GPUs", accelerators=None)
    gcp.refuses("must be read_only", volumes=[{"name": "new", "path": "/new", "size": 100}])
    gcp.up(ttl="1d", network_tier="best", volumes=[{"name": "data", "path": "/data", "mode": "read_only"}])
    gcp.refuses("cannot be stopped", state="stopped")
    gcp.refuses("flex-start fixed", state="extended", ttl="2d")
    gcp.down()
    assert len(gcp.extras()) == 1
