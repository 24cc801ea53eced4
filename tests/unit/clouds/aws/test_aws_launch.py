"""RunInstances, its errors, and reads that lag."""

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import images, preflight
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import Request, parse_lifecycle
from emulated import ids, public_key
from gpufleet_sandbox.clouds.aws import wire
from profiles.aws import add_instance


def refusal(code, status=400, message="No."):
    return {"status": status, "body": wire.refuse(code, message).reply.body}


def launches(aws):
    return [request.body for request in aws.sent(aws.profile.create)]


def test_a_batch_is_one_call_and_a_repair_lists_its_ranks(aws):
    first = aws.up(count=70)
    assert [(body["MinCount"], body["MaxCount"]) for body in launches(aws)] == [("64", "64"), ("6", "6")]
    assert len({body["ClientToken"] for body in launches(aws)}) == 2
    by_id = {record.id: aws.profile.first_rank(record) for record in aws.billing()}
    assert {node["cloud_id"]: node["rank"] for node in first["cluster"]["nodes"]} == by_id
    for record in [one for one in aws.billing() if by_id[one.id] in (0, 3, 69)]:
        aws.profile.preempt(aws.emulator, record)
    assert len(aws.succeed()["created"]) == 3
    assert aws.billing()[-1].order["tags"]["gpufleet-ranks"] == "0,3,69"


def test_a_node_whose_index_is_off_the_list_stays_visible_and_removable(aws):
    aws.up(count=2)
    aws.billing()[1].order["launch_index"] = 5
    assert [node["rank"] for node in aws.clusters()[0]["nodes"]] == [0, 5]
    aws.down()
    assert aws.nodes() == 0


def test_no_stock_is_a_500_that_is_not_sent_again(aws):
    aws.emulator.stock |= {"us-east-1a/p5.48xlarge": 16, "us-east-1b/p5.48xlarge": 0}
    result = aws.up(infra=["aws"])
    assert [(one["zone"], one["outcome"]) for one in result["attempts"]] == [
        ("us-east-1a", "capacity"),
        ("us-east-1b", "capacity"),
        ("us-west-2a", "launched"),
    ]
    assert (len(launches(aws)), len(aws.emulator.records), len(aws.sent("CreateSecurityGroup"))) == (3, 3, 2)
    aws.down()
    assert aws.extras() == []


def test_a_throttle_is_a_503_that_is_waited_out(aws):
    aws.inject_fault(aws.profile.create, times=8, **refusal("RequestLimitExceeded", 503))
    assert ("looking for the node" in str(aws.up()["progress"]), len(launches(aws))) == (False, 9)


@pytest.mark.parametrize(
    ("options", "quota"),
    [
        ({"accelerators": "H100:8"}, "'Running On-Demand P instances' (L-417A185B)"),
        ({"accelerators": "L4:8", "spot": True}, "'All G and VT Spot Instance Requests' (L-3819A6DF)"),
    ],
)
def test_a_quota_error_names_the_quota_and_so_does_check(aws, options, quota):
    aws.emulator.become_new_account()
    params = {"name": "train", "state": "present", "count": 2, "ssh_public_keys": public_key(), **options}
    found = preflight.of_launch(aws.drivers(), parse_lifecycle(params, aws.clock.now()), aws.clock)
    assert (found["can_launch"], quota in found["findings"][0]["problem"], aws.writes()) == (False, True, [])
    result = aws.fail("quota", count=2, **options)
    assert (quota in result["msg"], "--desired-value 384" in result["msg"]) == (True, True)
    assert (len(launches(aws)), aws.extras()) == (2, [])  # Once in each region.


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (refusal("Unsupported"), "capacity", "Unsupported"),
        (refusal("PendingVerification"), "quota", "first use of a region"),
        (refusal("InvalidParameterCombination", message="not eligible for Free Tier"), "quota", "paid plan"),
        (refusal("AuthFailure.ServiceLinkedRoleCreationNotPermitted"), "auth", "create-service-linked-role"),
        (refusal("RequestExpired"), "auth", "Log in again"),
        (refusal("InvalidParameterValue"), "invalid", "InvalidParameterValue"),
    ],
)
def test_errors_are_sorted_by_code(aws, fault, kind, words):
    aws.inject_fault(aws.profile.create, **fault)
    assert words in aws.up_fails(kind)["msg"]


def test_a_launch_that_is_accepted_and_then_terminated_says_why(aws):
    aws.emulator.boot_outcomes = ["ok", "fail"]
    assert "Server.InsufficientInstanceCapacity" in aws.up_fails("capacity")["msg"]
    assert aws.nodes() == 0


def test_not_found_is_no_proof_that_a_rollback_is_done(aws):
    aws.once_before("aws", aws.profile.create, lambda: setattr(aws.emulator, "listing_lag", 200))
    aws.emulator.boot_outcomes = ["hang"] * 3
    result = aws.up_fails("timeout", wait_timeout=150)
    assert ("nothing is left billing" in result["msg"], aws.nodes(), aws.extras()) == (True, 0, [])


