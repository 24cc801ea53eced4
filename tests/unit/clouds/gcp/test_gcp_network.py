"""A GCP cluster's firewall rules, its subnet, and the GPUDirect networks."""

import pytest
from emulated_gcp import IOWA_A, IOWA_B, VIRGINIA, checked_gcp, google_error, outcomes

gcp = pytest.fixture(checked_gcp, name="gcp")
OFFICE, STRANGER = "203.0.113.7", "198.51.100.7"
OFFICE_RANGE = ["203.0.113.0/24"]


def rule(gcp, role):
    ((path, found),) = [
        one for one in gcp.emulator.of_kind("firewalls").items() if "/train-" in one[0] and one[0].endswith(role)
    ]
    return path, found


def test_only_ssh_and_peers_get_in_although_the_default_network_is_open(gcp):
    gcp.up()
    assert (gcp.admits(STRANGER, 22), gcp.admits(gcp.vms()[1], 6379)) == (True, True)
    assert (gcp.admits(STRANGER, 3389), gcp.admits("10.128.0.50", 6379)) == (False, False)


def test_the_rules_equal_what_is_asked_and_keep_what_is_left_out(gcp):
    def admitted():
        return {(one, port) for one in (OFFICE, STRANGER) for port in (22, 8080, 9005) if gcp.admits(one, port)}

    gcp.up(ssh_cidrs=[*OFFICE_RANGE, "2001:db8::/32"], allowed_cidrs=OFFICE_RANGE)
    assert admitted() == {(OFFICE, 22)}
    launch = gcp.succeed(ports=[8080, "9000-9010"])
    assert admitted() == {(OFFICE, 22), (OFFICE, 8080), (OFFICE, 9005)}
    assert gcp.admits(OFFICE, 8080, "udp")
    assert not gcp.succeed(ports=["9000-9010", 8080], ssh_cidrs=OFFICE_RANGE)["changed"]
    gcp.succeed(replace=[node["id"] for node in launch["cluster"]["nodes"]])
    assert len(admitted()) == 3
    gcp.succeed(ports=[8080], allowed_cidrs=["0.0.0.0/0"], ssh_cidrs=[])
    assert (admitted(), gcp.succeed()["changed"]) == ({(OFFICE, 8080), (STRANGER, 8080)}, False)
    gcp.succeed(allowed_cidrs=[])
    assert admitted() == set()
    gcp.succeed(ports=[], allowed_cidrs=["0.0.0.0/0"])
    assert len(gcp.extras()) == 3


def test_a_rule_that_is_missing_or_changed_is_repaired(gcp):
    gcp.up()
    del gcp.emulator.things[rule(gcp, "ssh")[0]]
    rule(gcp, "peers")[1]["disabled"] = True
    assert (gcp.succeed(check=True)["changed"], gcp.admits(STRANGER, 22)) == (True, False)
    assert "open to everybody again" in gcp.succeed()["warnings"]
    assert (gcp.admits(STRANGER, 22), gcp.admits(gcp.vms()[1], 6379)) == (True, True)


def test_a_new_cluster_does_not_inherit_the_ports_of_an_expired_one(gcp):
    gcp.up(ports=[8080], ttl="1h")
    gcp.clock.sleep(3700)
    gcp.up()
    assert not gcp.admits(STRANGER, 8080)


def test_a_rule_without_our_mark_is_left_alone(gcp):
    gcp.up()
    path, ssh = rule(gcp, "ssh")
    copy = gcp.emulator.add(path.rpartition("/")[0], ssh | {"name": "train-copy"})
    ssh["description"] = "Mine now"
    gcp.refuses("lacks our mark", "conflict")
    gcp.down()
    assert gcp.extras() == [path, copy]


def test_a_shared_vpc_has_the_rules_in_its_host_project_and_a_teardown_finds_them(gcp):
    gcp.emulator.host_project = "host"
    gcp.emulator.networks.add_network("host", "shared")
    launch = gcp.up(gcp_subnet="projects/host/regions/us-east4/subnetworks/shared")
    assert (outcomes(launch), gcp.admits(STRANGER, 22)) == ([(VIRGINIA, "launched")], True)
    assert [path.split("/")[1] for path in gcp.extras()] == ["host"] * 3
    path, ssh = rule(gcp, "ssh")
    description = ssh["description"].replace("sandbox-project", "sibling-project")
    siblings = gcp.emulator.add(path.rpartition("/")[0], ssh | {"name": "train-abcdef-ssh", "description": description})
    gcp.succeed(count=3)
    gcp.down()
    assert gcp.extras() == [siblings]


