"""Cudo: security groups, networks and disks."""

import ipaddress

import pytest
from gpufleet_sandbox.clouds.base import timestamp
from sweep import Sweep

pytestmark = pytest.mark.parametrize("on", ["cudo"], indirect=True)

OFFICE, STRANGER = "203.0.113.7", "198.51.100.1"
DATA = {"name": "data", "path": "/data", "size": 100}
SCRATCH = {"name": "scratch", "path": "/scratch", "size": 50, "auto_delete": True}


def lets_in(on, source, port, protocol="TCP", direction="INBOUND"):
    """By the cloud's own records, on every VM."""

    def matches(rule):
        first, _, last = rule["ports"].partition(":")
        has_port = int(first) <= port <= int(last) if last else not first or str(port) in first.split(",")
        is_source = ipaddress.ip_address(source) in ipaddress.ip_network(rule["ipRangeCidr"])
        is_kind = rule["protocol"] in ("PROTOCOL_ALL", f"PROTOCOL_{protocol}") and direction in rule["ruleType"]
        return has_port and is_source and is_kind

    groups = [[on.emulator.project.groups[name] for name in vm.order["securityGroupIds"]] for vm in on.billing()]
    (answer,) = {not own or any(matches(rule) for group in own for rule in group["rules"]) for own in groups}
    return answer


def add_disk(on, name, centre="no-luster-1", **fields):
    disk = {"id": name, "dataCenterId": centre, "sizeGib": 100, "vmId": "", "diskState": "READY"}
    on.emulator.project.disks[name] = {**disk, "createTime": timestamp(on.clock.now()), **fields}


def attached(on):
    return sorted(vm.order["storageDiskIds"] for vm in on.billing())


def leftovers(on):
    return sorted((one["kind"], one["cloud_id"], one["holds_data"]) for one in on.describe()["leftovers"])


def test_a_cluster_is_closed_from_its_first_moment_but_to_ssh_and_its_peers(on):
    addresses = [node["public_ip"] for node in on.up()["cluster"]["nodes"]]
    assert all(request.body["securityGroupIds"] for request in on.sent(on.profile.create))
    assert (lets_in(on, STRANGER, 22), lets_in(on, STRANGER, 6379)) == (True, False)
    assert lets_in(on, STRANGER, 443, direction="OUTBOUND")
    assert all(lets_in(on, address, 51820, "UDP") for address in addresses)
    on.succeed(count=2, allow_shrink=True)
    assert [lets_in(on, address, 6379) for address in addresses] == [True, True, False]


def test_ports_and_ranges_are_remembered_changed_and_closed(on):
    on.up(count=1, allowed_cidrs=["203.0.113.0/24", "2001:db8::/32"], ssh_cidrs=[OFFICE])
    assert on.succeed(ports=[80, 8080, "9000-9010"])["changed"]
    on.succeed(count=2)
    assert [lets_in(on, OFFICE, port) for port in (22, 80, 81, 8080, 9005)] == [True, True, False, True, True]
    assert (lets_in(on, STRANGER, 22), lets_in(on, STRANGER, 8080)) == (False, False)
    assert not on.succeed()["changed"]
    assert on.succeed(ports=[], check=True)["changed"]
    assert lets_in(on, OFFICE, 8080, "UDP")
    on.succeed(ports=[])
    assert (lets_in(on, OFFICE, 22), lets_in(on, OFFICE, 8080)) == (True, False)


def test_the_rules_survive_replacing_the_only_node(on):
    on.succeed(replace=on.up(count=1, ports=[8080], ssh_cidrs=[OFFICE])["created"])
    assert (lets_in(on, STRANGER, 22), lets_in(on, STRANGER, 8080)) == (False, True)


def test_a_missing_rule_or_group_is_repaired(on):
    on.up(ports=[8080])
    (group,) = on.emulator.project.groups.values()
    group["rules"] = [rule for rule in group["rules"] if rule["ports"] != "22"]
    assert (on.succeed()["changed"], lets_in(on, OFFICE, 22)) == (True, True)
    on.emulator.project.groups.clear()
    for vm in on.billing():
        vm.order["securityGroupIds"] = []
    on.inject_fault("/attach$", kind="drop", after_write=True)
    assert "was gone" in on.succeed()["warnings"]
    assert (lets_in(on, OFFICE, 22), lets_in(on, OFFICE, 6379)) == (True, False)


def test_a_spoiled_description_opens_nothing(on):
    on.up(count=1, ssh_cidrs=[OFFICE])
    (group,) = on.emulator.project.groups.values()
    group["description"] = group["description"].split()[0]
    assert "ssh_cidrs" in on.fail("conflict")["msg"]
    assert not lets_in(on, STRANGER, 22)
    on.succeed(ports=[], allowed_cidrs=[], ssh_cidrs=[OFFICE])
    group["description"] = "Mine now"
    on.fail("conflict")
    on.down()
    assert len(on.extras()) == 1


