"""Subnets, security groups, placement groups, EFA and its addresses."""

import pytest
from sweep import FAULTS

EFA = {"network_tier": "best"}


def rules(aws, direction="ipPermissions"):
    (group,) = aws.emulator.every("sg")
    found = aws.emulator.network.rules[group.id, direction]
    return {(protocol, first, origin.replace(group.id, "peers")) for protocol, first, _, origin in found}


def addresses(aws):
    return aws.emulator.every("eipalloc")


def test_only_ssh_and_the_peers_come_in_until_ports_are_asked_for(aws):
    closed = {("-1", None, "peers"), ("tcp", "22", "0.0.0.0/0")}
    aws.up()
    assert rules(aws) == closed
    aws.emulator.network.rules[aws.emulator.every("sg")[0].id, "ipPermissions"]["tcp", "5432", "5432", "10.0.0.0/8"] = (
        "mine"
    )
    kept = {("-1", None, "peers"), ("tcp", "22", "198.51.100.0/24"), ("tcp", "5432", "10.0.0.0/8")}
    aws.succeed(ports=8080, allowed_cidrs="203.0.113.0/24", ssh_cidrs="198.51.100.0/24")
    assert rules(aws) == kept | {(protocol, "8080", "203.0.113.0/24") for protocol in ("tcp", "udp")}
    assert not aws.succeed()["changed"]
    aws.succeed(ports=[])
    aws.succeed(ports=9000, count=4)
    assert rules(aws) == kept | {(protocol, "9000", "203.0.113.0/24") for protocol in ("tcp", "udp")}


def test_port_22_and_an_empty_list_of_ranges(aws):
    aws.up(ports=22)
    assert not aws.up(ports=22)["changed"]
    assert "IPv6" in aws.succeed(ports=[], ssh_cidrs="2001:db8::/32")["warnings"]
    assert (aws.succeed()["changed"], any(origin == "0.0.0.0/0" for *_, origin in rules(aws))) == (False, False)


def test_too_many_rules_rent_nothing(aws):
    assert "holds 60" in aws.up_fails("unsupported", ports=list(range(8000, 8060, 2)))["msg"]
    aws.up(ports=list(range(8000, 8058, 2)))
    aws.succeed(ports=list(range(9000, 9058, 2)))
    assert len(rules(aws)) == 60


def test_a_new_cluster_does_not_keep_what_an_old_group_let_in(aws):
    aws.up(count=1, ports=8080)
    aws.profile.preempt(aws.emulator, aws.billing()[0])
    aws.up()
    assert len(rules(aws)) == 2


def test_a_strangers_group_of_our_name_is_left_alone(aws):
    aws.up(count=1)
    aws.emulator.every("sg")[0].tags.clear()
    aws.down()
    assert "is not ours" in aws.up_fails("conflict")["msg"]
    assert len(aws.extras()) == 1


def test_without_a_default_vpc_or_its_gateway_a_subnet_must_be_named(aws):
    aws.emulator.every("rtb", "us-east-1")[0].view["routeSet"].pop()
    assert "no route to an internet gateway" in aws.up_fails("unsupported")["msg"]
    aws.emulator.things["subnet"].clear()
    assert ("aws_subnet" in aws.up_fails("unsupported")["msg"], aws.writes()) == (True, [])


@pytest.mark.parametrize("is_public", [True, False])
@pytest.mark.parametrize("tier", ["standard", "best"])
def test_a_named_subnet_decides_the_zone_and_the_address(aws, is_public, tier):
    subnet = aws.emulator.network.add_vpc("us-west-2", is_public=is_public)[1]
    aws.up(count=1, infra=["aws"], aws_subnet=subnet.id, network_tier=tier)
    cluster = aws.succeed(count=2)["cluster"]
    assert (cluster["zone"], cluster["state"]) == ("us-west-2b", "up")
    assert [bool(node["public_ip"]) for node in cluster["nodes"]] == [is_public] * 2
    assert {record.order["subnet"]["subnetId"] for record in aws.billing()} == {subnet.id}
    assert len(addresses(aws)) == 2 * (is_public and tier == "best")


@pytest.mark.parametrize(
    ("instance_type", "first", "others"),
    [
        ("p5.48xlarge", "efa", 31),
        ("p6-b300.48xlarge", "interface", 16),
        ("p4d.24xlarge", "efa", 3),
        ("p5.4xlarge", "efa", 0),
    ],
)
def test_efa_takes_every_card_and_nodes_still_get_a_public_address(aws, instance_type, first, others):
    nodes = aws.up(accelerators=None, instance_type=instance_type, **EFA)["cluster"]["nodes"]
    record = aws.billing()[0]
    assert [card["interfaceType"] for card in record.order["interfaces"]] == [first] + ["efa-only"] * others
    assert {node["ssh_host"] for node in nodes} == {one.machines[0].ssh_host for one in aws.billing()}
    assert (len(addresses(aws)), ("-1", None, "peers") in rules(aws, "ipPermissionsEgress")) == (3 * bool(others), True)
    assert (record.order["placement_group"], nodes[0]["network_tier"]) == ("gpufleet-train-us-east-1a", "best")
    assert not aws.succeed()["changed"]
    aws.down()
    assert aws.extras() == []


def test_an_address_goes_with_its_node(aws):
    aws.up(**EFA)
    aws.succeed(count=2, allow_shrink=True)
    assert len(addresses(aws)) == 2
    aws.profile.preempt(aws.emulator, aws.billing()[1])
    assert (all(node["public_ip"] for node in aws.succeed()["cluster"]["nodes"]), len(addresses(aws))) == (True, 2)
    aws.down(workers_only=True)
    assert len(addresses(aws)) == 1


def test_too_few_addresses_refuse_before_any_node_is_rented(aws):
    assert "L-0263D0A3" in aws.up_fails("quota", count=6, **EFA)["msg"]
    assert (aws.emulator.records, aws.extras()) == ({}, [])


def test_a_failover_leaves_no_address_or_placement_group_behind(aws):
    aws.emulator.stock["us-east-1a/p5.48xlarge"] = 0
    aws.emulator.listing_lag = 5
    assert aws.up(infra=["aws/us-east-1"], **EFA)["cluster"]["zone"] == "us-east-1b"
    assert (len(addresses(aws)), len(aws.emulator.every("pg"))) == (3, 1)


@pytest.mark.parametrize("call", ["AllocateAddress", "AssociateAddress", "CreatePlacementGroup", "Egress"])
def test_a_lost_reply_leaves_no_address_over(aws, call):
    aws.inject_fault(call, **FAULTS["dropped-reply"])
    aws.up(**EFA)
    assert (len(addresses(aws)), aws.emulator.faults[0].times, aws.succeed()["changed"]) == (3, 0, False)


def test_a_run_that_died_before_the_addresses_is_finished_by_the_next(aws):
    def die():
        raise KeyboardInterrupt

    with aws.at_a_pause(die), pytest.raises(KeyboardInterrupt):
        aws.up(**EFA)
    aws.clock.sleep(60)
    assert all(node["public_ip"] for node in aws.succeed()["cluster"]["nodes"])
    assert len(addresses(aws)) == 3


def test_a_type_without_efa_is_ruled_out_and_a_placement_group_can_be_asked_for_alone(aws):
    assert "needs EFA" in aws.fail("unsupported", instance_type="g6.xlarge", **EFA)["msg"]
    aws.up(aws_placement_group=True)
    aws.succeed(count=4)
    assert {record.order["placement_group"] for record in aws.billing()} == {"gpufleet-train-us-east-1a"}