def test_a_node_that_drops_out_of_one_listing_is_not_gone(aws):
    aws.up()
    empty = wire.xml_reply("DescribeInstancesResponse", {"reservationSet": []}).body
    aws.inject_fault("DescribeInstances/us-east-1", skip=1, times=3, status=200, body=empty)
    aws.inject_fault(aws.profile.delete, times=6, **refusal("InvalidInstanceID.NotFound"))
    assert (len(aws.down()["removed"]), aws.nodes()) == (3, 0)


def test_a_down_just_after_a_launch_finds_the_nodes_that_are_listed_late(aws):
    aws.up()
    aws.emulator.listing_lag = 30
    assert (len(aws.down()["removed"]), aws.nodes(), aws.extras()) == (3, 0, [])


def test_a_region_that_cannot_be_read_is_named_with_the_way_round(aws):
    aws.emulator.use_real_size()
    aws.up()
    aws.emulator.denied = lambda _, region: region == "sa-east-1"
    message = aws.down_fails("auth")["msg"]
    assert ("sa-east-1 cannot be read" in message, "aws_regions" in message, "Zm9v" in message) == (True, True, False)
    aws.emulator.requests.clear()
    aws.down(aws_regions=" US-East-1, us-west-2")
    assert (aws.nodes(), aws.sent("DescribeRegions|sa-east-1")) == (0, [])


def test_spot_is_one_time_priced_by_zone_and_cannot_stop(aws):
    offers = aws.offers(accelerators="H100:8", spot=True, infra=["aws/us-east-1"])["offers"]
    assert [(one["zone"], one["hourly_cost"]) for one in offers] == [("us-east-1a", 22.016), ("us-east-1b", 24.768)]
    first = aws.up(spot=True)
    assert launches(aws)[0]["InstanceMarketOptions"]["SpotOptions"]["SpotInstanceType"] == "one-time"
    assert "cannot be stopped" in aws.fail("unsupported", state="stopped")["msg"]
    (driver,) = aws.drivers()
    preempted, deleted, _ = driver.units("train")
    aws.emulator.preempt(aws.emulator.records[preempted.cloud_id])
    driver.terminate(deleted)
    driver.units("train")
    assert (driver.was_deleted(preempted), driver.was_deleted(deleted)) == (False, True)
    aws.clock.sleep(5)
    assert [node["spot"] for node in aws.succeed()["cluster"]["nodes"]] == [True] * len(ids(first))


def test_a_resumed_node_has_a_new_address_and_a_start_can_lack_stock(aws):
    before = aws.up(count=1)["cluster"]["nodes"][0]
    assert aws.succeed(state="stopped")["cluster"]["hourly_cost"] == 0
    stock = dict(aws.emulator.stock)
    aws.profile.sell_out(aws.emulator)
    assert "InsufficientInstanceCapacity" in aws.fail("capacity")["msg"]
    aws.emulator.stock = stock
    after = aws.succeed()["cluster"]["nodes"][0]
    assert (after["private_ip"], after["public_ip"] != before["public_ip"]) == (before["private_ip"], True)


def test_an_open_reservation_comes_first_and_a_block_only_when_named(aws):
    reserve = aws.emulator.capacity.reserve
    block = reserve("us-east-1b", "p5.48xlarge", 4, reservationType="capacity-block", endDate="2030-01-02T11:30:00Z")
    opened = reserve("us-west-2b", "p5.48xlarge", 3, instanceMatchCriteria="open")
    assert aws.up(name="a", infra=["aws"])["cluster"]["zone"] == "us-west-2b"
    result = aws.up(infra=["aws"], aws_capacity_reservation=block.id, network_tier="best")
    assert "2030-01-02T11:30:00Z" in result["warnings"]
    aws.succeed(count=4)
    assert [record.order["reservation"] for record in aws.billing()] == [opened.id] * 3 + [block.id] * 4
    assert "too few" in aws.fail("capacity", count=5)["msg"]
    assert aws.sent("Purchase|CreateCapacity|CreatePlacementGroup") == []


def test_a_named_reservation_is_used_or_nothing_is_rented(aws):
    later = aws.emulator.capacity.reserve("us-east-1a", "p5.48xlarge", 8, state="scheduled")
    assert "is scheduled" in aws.up_fails("unsupported", aws_capacity_reservation=later.id)["msg"]
    assert "no cr-0123" in aws.up_fails("unsupported", aws_capacity_reservation="cr-0123")["msg"]
    assert aws.writes() == []
    dedicated = aws.emulator.capacity.reserve("us-east-1a", "p5.48xlarge", 8, tenancy="dedicated")
    aws.up(aws_capacity_reservation=dedicated.id)
    assert launches(aws)[0]["Placement"] == {"Tenancy": "dedicated"}


