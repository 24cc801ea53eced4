import pytest
from emulated import CREATE, DELETE, LIST, OFFERS, sent, writes

H100S = {"accelerators": "H100:8", "count": 3}
CHEAPEST = "CANADA/H100_SXM5_80GB"


def story(result):
    return [(attempt["cloud"], attempt["region"], attempt["outcome"]) for attempt in result["attempts"]]


def test_the_cheapest_offer_goes_first(emulated):
    assert story(emulated.succeed(**H100S)) == [("fluidstack", "CANADA", "launched")]
    assert story(emulated.succeed(name="one", accelerators="H100")) == [("hyperbolic", "ca-east-1", "launched")]
    assert emulated.succeed(name="any", accelerators=["H100:1", "L40:1"])["cluster"]["hourly_cost"] == 1.25


def test_stock_that_ends_halfway_is_rolled_back_before_the_next_cloud(emulated):
    emulated.fluidstack.stock[CHEAPEST] = 16
    billing_at_next_create = []
    emulated.once_before("hyperbolic", CREATE, lambda: billing_at_next_create.append(emulated.fluidstack.billing()))
    result = emulated.succeed(**H100S)
    assert story(result) == [("fluidstack", "CANADA", "capacity"), ("hyperbolic", "us-central-1", "launched")]
    assert (len(emulated.fluidstack.records), billing_at_next_create, len(result["created"])) == (2, [[]], 3)


def test_a_rollback_waits_for_nodes_that_are_listed_late(emulated):
    emulated.fluidstack.stock[CHEAPEST], emulated.fluidstack.listing_lag, emulated.fluidstack.change_seconds = (
        16,
        30,
        45,
    )
    billing_at_next_create = []
    emulated.once_before("hyperbolic", CREATE, lambda: billing_at_next_create.append(emulated.fluidstack.billing()))
    emulated.succeed(**H100S)
    assert billing_at_next_create == [[]]


def test_a_rollback_finds_the_node_whose_create_got_no_answer(emulated):
    emulated.fluidstack.stock[CHEAPEST], emulated.fluidstack.listing_lag = 16, 30
    emulated.fault("fluidstack", CREATE, kind="drop", after_write=True)
    emulated.succeed(**H100S)
    assert (len(emulated.fluidstack.records), emulated.fluidstack.billing()) == (2, [])


def test_a_create_that_lands_despite_its_refusal_is_rolled_back(emulated):
    emulated.fault("fluidstack", CREATE, status=400, body={"message": "out of stock"}, after_write=True)
    emulated.succeed(**H100S)
    assert (len(emulated.fluidstack.records), emulated.fluidstack.billing()) == (1, [])


@pytest.mark.parametrize("broken", [DELETE, LIST])
def test_a_rollback_that_cannot_be_confirmed_stops_the_failover(emulated, broken):
    emulated.fluidstack.stock[CHEAPEST] = 16
    emulated.once_before("fluidstack", CREATE, lambda: emulated.fault("fluidstack", broken, status=500, times=9999))
    result = emulated.fail("timeout", wait_timeout=120, **H100S)
    assert {node["cloud_id"] for node in result["still_billing"]} == set(emulated.fluidstack.records)
    assert "out of stock" in result["msg"]
    assert result["launch_id"] in result["msg"]
    assert (len(sent(emulated.fluidstack, DELETE)) >= 2, writes(emulated.hyperbolic)) == (True, [])


def test_a_bug_of_ours_still_rolls_back_and_shows_no_traceback(emulated, monkeypatch):
    monkeypatch.setattr(
        "ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.launch.races.standing", lambda *_: 1 / 0
    )
    result = emulated.converge(**H100S)
    assert (emulated.billing(), result["still_billing"]) == ([], [])
    assert "internal error (ZeroDivisionError" in result["msg"]


