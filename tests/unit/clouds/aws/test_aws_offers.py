"""Types, zones and prices."""

import pytest


@pytest.mark.parametrize(
    ("accelerators", "instance_type", "variant", "price"),
    [
        ("A100:8", "p4d.24xlarge", "A100-SXM-40GB", 21.96),
        ("A100-80GB:8", "p4de.24xlarge", "A100-SXM-80GB", 27.45),
        ("H100", "p5.4xlarge", "H100-SXM-80GB", 6.88),
        ("H200:8", "p5en.48xlarge", "H200-SXM-141GB", 63.30),
        ("B200:8", "p6-b200.48xlarge", "B200-SXM-180GB", 113.93),
        ("B300:8", "p6-b300.48xlarge", "B300-SXM-269GB", 142.42),
        ("L4:4", "g6.12xlarge", "L4-24GB", 4.6016),
        ("A10G", "g5.xlarge", "A10G-24GB", 1.006),
        ("48GB", "g6e.xlarge", "L40S-48GB", 1.861),
        ("RTX-PRO-6000", "g7e.2xlarge", "RTX-PRO-6000-96GB", 3.3631),
        ("Rubin:8", "p7-rubin.48xlarge", "RUBIN-SXM-249GB", None),
    ],
)
def test_the_cheapest_type_for_each_gpu(aws, accelerators, instance_type, variant, price):
    offer = aws.offers(accelerators=accelerators)["offers"][0]
    assert (offer["instance_type"], offer["accelerator_variant"], offer["hourly_cost"]) == (
        instance_type,
        variant,
        price,
    )


@pytest.mark.parametrize(
    "hardware", [{"accelerators": "L4:0.125"}, {"accelerators": "V100:8"}, {"instance_type": "trn3.48xlarge"}]
)
def test_what_the_default_image_cannot_drive_needs_another(aws, hardware):
    assert "name an image" in aws.fail("unsupported", **hardware)["msg"]
    aws.succeed(image="ubuntu-24.04", **hardware)


def test_a_local_zone_is_not_offered_and_a_zone_may_go_by_its_id(aws):
    zones = {one["zone"] for one in aws.offers(accelerators="T4", infra=["aws/us-east-1"])["offers"]}
    assert zones == {"us-east-1a", "us-east-1b", "us-east-1c"}
    assert aws.succeed(infra=["aws/us-west-2/usw2-az2"], instance_type="T3.Large")["cluster"]["zone"] == "us-west-2b"


def test_a_launch_without_hardware_gets_a_small_node(aws):
    assert aws.succeed()["cluster"]["nodes"][0]["instance_type"] == "m6i.large"


def test_an_unknown_price_is_never_zero(aws):
    assert "price is unknown" in aws.fail("capacity", instance_type="p5e.48xlarge", max_hourly_cost=99)["msg"]
    aws.emulator.denied = lambda action, _: action in ("GetProducts", "DescribeCapacityReservations")
    assert "price is unknown" in aws.up_fails("capacity", max_hourly_cost=999)["msg"]
    result = aws.up()
    assert (result["cluster"]["hourly_cost"], result["warnings"].count("prices are unknown")) == (None, 1)


def test_types_and_prices_are_kept_for_a_day_and_only_wanted_types_are_priced(aws):
    for expected in ((2, 1), (0, 0)):
        aws.emulator.requests.clear()
        aws.offers(accelerators="H100:8")
        assert (len(aws.sent("DescribeInstanceTypes/")), len(aws.sent("GetProducts"))) == expected


@pytest.mark.parametrize("labels", [{"aws:team": "x"}, {"team": "x" * 257}, {f"k{n}": "" for n in range(33)}])
def test_labels_that_no_tag_can_hold_rent_nothing(aws, labels):
    aws.up_fails("unsupported", labels=labels)
    assert aws.writes() == []


def test_the_most_labels_fit_beside_every_note(aws):
    reservation = aws.emulator.capacity.reserve("us-east-1a", "p5.48xlarge", 3)
    aws.up(
        labels={f"k{n}": "" for n in range(31)},
        owner="ada",
        network_tier="best",
        aws_capacity_reservation=reservation.id,
    )
    assert len(aws.billing()[0].order["tags"]) <= 50