def test_new_nodes_copy_the_old_ones_and_a_difference_is_refused(aws):
    options = {"disk_size": 300, "disk_tier": "high", "labels": {"team": "ml"}, "aws_instance_profile": "gpu-node"}
    aws.up(count=1, owner="ada", **options)
    aws.emulator.storage.publish_images("us-east-1", "20261225")
    aws.succeed(count=2)
    old, new = (record.order for record in aws.billing())
    assert [new[name] for name in ("image", "profile", "groups")] == [
        old[name] for name in ("image", "profile", "groups")
    ]
    assert new["request"]["BlockDeviceMapping"] == old["request"]["BlockDeviceMapping"]
    assert (new["tags"]["team"], new["tags"]["gpufleet-owner"]) == ("ml", "ada")
    assert not aws.succeed(image="deep-learning-24.04", **options)["changed"]
    for option in (
        {"disk_size": 500},
        {"disk_tier": "low"},
        {"image": "ubuntu-24.04"},
        {"network_tier": "best"},
        {"aws_instance_profile": "other"},
    ):
        aws.fail("conflict", **option)
    aws.succeed(labels={"team": "vision"})
    assert {record.order["tags"]["team"] for record in aws.billing()} == {"vision"}


def test_nodes_have_no_credentials_unless_asked_and_get_every_key(aws):
    aws.up(ssh_public_keys=[public_key(1), public_key(2)])
    (body,) = launches(aws)
    assert ("IamInstanceProfile" in body, "KeyName" in body, body["MetadataOptions"]) == (
        False,
        False,
        {"HttpTokens": "required"},
    )


@pytest.mark.parametrize(
    ("options", "name", "user"),
    [
        ({"accelerators": "L4"}, "Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04)", "ubuntu"),
        ({"accelerators": "T4G"}, "Deep Learning ARM64 Base", "ubuntu"),
        ({}, "ubuntu/images/hvm-ssd-gp3/ubuntu-noble", "ubuntu"),
        ({"image": "ubuntu-22.04"}, "ubuntu/images/hvm-ssd-gp2/ubuntu-jammy", "ubuntu"),
        ({"image": "al2023-mine"}, "al2023-mine", "ec2-user"),
    ],
)
def test_the_image_and_its_user(aws, options, name, user):
    aws.emulator.storage.add_image("us-west-2", "al2023-mine", "x86_64", 8, {})
    aws.clock.sleep(5)
    (node,) = aws.succeed(**options)["cluster"]["nodes"]
    image = aws.emulator.things["ami"][aws.billing()[0].order["image"]]
    assert (image.view["name"][: len(name)], node["ssh_user"]) == (name, user)


def test_a_strangers_image_is_never_taken_by_name_and_a_disk_must_hold_its_image(aws):
    aws.emulator.storage.add_image("us-east-1", "golden", "x86_64", 8)
    assert "no image golden" in aws.up_fails("invalid", image="golden")["msg"]
    assert "75 GiB" in aws.up_fails("unsupported", disk_size=50)["msg"]
    assert aws.writes() == []


def test_an_image_holds_the_boot_disk_alone_and_goes_with_its_snapshot(aws):
    aws.up(count=1, volumes=[{"name": "data", "path": "/data", "size": 10, "auto_delete": True}])
    aws.inject_fault("CreateImage", kind="drop", after_write=True)
    run = Run(Request("train"), aws.clock)
    image = images.ensure_image(run, aws.drivers(), "golden")
    assert ("reboots train-head" in run.warnings[0], image.size, len(aws.emulator.every("snap"))) == (True, 100, 1)
    aws.down()
    assert [(one["kind"], one["holds_data"]) for one in aws.describe()["leftovers"]] == [("image", True)]
    assert aws.up(image="golden", infra=["aws"])["cluster"]["region"] == "us-east-1"
    aws.down()
    images.ensure_no_image(run, aws.drivers(), "golden")
    assert aws.extras() == []


def test_skypilots_clusters_are_shown_and_never_changed(aws):
    aws.up(name="ours", count=1)
    for is_head in "01":
        add_instance(
            aws.emulator, aws.billing()[0], {"skypilot-cluster-name": "exp-1a2b", "skypilot-head-node": is_head}
        )
    theirs, _ = aws.clusters(include_skypilot=True)
    assert (theirs["name"], theirs["managed_by"]) == ("exp-1a2b", "skypilot")
    assert [(one["role"], one["accelerator"], one["ssh_user"]) for one in theirs["nodes"]] == [
        ("head", "H100", "ubuntu"),
        ("worker", "H100", "ubuntu"),
    ]
    assert (aws.down(name="exp-1a2b")["changed"], aws.nodes()) == (False, 3)