def test_no_credit_skips_the_clouds_other_offers(emulated):
    emulated.hyperbolic.balance_cents = 0
    result = emulated.succeed(accelerators="H100:8", infra=["hyperbolic", "fluidstack/NORWAY"])
    assert story(result) == [("hyperbolic", "us-central-1", "quota"), ("fluidstack", "NORWAY", "launched")]


def test_the_ceiling_holds_for_every_attempt(emulated):
    emulated.fluidstack.stock[CHEAPEST] = 16
    result = emulated.fail("capacity", max_hourly_cost="$55", **H100S)
    assert "$59.76/h" in result["msg"]
    assert (writes(emulated.hyperbolic), emulated.billing()) == ([], [])


def test_the_ceiling_holds_when_the_price_moves_after_the_offer(emulated):
    row = emulated.fluidstack.catalogue["H100_SXM5_80GB"]
    emulated.once_before("fluidstack", CREATE, lambda: setattr(row, "price_per_gpu", "9"))
    assert "over max_hourly_cost" in emulated.fail("capacity", max_hourly_cost=55, **H100S)["msg"]
    assert emulated.billing() == []


def test_an_unknown_price_sorts_last_and_fails_a_ceiling(emulated):
    emulated.fluidstack.catalogue["H100_SXM5_80GB"].price_per_gpu = ""
    assert [offer["hourly_cost"] for offer in emulated.offers(**H100S)["offers"]] == [19.92, 23.12, 23.12, None]
    assert len(emulated.offers(max_hourly_cost=100, **H100S)["offers"]) == 3


def test_unreadable_offers_rule_out_that_cloud_alone(emulated):
    emulated.fault("fluidstack", OFFERS, status=500, times=99)
    assert emulated.succeed(**H100S)["cluster"]["cloud"] == "hyperbolic"
    assert [entry["cloud"] for entry in emulated.offers(**H100S)["ruled_out"]] == ["fluidstack"]


def test_a_cloud_that_cannot_be_listed(emulated):
    emulated.succeed(**H100S)
    emulated.fault("hyperbolic", LIST, status=500, times=999)
    assert "hyperbolic" in emulated.succeed(**H100S)["warnings"]
    assert "hyperbolic" in emulated.fail("unavailable", name="new", **H100S)["msg"]
    assert len(emulated.billing()) == 3
    result = emulated.fail("unavailable", state="absent")
    assert ("hyperbolic" in result["msg"], len(result["removed"]), emulated.billing()) == (True, 3, [])


def test_infra_limits_a_new_cluster_but_not_the_search(emulated):
    first = emulated.succeed(infra=[" FluidStack/norway "], **H100S)
    assert first["cluster"]["region"] == "NORWAY"
    assert emulated.succeed(infra=["hyperbolic"], **H100S)["cluster"] == first["cluster"]


@pytest.mark.parametrize(
    ("requirement", "kind", "hint"),
    [
        ({"accelerators": "H100:3"}, "capacity", "H100-SXM-80GB:8"),
        ({"accelerators": "H1000"}, "capacity", "A100-PCIE-80GB"),
        ({}, "invalid", "say which with accelerators"),
        ({"accelerators": "L40", "infra": ["fluidstack/MARS"]}, "capacity", "fluidstack/NORWAY"),
        (
            {"accelerators": "L40", "instance_type": "H100_SXM5_80GB.8", "clouds": "fluidstack"},
            "invalid",
            "contradicts",
        ),
        ({"accelerators": "L40", "infra": ["aws"]}, "invalid", "aws"),
    ],
)
def test_when_nothing_fits_the_message_says_why(emulated, requirement, kind, hint):
    assert hint in emulated.fail(kind, **requirement)["msg"]
    assert writes(emulated.fluidstack) + writes(emulated.hyperbolic) == []


def test_stopping_a_cluster_that_does_not_exist_fails(emulated):
    assert "usr_sandbox" in emulated.fail("invalid", state="stopped")["msg"]
