"""Asking for GPUs, not for a cloud."""

import contextlib
import sys

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import gpus
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import accounts
from emulated import EmulatedClouds, writes
from gpufleet_sandbox.clouds import DEFAULT_NAMES
from profiles import PROFILES

H100S = {"accelerators": "H100:8", "count": 2}


@pytest.fixture
def market():
    with contextlib.closing(EmulatedClouds(DEFAULT_NAMES)) as emulated:
        yield emulated


def all_writes(emulated):
    return [write for cloud in emulated.clouds.values() for write in writes(cloud)]


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        ("H100_SXM5_80GB", "H100-SXM-80GB"),
        ("GH100_H100_SXM5_80GB", "H100-SXM-80GB"),
        ("nvidia-h100-80gb", "H100-SXM-80GB"),
        ("nvidia-h100-mega-80gb", "H100-SXM-80GB"),
        ("BM.GPU.H100.8", "H100-SXM-80GB"),
        ("H100 SXM", "H100-SXM"),
        ("h100", "H100"),
        ("nvidia-tesla-a100", "A100-SXM-40GB"),
        ("BM.GPU4.8", "A100-SXM-40GB"),
        ("BM.GPU.A100-v2.8", "A100-SXM-80GB"),
        ("A100 80GB PCIe", "A100-PCIE-80GB"),
        ("VM.GPU.A10.2", "A10"),
        ("L40S (compute mode)", "L40S"),
        ("nvidia-rtx-pro-6000", "RTX-PRO-6000"),
        ("rtx-6000-pro", "RTX-PRO-6000"),
        ("tpu-v5e-16", "TPU-V5LITEPOD-16"),
        ("BM.GPU.Z9000.4", "Z9000"),
    ],
)
def test_every_clouds_spelling(spelling, meaning):
    gpu = gpus.parse_gpu(spelling)
    assert str(gpu) == meaning
    assert gpus.parse_accelerators(f"{spelling}:2")[0].matches(gpu, 2)


def test_a_shape_brings_its_count_and_a_fraction_has_a_tolerance():
    assert str(gpus.parse_accelerators("BM.GPU.H100.8")[0]) == "H100-SXM-80GB:8"
    (sixth,) = gpus.parse_accelerators("A10:0.167")
    assert [sixth.matches(gpus.Gpu("A10"), count) for count in (1 / 6, 1 / 4)] == [True, False]


def test_one_request_is_priced_on_all_five_clouds(market):
    offers = market.offers(**H100S)["offers"]
    assert {offer["cloud"] for offer in offers} == set(DEFAULT_NAMES)
    assert {(offer["accelerator"], offer["accelerator_count"], offer["spot"]) for offer in offers} == {
        ("H100", 8, False)
    }
    totals = [offer["cluster_hourly_cost"] for offer in offers]
    assert totals == sorted(totals) == pytest.approx([2 * offer["hourly_cost"] for offer in offers])


def test_check_mode_is_the_plan_with_its_price_until_the_expiry(market):
    best, plan = market.offers(**H100S)["offers"][0], market.succeed(check=True, ttl="10h", **H100S)
    assert (plan["cluster"]["cloud"], plan["cluster"]["hourly_cost"]) == (best["cloud"], best["cluster_hourly_cost"])
    assert plan["cost_until_expiry"] == pytest.approx(10 * best["cluster_hourly_cost"], rel=0.003)
    assert all_writes(market) == []


def test_failover_walks_through_every_cloud_and_leaves_nothing(market):
    for name, cloud in market.clouds.items():
        market.once_before(name, PROFILES[name].create, lambda n=name, c=cloud: PROFILES[n].sell_out(c))
    result = market.fail("capacity", **H100S)
    places = [(attempt["cloud"], attempt["region"], attempt["zone"]) for attempt in result["attempts"]]
    assert {cloud for cloud, _, _ in places} == set(DEFAULT_NAMES)
    assert (market.billing(), market.extras(), result["still_billing"]) == ([], [], [])


def test_without_hardware_the_cheapest_small_x86_node_is_rented(market):
    (node,) = market.succeed()["cluster"]["nodes"]
    (offer, *_) = market.offers(instance_type=node["instance_type"], cpus="2+", memory="8+")["offers"]
    assert (node["accelerator"], 2 <= offer["cpus"] <= 4, 8 <= offer["memory"] <= 16) == (None, True, True)


def test_a_model_that_we_do_not_know_is_rented_under_the_clouds_name(emulated):
    emulated.fluidstack.catalogue["ZX_9000_96GB"] = emulated.fluidstack.catalogue["L40_48GB"]
    emulated.fluidstack.stock["NORWAY/ZX_9000_96GB"] = 8
    assert emulated.succeed(accelerators="ZX_9000_96GB:2")["cluster"]["nodes"][0]["accelerator"] == "ZX-9000"