def test_a_new_cluster_does_not_get_the_ports_of_an_expired_one(on):
    on.up(ports=[8080], ttl="1h")
    on.clock.sleep(4000)
    on.up()
    assert (lets_in(on, STRANGER, 8080), len(on.extras())) == (False, 1)


def test_a_copy_of_our_group_or_tag_is_not_ours(on):
    on.up(count=1, volumes=[SCRATCH])
    groups = on.emulator.project.groups
    groups |= {f"copy-{index}": {**group, "id": f"copy-{index}"} for index, group in enumerate(groups.values())}
    on.down()
    assert on.extras() == ["group copy-0", "group copy-1"]


def test_a_private_network_is_made_awaited_inherited_and_removed(on):
    on.emulator.change_seconds = 30
    assert "$0.020/h" in on.up(count=1, cudo_private_network=True, check=True)["warnings"]
    assert on.writes() == []
    old = on.up(count=1, cudo_private_network=True)["created"]
    on.succeed(replace=old)
    nodes = on.succeed(count=2)["cluster"]["nodes"]
    (network,) = on.emulator.project.networks
    assert [nic["networkId"] for vm in on.billing() for nic in vm.order["nics"]] == [network, network]
    assert all(node["public_ip"] and lets_in(on, node["private_ip"], 6379) for node in nodes)
    assert not lets_in(on, STRANGER, 6379)
    assert "cudo_private_network" in on.fail("conflict", cudo_private_network=False)["msg"]
    on.down(cudo_private_network=False, cudo_network="nonsense")
    assert on.extras() == []


def test_the_users_network_decides_the_data_centre_and_stays(on):
    network = {"id": "lab", "dataCenterId": "gb-bournemouth-1", "ipRange": "10.0.0.0/29", "state": "ACTIVE"}
    on.emulator.project.networks["lab"] = network
    assert "no network lob" in on.up_fails("unsupported", cudo_network="lob")["msg"]
    assert "gb-bournemouth-1" in on.up_fails("unsupported", cudo_network="lab")["msg"]
    assert on.up(accelerators="A4000:1", cudo_network="lab")["cluster"]["region"] == "gb-bournemouth-1"
    assert "Network full" in on.fail("capacity", count=6)["msg"]
    assert on.nodes() == 3
    on.down()
    assert on.extras() == ["network lab"]


@pytest.mark.parametrize("outcomes", [["fail"], ["ok", "ok", "fail"]], ids=["network", "disk"])
def test_a_failed_network_or_disk_is_rolled_back_before_the_failover(on, outcomes):
    on.emulator.project.setup_outcomes = outcomes
    result = on.up(accelerators="A4000:1", count=2, cudo_private_network=True, volumes=[DATA])
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["capacity", "launched"]
    project = on.emulator.project
    things = [*project.groups.values(), *project.networks.values(), *project.disks.values()]
    assert [thing["dataCenterId"] for thing in things] == ["gb-bournemouth-1"] * 7


def test_disks_follow_their_ranks_and_outlive_the_cluster_unless_auto_delete(on):
    first = on.up(count=2, volumes=[DATA, SCRATCH])
    mounts = first["cluster"]["nodes"][1]["volumes"]
    assert [(one["path"], one["size"]) for one in mounts] == [("/data", 100), ("/scratch", 50)]
    assert not on.succeed(volumes=[DATA, SCRATCH])["changed"]
    on.succeed(count=3, replace=first["created"][:1])
    assert attached(on) == [[f"data-{rank}", f"scratch-{rank}"] for rank in range(3)]
    assert len(on.sent("POST .*/disks$")) == 6
    on.emulator.page_size = 2
    on.down()
    assert leftovers(on) == [("disk", f"data-{rank}", True) for rank in range(3)]
    on.clock.sleep(7200)
    assert not on.reap()["changed"]
    on.emulator.boot_outcomes = ["fail"]
    on.up_fails("capacity", count=4, volumes=[DATA])
    assert sorted(on.emulator.project.disks) == ["data-0", "data-1", "data-2"]
    on.up(name="next", count=2, volumes=[{"name": "data", "path": "/data"}])
    assert attached(on) == [["data-0"], ["data-1"]]


@pytest.mark.parametrize(
    ("volumes", "words"),
    [
        ([DATA, SCRATCH], "no volume scratch"),
        ([{**DATA, "size": 200}], "100 GiB"),
        ([{**DATA, "auto_delete": True}], "auto_delete"),
    ],
)
def test_other_volumes_than_the_clusters_are_a_conflict(on, volumes, words):
    on.up(count=1, volumes=[DATA])
    assert words in on.fail("conflict", volumes=volumes)["msg"]


def test_a_disk_of_the_users_is_used_and_never_deleted_or_listed(on):
    add_disk(on, "scratch", "gb-bournemouth-1")
    result = on.up(count=1, accelerators="A4000:1", volumes=[SCRATCH])
    assert (result["cluster"]["region"], attached(on)) == ("gb-bournemouth-1", [["scratch"]])
    assert (result["cluster"]["nodes"][0]["volumes"][0]["size"], "stays" in result["warnings"]) == (100, True)
    assert "only one node" in on.fail("unsupported", count=2)["msg"]
    on.down()
    assert (on.extras(), leftovers(on)) == (["disk scratch"], [])


