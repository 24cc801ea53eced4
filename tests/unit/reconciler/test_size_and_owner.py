"""What a cluster remembers of itself."""

import contextlib

import pytest
from emulated import OneCloud, ids, only_on

REMEMBERING = ["gcp", "oci", "cudo", "aws", "lambda"]


def lose_last(on):
    on.profile.preempt(on.emulator, max(on.billing(), key=on.profile.first_rank))


def shape(on):
    (cluster,) = on.clusters()
    return cluster["state"], len(cluster["nodes"]), cluster["count"]


def test_the_clouds_that_remember_a_size(on):
    assert on.can.remembers_size == (on.emulator.name in REMEMBERING)


@pytest.mark.parametrize(
    ("cloud", "options"),
    [*((cloud, {}) for cloud in REMEMBERING), ("gcp", {"spot": True}), ("oci", {"spot": True, "accelerators": "V100"})],
)
def test_a_cluster_that_loses_its_last_worker_is_degraded_and_refilled(cloud, options):
    with contextlib.closing(OneCloud(cloud)) as on:
        on.up(count=2, **options)
        for change, count in (({}, 2), ({"count": 4}, 4), ({"count": 3, "allow_shrink": True}, 3)):
            on.succeed(**change)
            assert shape(on) == ("up", count, count)
            lose_last(on)
            assert shape(on) == ("degraded", count - 1, count)
            assert len(on.succeed()["created"]) == 1
            assert not on.succeed()["changed"]
        on.down(workers_only=True)
        assert (shape(on), on.succeed()["created"]) == (("up", 1, 1), [])


@only_on(REMEMBERING)
def test_a_grow_that_fails_or_is_undone_leaves_the_old_size(on):
    on.up(count=2)
    on.emulator.boot_outcomes = ["fail"]
    on.fail("capacity", count=3)
    assert shape(on) == ("up", 2, 2)
    on.down(only_launch=on.succeed(count=4)["launch_id"])
    assert shape(on) == ("up", 2, 2)


@only_on(REMEMBERING)
def test_a_degraded_cluster_can_settle_for_the_nodes_that_it_has(on):
    on.up()
    lose_last(on)
    assert (on.succeed(count=2, check=True)["cluster"]["state"], shape(on)) == ("up", ("degraded", 2, 3))
    on.succeed(count=2)
    assert shape(on) == ("up", 2, 2)


@only_on(["oci"])
def test_a_renamed_instance_forgets_the_size_and_keeps_its_name(on):
    on.up(count=1)
    on.billing()[0].name = "rack-of8"
    assert shape(on) == ("up", 1, 1)
    on.succeed(count=2)
    assert on.billing()[0].name == "rack-of8"


@only_on(["cudo"])
def test_a_size_that_cannot_be_stored_undoes_nothing(on):
    on.up(count=1)
    on.inject_fault("/metadata$", status=403, times=99)
    assert ("old size" in on.succeed(count=2)["warnings"], shape(on)) == (True, ("up", 2, 2))


def test_another_owners_cluster_is_a_conflict_in_every_state(on):
    before = on.up(count=1, **({"owner": "Alice@example.com"} if on.can.labels else {}))["cluster"]
    on.emulator.requests.clear()
    for state in ("present", "stopped", "extended", "absent"):
        message = on.fail("conflict", state=state, owner="bob", ttl="1h")["msg"]
        assert (f"its owner is {before['owner']}, not bob" in message, "take_over" in message) == (True, True)
    (after,) = on.clusters()
    del after["spent"]  # Only a listing has it, and it grows by itself.
    assert (on.writes(), after) == ([], before)
    assert on.down(owner=before["owner"].upper(), check=True)["changed"]
    assert (len(on.down(owner="bob", take_over=True)["removed"]), on.nodes()) == (1, 0)


@only_on(REMEMBERING)
def test_a_cluster_changes_hands_on_request(on):
    old = ids(on.up(count=2, owner="alice"))
    assert ids(on.succeed(count=3, owner="bob", take_over=True))[:2] == old
    assert (on.clusters()[0]["owner"], on.succeed(owner="bob")["changed"]) == ("bob", False)
    on.down_fails("conflict", owner="alice")
