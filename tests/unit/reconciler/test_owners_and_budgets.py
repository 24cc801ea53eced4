"""Owners, labels, ports and spend as each cloud shows them, and an owner's budget."""

import contextlib

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import listing
from emulated import EmulatedClouds, only_on
from profiles import PROFILES

LIMIT = "max_owner_hourly_cost"


def listed(on):
    (cluster,) = listing.describe(on.drivers(), None, on.clock.now(), include_ports=True)["clusters"]
    return cluster


def test_what_a_cloud_shows_of_a_cluster(on):
    more = {"labels": {"team": "ml"}} if on.can.labels else {"accelerators": "H100"} if on.name == "hyperbolic" else {}
    on.up(count=1, ports="8080", default_owner="Ada", **more)
    on.clock.moment = (launched_at := on.clock.now()) + 7200
    cluster = listed(on)
    assert (cluster["stores_owner"], cluster["owner"] == "Ada") == (on.can.labels,) * 2
    assert cluster["labels"] == ({"team": "ml"} if on.can.labels else {})
    assert cluster["ports"] == (None if on.name == "fluidstack" else ["8080"])
    if on.emulator.name == "atlas":
        assert cluster["spent"] is None
    else:
        assert cluster["spent"] == pytest.approx(
            cluster["hourly_cost"] * (on.clock.now() - launched_at) / 3600, rel=0.05
        )
    assert on.succeed(default_owner="bob")["changed"] is False


@only_on([name for name in PROFILES if name != "atlas"])
def test_renting_and_growing_stop_at_the_budget(on):
    mine = {"default_owner": "ada"}
    price = on.up(name="first", count=1, **mine)["cluster"]["hourly_cost"]
    writes = on.writes()
    for check in (True, False):
        message = on.up_fails("invalid", count=1, check=check, **mine, **{LIMIT: price * 1.5})["msg"]
        assert f"the clusters of ada would cost ${2 * price:.2f}/h" in message
        assert f"first on {on.name} (${price:.2f}/h" in message
    assert on.writes() == writes
    on.up(count=1, **mine, **{LIMIT: price * 2 + 0.001})
    if on.name != "hyperbolic":
        assert (
            f"train as asked for (${2 * price:.2f}/h)"
            in on.fail("invalid", count=2, **mine, **{LIMIT: price * 2.5})["msg"]
        )
        on.succeed(count=2, **{LIMIT: price * 3 + 0.001})
    assert on.succeed(**{LIMIT: 0.01})["changed"] is False

    theirs = on.converge(
        **on.spec | {"name": "bobs", "count": 1}, check=True, default_owner="bob", **{LIMIT: price * 1.5}
    )
    assert ("where no owner is stored" in theirs.get("msg", "")) is not on.can.labels


@only_on(["gcp", "oci", "cudo", "aws", "fluidstack"])
def test_resuming_counts_the_running_price(on):
    price = on.up(count=2, default_owner="ada")["cluster"]["hourly_cost"]
    on.succeed(state="stopped", **{LIMIT: 0.01})
    assert listed(on)["spent"] is None
    assert f"train as asked for (${price:.2f}/h)" in on.fail("invalid", **{LIMIT: price - 0.1})["msg"]
    assert len(on.succeed(**{LIMIT: price + 0.1})["resumed"]) == 2


@only_on(["gcp", "aws"])
def test_a_stopped_cluster_that_bills_for_disks_alone_leaves_the_budget_free(on):
    price = on.up(name="first", count=1, owner="ada")["cluster"]["hourly_cost"]
    on.succeed(name="first", state="stopped")
    assert on.up(count=1, owner="ada", **{LIMIT: price + 0.1})["changed"]


def test_neither_an_unknown_price_nor_an_unread_cloud_counts_as_zero():
    with contextlib.closing(EmulatedClouds(["cudo", "atlas"])) as world:
        cudo, atlas = (
            {"clouds": [PROFILES[name].cloud], **PROFILES[name].spec, "owner": "ada"} for name in world.clouds
        )
        assert "train as asked for (price unknown)" in world.fail("invalid", **atlas, **{LIMIT: 1000})["msg"]
        world.succeed(name="first", **atlas)
        budget = {LIMIT: 1000, "budget_clouds": ["fluidstack"]}
        assert "first on fluidstack (price unknown)" in world.fail("invalid", **cudo, **budget)["msg"]
        world.succeed(**cudo | {"owner": "bob"}, **budget)

        world.fault("atlas", PROFILES["atlas"].list, status=403, times=99)
        assert f"{LIMIT} cannot be checked" in world.fail("auth", count=2, clouds=["cudo"], **budget)["msg"]
        assert world.nodes() == 2


def test_a_failover_takes_no_offer_beyond_the_budget(emulated):
    prices = sorted({offer["hourly_cost"] for offer in emulated.offers(accelerators="H100:8", count=1)["offers"]})
    for cloud in emulated.clouds:
        emulated.fault(cloud, PROFILES[cloud].create, status=403, times=99)
    everywhere, within = (
        emulated.converge(accelerators="H100:8", **limit)["attempts"] for limit in ({}, {LIMIT: prices[0]})
    )
    assert (len({one["cloud"] for one in everywhere}), len({one["cloud"] for one in within})) == (2, 1)