def test_a_network_whose_rules_others_keep_needs_no_right_to_them(gcp):
    gcp.emulator.host_project = "host"
    gcp.emulator.networks.add_network("host", "shared")
    gcp.inject_fault("/host/global/firewalls", times=99, **google_error(403, "forbidden"))
    shared = {"gcp_network": "projects/host/global/networks/shared"}
    gcp.refuses("firewall rules", "auth", **shared)
    gcp.refuses("gcp_manage_firewall", ports=[80], gcp_manage_firewall=False, **shared)
    gcp.up(gcp_manage_firewall=False, **shared)
    gcp.refuses("gcp_manage_firewall", "conflict", ports=[80])
    assert (gcp.succeed()["changed"], gcp.extras()) == (False, [])
    assert "host project" in gcp.down()["warnings"]


def test_a_missing_or_ambiguous_subnet_is_named(gcp):
    gcp.refuses("no subnet of the network lab", "invalid", gcp_network="lab")
    subnets = f"{gcp.emulator.root}/regions/us-central1/subnetworks"
    gcp.emulator.add(
        subnets, gcp.emulator.find(f"{subnets}/default") | {"name": "second", "ipCidrRange": "10.9.0.0/24"}
    )
    gcp.refuses("gcp_subnet must say which", infra=["gcp/us-central1"])
    gcp.refuses("no subnet in us-east4", infra=["gcp/us-east4"], gcp_subnet="second")
    gcp.up(gcp_subnet="second")


@pytest.mark.parametrize(
    ("spec", "types", "networks", "mtu"),
    [
        ({"instance_type": "a3-highgpu-8g"}, ["GVNIC"] * 5, 4, 8244),
        ({"instance_type": "a3-megagpu-8g"}, ["GVNIC"] * 9, 8, 8244),
        ({"accelerators": "B200:8", "spot": True}, ["GVNIC"] * 2 + ["MRDMA"] * 8, 2, 8896),
    ],
)
def test_the_gpudirect_networks_are_built_and_removed_in_order(gcp, spec, types, networks, mtu):
    gcp.emulator.find(f"{gcp.emulator.root}/regions/us-central1/subnetworks/default")["ipCidrRange"] = "192.168.0.0/16"
    assert "NCCL plugin" in gcp.succeed(network_tier="best", **spec)["warnings"]
    gcp.succeed(count=2)
    assert not gcp.succeed()["changed"]
    for vm in gcp.vms():
        assert [nic["nicType"] for nic in vm["networkInterfaces"]] == types
        assert not any("accessConfigs" in nic for nic in vm["networkInterfaces"][1:])
    ours = [gcp.emulator.things[path] for path in gcp.extras()]
    assert [one["mtu"] for one in ours if "mtu" in one] == [mtu] * networks
    data_rules = [one for one in ours if "-data" in one["name"]]
    assert len(data_rules) == types.count("GVNIC") - 1
    assert not any("0.0.0.0/0" in one["sourceRanges"] for one in data_rules)
    gcp.emulator.add(f"{gcp.emulator.root}/global/firewalls", data_rules[0] | {"name": "by-policy", "description": ""})
    gcp.down()
    assert gcp.order_of(*(f"^DELETE .*/{kind}/" for kind in ("instances", "firewalls", "subnetworks", "networks")))
    assert gcp.extras() == []


def test_failover_removes_one_zones_networks_before_it_builds_the_next(gcp):
    gcp.emulator.stock[f"{IOWA_A}/nvidia-h200-141gb"] = 8
    gcp.emulator.networks.network_quota = 3
    launch = gcp.up(accelerators="H200:8", spot=True, network_tier="best")
    assert outcomes(launch) == [(IOWA_A, "capacity"), (IOWA_B, "launched")]
    profiles = [one.get("networkProfile", "") for one in gcp.emulator.of_kind("networks").values()]
    assert [one.rpartition("/")[2] for one in profiles if one] == [f"{IOWA_B}-vpc-roce"]


def test_networks_that_cannot_be_had_leave_nothing(gcp):
    gcp.refuses("network_tier best needs one of a3-highgpu-8g", network_tier="best")
    gcp.emulator.networks.network_quota = 3
    assert outcomes(gcp.up_fails("quota", accelerators="H100:8", network_tier="best")) == [(IOWA_A, "quota")]
    assert gcp.extras() == []