@pytest.mark.parametrize(
    ("volumes", "disk", "words"),
    [
        ([{**DATA, "size": None}], None, "no disk data-0"),
        ([{**DATA, "mode": "read_only"}], None, "no disk data-0"),
        ([{**DATA, "type": "instance"}], None, "instance storage"),
        ([{**DATA, "tier": "high"}], None, "one tier"),
        ([{**DATA, "name": "d" * 29}], None, "30 characters"),
        ([DATA, {**SCRATCH, "size": 101}], None, "by size"),
        ([DATA], {"sizeGib": 10}, "10 GiB"),
        ([DATA], {"centre": "ca-montreal-3"}, "ca-montreal-3"),
    ],
)
def test_a_volume_that_cannot_be_had_is_refused_before_any_write(on, volumes, disk, words):
    if disk:
        add_disk(on, "data-0", **disk)
    assert words in on.up_fails("unsupported", volumes=volumes)["msg"]
    assert on.writes() == []


def test_another_clusters_disk_is_not_taken(on):
    on.up(name="first", count=1, volumes=[DATA])
    assert "attached to first-" in on.up_fails("unsupported", volumes=[DATA])["msg"]


def test_what_an_expired_cluster_leaves_is_shown_and_reaped(on):
    on.up(count=1, ttl="1h", cudo_private_network=True, volumes=[DATA, SCRATCH])
    on.clock.sleep(4000)
    assert [kind for kind, *_ in leftovers(on)] == ["disk", "disk", "network", "security group"]
    assert on.reap()["errors"] == []
    assert (leftovers(on), len(on.extras())) == ([("disk", "data-0", True)], 2)


@pytest.mark.parametrize("name", ["train", "other"])
def test_an_auto_delete_disk_that_is_taken_over_to_keep_is_kept(on, name):
    on.up(count=1, ttl="1h", volumes=[SCRATCH])
    on.clock.sleep(4000)
    on.up(name=name, count=1, volumes=[{**SCRATCH, "auto_delete": False}])
    on.down(name=name)
    on.reap()
    assert list(on.emulator.project.disks) == ["scratch-0"]


def test_a_stale_tag_claims_neither_a_strangers_disk_nor_a_new_one(on):
    on.up(count=2, ttl="1h", volumes=[SCRATCH])
    on.clock.sleep(4000)
    on.extras()
    on.emulator.project.disks.clear()
    on.up(name="other", count=1, volumes=[{**SCRATCH, "auto_delete": False}])
    add_disk(on, "scratch-1")
    on.down()
    on.down(name="other")
    assert sorted(on.emulator.project.disks) == ["scratch-0", "scratch-1"]
    assert [(one["cluster"], one["cloud_id"]) for one in on.describe()["leftovers"]] == [("other", "scratch-0")]


def test_a_disk_that_cannot_be_deleted_keeps_its_tag(on):
    on.up(count=1, volumes=[SCRATCH])
    on.inject_fault("DELETE .*/disks/", status=403, body={"code": 7, "message": "No"})
    on.down_fails("auth")
    assert leftovers(on) == [("disk", "scratch-0", False)]


def test_pages_that_count_from_zero_are_all_read(on):
    on.up(name="a", count=1)
    on.up(name="b", count=1)
    for number, group in enumerate(on.emulator.project.groups.values()):
        body = {"securityGroups": [group], "pageNumber": number, "pageSize": 1, "totalCount": 2}
        on.inject_fault("GET .*/security-groups$", status=200, body=body)
    assert [resource.mark.cluster for resource in on.drivers()[0].resources(None)] == ["a", "b"]
    assert [request.query.get("pageNumber") for request in on.sent("GET .*/security-groups$")[:2]] == [None, "1"]


@pytest.mark.parametrize(
    ("overtaken_at", "volumes"), [("security-groups", []), ("networks", []), ("disks", [SCRATCH]), ("vm", [SCRATCH])]
)
def test_a_run_beside_this_one_ends_with_one_of_everything(on, overtaken_at, volumes):
    spec = {"count": 1, "cudo_private_network": True, "ports": [8080], "volumes": volumes}
    on.once_before("cudo", f"POST .*/{overtaken_at}$", lambda: on.up(**spec))
    on.up(**spec)
    assert (on.nodes(), len(on.extras()), on.up(**spec)["changed"]) == (1, 3 + 2 * len(volumes), False)
    on.down()
    assert on.extras() == []


@pytest.mark.parametrize("fault", ["dropped-reply", "death"])
def test_every_request_for_a_network_and_disks_survives(on, fault):
    sweep = Sweep(on, fault)
    launch, *_, teardown = sweep.stages
    launch.options.update(cudo_private_network=True, volumes=[SCRATCH])
    sweep.stages = [launch, teardown]
    assert sweep.run() > 30
