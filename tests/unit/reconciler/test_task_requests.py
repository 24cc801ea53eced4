"""What task files ask of the clouds."""

import contextlib

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import gpus
from emulated import EmulatedClouds, ids, only_on
from gpufleet_sandbox.clouds import DEFAULT_NAMES


@pytest.fixture
def market():
    with contextlib.closing(EmulatedClouds(DEFAULT_NAMES)) as emulated:
        yield emulated


def places(market, **request):
    return [(offer["cloud"], offer["instance_type"]) for offer in market.offers(**request)["offers"]]


@pytest.mark.parametrize("option", [{"disk_tier": "best"}, {"preferred_disk_size": 256}])
def test_a_wish_for_the_disk_rules_no_cloud_out(market, option):
    assert set(places(market, accelerators="H100:8", **option)) == set(places(market, accelerators="H100:8"))
    assert len({cloud for cloud, _ in places(market, accelerators="H100:8", **option)}) == len(DEFAULT_NAMES)


@only_on(["gcp", "oci", "cudo"])
def test_the_preferred_disk_size_is_what_is_rented(on):
    on.up(preferred_disk_size=257)
    assert "257" in str([request.body for request in on.sent(on.profile.create)])


@pytest.mark.parametrize(
    ("asked", "fitting", "other"),
    [
        ("80GB+", ["H100:1", "H200:1", "A100-80GB:1", "MI300X:1"], ["A100-40GB:1", "H100:8"]),
        ("nvidia:24GB+:2", ["L4:2", "H100:2"], ["T4:2", "MI300X:2", "L4:1"]),
        ("24gb", ["L4:1"], ["L40:1"]),
    ],
)
def test_gpus_by_their_memory(asked, fitting, other):
    (wanted,) = gpus.parse_accelerators(asked)
    assert [
        name
        for name in (*fitting, *other)
        if any(wanted.matches(one.gpu, one.count) for one in gpus.parse_accelerators(name))
    ] == fitting


def test_memory_by_the_vcpu(market):
    offers = market.offers(cpus="8+", memory="6x")["offers"]
    assert {"gcp", "oci"} <= {offer["cloud"] for offer in offers}
    assert all(offer["memory"] >= 6 * offer["cpus"] for offer in offers)


@pytest.mark.parametrize("cloud", ["oci", "gcp"])
def test_the_first_offer_is_the_one_that_a_launch_takes(market, cloud):
    node = market.succeed(name="train", cpus="2+", clouds=[cloud])["cluster"]["nodes"][0]
    assert places(market, cpus="2+", clouds=[cloud])[0] == (cloud, node["instance_type"])


def test_a_request_that_fits_is_taken_by_a_larger_cluster(on):
    first = on.up()
    smaller = {"accelerators": "H100:1", "instance_type": None}
    on.up_fails("conflict", **smaller)
    assert ids(on.up(allow_larger=True, **smaller)) == ids(first)
    on.up_fails("conflict", allow_larger=True, accelerators="L4:1", instance_type=None)


@only_on(["gcp", "oci", "cudo"])
def test_ports_can_be_added_to_those_that_are_open(on):
    on.up(ports=[8888])
    assert on.up(ports=[6006], keep_ports=True)["changed"]
    assert not on.up(ports=[6006, 8888])["changed"]
    assert on.up(ports=[6006])["changed"]