@pytest.mark.parametrize(
    ("asked", "suggested"),
    [
        ("A100:3", ["A100-80GB:4", "A100:4"]),
        ("A100-40GB:1", ["A100-80GB:1", "A100:1"]),
        ("H1OO:8", ["H100:8"]),
        ("A1000:2", ["A100:2"]),
    ],
)
def test_near_misses_come_closest_first_and_can_be_rented(emulated, asked, suggested):
    found = emulated.offers(accelerators=asked)
    assert (found["offers"], found["near_misses"][: len(suggested)]) == ([], suggested)
    assert all(emulated.offers(accelerators=miss)["offers"] for miss in found["near_misses"])
    failure = emulated.fail("capacity", accelerators=asked)
    assert suggested[0] in failure["near_misses"]
    assert f"Near misses: {suggested[0]}" in failure["msg"]


def test_each_cloud_gives_one_reason(market):
    result = market.fail("capacity", accelerators="H100:13")
    assert [entry["cloud"] for entry in result["ruled_out"]] == [
        name for name in registry.CLOUDS if name in DEFAULT_NAMES
    ]
    assert all(f"{entry['cloud']}: {entry['reason']}" in result["msg"] for entry in result["ruled_out"])


def test_a_contradiction_is_invalid_whatever_the_other_clouds_say(market):
    assert "contradicts" in market.fail("invalid", accelerators="L40", instance_type="H100_SXM5_80GB.8")["msg"]
    assert all_writes(market) == []


def test_alternatives_go_by_price_or_in_order_and_a_second_run_knows_its_own(emulated):
    alternatives = [{"infra": "aws"}, {"accelerators": "H100:1", "infra": "*/NORWAY"}, {"accelerators": "L40"}]
    for name, ordered, model in (("cheap", False, "L40"), ("first", True, "H100")):
        spec = {"name": name, "alternatives": alternatives, "ordered": ordered}
        assert emulated.succeed(**spec)["cluster"]["nodes"][0]["accelerator"] == model
        assert not emulated.succeed(**spec)["changed"]


def test_no_stock_of_one_gpu_leaves_the_zone_open_for_another(emulated):
    emulated.once_before(
        "fluidstack", "POST /instances", lambda: emulated.fluidstack.stock.update({"NORWAY/L40_48GB": 0})
    )
    result = emulated.succeed(accelerators=["L40", "A100"], infra="fluidstack/NORWAY")
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["capacity", "launched"]


def test_the_ceiling_holds_for_growth(emulated):
    emulated.succeed(accelerators="L40", count=2, max_hourly_cost=3)
    assert "$3.75/h" in emulated.fail("invalid", count=3, max_hourly_cost=3)["msg"]
    assert emulated.nodes() == 2


def test_an_account_is_named_checked_and_shown_in_a_teardown_that_finds_nothing(on):
    (account,) = accounts.describe_accounts(on.drivers(), {})
    assert (account["ready"], bool(account["identities"])) == (True, on.can.tells_account)
    assert account["source"]
    on.up_fails("auth" if on.can.tells_account else "unsupported", expect_account={on.name: "somebody-else"})
    assert on.writes() == []
    for identity in account["identities"]:
        assert account["account"] in on.down(expect_account={on.name: identity})["warnings"]


def test_credentials_that_will_expire_are_warned_of(market):
    assert accounts.expiry_warnings(accounts.describe_accounts(market.drivers(), {})) == []
    gcp = market.clouds["gcp"]
    token = next(request.headers["authorization"] for request in gcp.requests if "authorization" in request.headers)
    login = {"gcp_access_token": token.removeprefix("Bearer "), "gcp_project": market.drivers()[0].identities()[-1]}
    drivers = registry.connect({"gcp_endpoint": gcp.endpoint, **login}, market.clock)
    (warning,) = accounts.expiry_warnings(accounts.describe_accounts(drivers, {}))
    assert "gcp: the credentials from the option gcp_access_token will expire" in warning


@pytest.mark.parametrize(("cloud", "module", "package"), [("gcp", "google", "google-auth"), ("oci", "oci", "oci")])
def test_a_missing_library_stops_its_own_cloud_alone(market, monkeypatch, cloud, module, package):
    for name in list(sys.modules):
        if name.partition(".")[0] == module or (f".module_utils.clouds.{cloud}." in name and "access" not in name):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, module, None)
    found = market.offers(**H100S)
    assert found["ruled_out"] == [{"cloud": cloud, "reason": f"the Python package {package} is missing"}]
    market.succeed(clouds=["fluidstack"], **H100S)
    assert f"pip install {package}" in market.fail("unsupported", state="absent")["msg"]
    assert market.billing() == []
