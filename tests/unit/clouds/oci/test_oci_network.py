"""The shared network, the user's subnet, a cluster's security group and its RDMA fabric."""

import contextlib
import ipaddress

import pytest
from emulated import OneCloud
from gpufleet_sandbox.clouds.oci.tenancy import TENANCY

GROUP = "networksecuritygroup"
STRANGER, OFFICE = "198.51.100.7", "203.0.113.9"
DENIED = {"status": 404, "body": {"code": "NotAuthorizedOrNotFound", "message": "Authorization failed"}, "times": 999}


@pytest.fixture
def on():
    with contextlib.closing(OneCloud("oci")) as emulated:
        emulated.spec |= {"count": 1}
        yield emulated


def open_to(on, source, protocol="6"):
    """Which of some ports the subnet's lists and the groups of the first node admit together."""
    things, vnic = on.emulator.things, on.billing()[0].order["createVnicDetails"]
    lists = things[vnic["subnetId"]].view["securityListIds"]
    rules = [rule for one in lists for rule in things[one].view["ingressSecurityRules"]]
    rules += [rule for one in vnic["nsgIds"] for rule in things[one].notes["rules"] if rule["direction"] == "INGRESS"]

    def admits(rule, port):
        span = (rule.get("tcpOptions") or rule.get("udpOptions") or {}).get("destinationPortRange")
        if rule["protocol"] not in ("all", protocol) or (span and not span["min"] <= port <= span["max"]):
            return False
        if rule["source"].startswith("ocid1."):
            return source == "peer" and rule["source"] in vnic["nsgIds"]
        return ipaddress.ip_address("10.0.0.9" if source == "peer" else source) in ipaddress.ip_network(rule["source"])

    return [port for port in (22, 6379, 8080, 9005) if any(admits(rule, port) for rule in rules)]


def network_parts(on):
    (table,) = on.emulator.all("routetable")
    routes = [rule for rule in table.view["routeRules"] if rule["destination"] == "0.0.0.0/0"]
    return [len(on.emulator.all(kind)) for kind in ("vcn", "internetgateway", "subnet")] + [len(routes)]


def own_subnet(on, **fields):
    (compartment,) = on.emulator.compartments
    vcn = on.emulator.network.add_vcn("us-ashburn-1", {"compartmentId": compartment})
    return on.emulator.network.add_subnet(vcn, {"cidrBlock": "10.9.0.0/24", **fields}).id


def test_the_network_is_made_once_and_stays(on):
    assert len(on.up(check=True)["actions"]) == 8
    on.up()
    assert (open_to(on, STRANGER), open_to(on, "peer")) == ([22], [22, 6379, 8080, 9005])
    assert not any("shared" in action for action in on.up(name="second")["actions"])
    on.down()
    on.down(name="second")
    assert (network_parts(on), on.extras(), on.describe()["leftovers"]) == ([1, 1, 1, 1], [], [])


BUILDING = [
    "^POST .*/vcns",
    "^POST .*/internetGateways",
    "^PUT .*/routeTables",
    "^PUT .*/securityLists",
    "^POST .*/subnets",
]


@pytest.mark.parametrize("step", BUILDING)
def test_a_half_built_network_is_finished_whatever_happens_to_the_reply(on, step):
    on.inject_fault(step, status=400, body={"code": "InvalidParameter", "message": "Not today"})
    assert "Not today" in on.up_fails("invalid")["msg"]
    on.inject_fault(step, kind="drop", after_write=True)
    on.up(ssh_cidrs="203.0.113.0/24")
    assert (network_parts(on), open_to(on, STRANGER), on.emulator.faults[1].times) == ([1, 1, 1, 1], [], 0)


@pytest.mark.parametrize("step", [*BUILDING, "^POST .*/networkSecurityGroups$", "addSecurityRules"])
def test_two_runs_at_once_share_one_network_and_one_group(on, step):
    on.once_before("oci", step, lambda: on.up(count=2))
    on.up(count=3)
    groups = {tuple(record.order["createVnicDetails"]["nsgIds"]) for record in on.billing()}
    assert (network_parts(on), on.nodes(), len(groups)) == ([1, 1, 1, 1], 3, 1)
    assert len(on.emulator.things[groups.pop()[0]].notes["rules"]) == 3
    on.down()
    assert on.extras() == []


def test_a_lost_route_is_restored_beside_the_others_and_a_deleted_network_is_made_anew(on):
    on.up()
    (table,) = on.emulator.all("routetable")
    table.view["routeRules"][0]["destination"] = "192.0.2.0/24"
    on.up(name="second")
    assert [rule["destination"] for rule in table.view["routeRules"]] == ["192.0.2.0/24", "0.0.0.0/0"]
    on.down()
    on.down(name="second")
    on.emulator.things = {key: thing for key, thing in on.emulator.things.items() if thing.kind == "image"}
    on.emulator.network.vcn_limit = 0
    assert "vcn-count" in on.up_fails("quota")["msg"]
    on.emulator.network.vcn_limit = 1
    on.up()
    assert network_parts(on) == [1, 1, 1, 1]


def test_ports_and_sources_change_and_what_is_left_out_stays(on):
    on.up(allowed_cidrs=["203.0.113.0/24", "2001:db8::/32"])
    on.up(ports="8080,9000-9010")
    assert (open_to(on, STRANGER), open_to(on, OFFICE)) == ([22], [22, 8080, 9005])
    assert open_to(on, OFFICE, protocol="17") == [8080, 9005]
    on.up(ssh_cidrs=OFFICE, allowed_cidrs=[])
    on.up(count=2)
    assert (open_to(on, STRANGER), open_to(on, OFFICE), on.up(count=2)["changed"]) == ([], [22], False)
    on.up(count=2, allowed_cidrs="0.0.0.0/0", ssh_cidrs=[])
    assert (open_to(on, OFFICE), on.up(count=2)["changed"]) == ([8080, 9005], False)
    on.up(count=2, ports=[])
    assert (open_to(on, OFFICE), open_to(on, "peer")) == ([], [22, 6379, 8080, 9005])


def test_many_rules_go_in_batches_and_other_peoples_rules_stay(on):
    assert "holds 120" in on.up_fails("unsupported", ports=list(range(1000, 1120, 2)))["msg"]
    on.emulator.page_size = 30
    on.up(ports=list(range(1000, 1100, 2)))
    (group,) = on.emulator.all(GROUP)
    theirs = {"id": "THEIRS", "direction": "INGRESS", "protocol": "6", "source": f"{OFFICE}/32", "tcpOptions": {}}
    group.notes["rules"] = [theirs, *(rule for rule in group.notes["rules"] if rule["protocol"] != "all")]
    on.up(ports=list(range(8000, 8100, 2)))
    assert (len(group.notes["rules"]), group.notes["rules"][0]) == (104, theirs)
    assert (open_to(on, STRANGER), open_to(on, "peer")) == ([22, 8080], [22, 6379, 8080, 9005])


def test_a_group_that_was_left_behind_is_shown_reset_and_reaped(on):
    on.up(ports=8080)
    on.profile.preempt(on.emulator, on.billing()[0])
    assert [one["kind"] for one in on.describe()["leftovers"]] == ["security group"]
    on.up()
    assert (open_to(on, STRANGER), len(on.extras())) == ([22], 1)
    on.profile.preempt(on.emulator, on.billing()[0])
    on.clock.sleep(7200)
    assert (len(on.reap()["leftovers"]), on.extras()) == (1, [])


def test_a_group_that_is_still_in_use_is_outwaited(on):
    on.up()
    on.inject_fault(
        "DELETE .*SecurityGroups", status=412, body={"code": "PreconditionFailed", "message": "VNICs"}, times=6
    )
    on.down()
    assert on.extras() == []


def test_the_users_subnet_gets_the_group_and_is_inherited(on):
    subnet = own_subnet(on, availabilityDomain="Uocm:US-ASHBURN-AD-3")
    result = on.succeed(oci_subnet=[subnet], ssh_cidrs=OFFICE)
    assert (result["cluster"]["zone"], "security lists" in result["warnings"]) == ("US-ASHBURN-AD-3", True)
    on.succeed(count=3)
    assert {record.order["createVnicDetails"]["subnetId"] for record in on.billing()} == {subnet}
    assert (len(on.emulator.all("vcn")), on.emulator.all(GROUP)[0].view["compartmentId"]) == (1, TENANCY)
    on.emulator.requests.clear()
    assert (on.clusters()[0]["state"], on.sent("/vnics/")) == ("up", [])
    assert "oci_subnet" in on.fail("conflict", oci_subnet=[own_subnet(on)])["msg"]
    assert "oci_subnet" in on.up_fails("unsupported", name="b", oci_subnet=[subnet])["msg"]
    on.down()
    assert (on.extras(), subnet in on.emulator.things) == ([], True)


def test_nodes_in_a_private_subnet_go_by_their_private_address(on, monkeypatch):
    monkeypatch.setenv("GPUFLEET_OCI_SUBNET", own_subnet(on, prohibitPublicIpOnVnic=True))
    nodes = on.up(count=3)["cluster"]["nodes"]
    assert {(node["public_ip"], node["ssh_host"]) for node in nodes} == {
        (None, record.machines[0].address) for record in on.billing()
    }


def test_network_tier_best_is_one_compute_cluster(on):
    assert "RDMA" in on.up_fails("unsupported", accelerators="A10", network_tier="best")["msg"]
    on.emulator.boot_outcomes = ["fail"]
    result = on.up(accelerators="A100:8", network_tier="best", count=2)
    assert (len(result["attempts"]), "HPC image" in result["warnings"]) == (2, True)
    on.succeed(count=3)
    (fabric,) = on.emulator.all("computecluster")
    for record in on.billing():
        assert record.order["computeClusterId"] == fabric.id
        assert [plugin["name"] for plugin in record.order["agentConfig"]["pluginsConfig"]] == [
            "Compute HPC RDMA Authentication",
            "Compute HPC RDMA Auto-Configuration",
        ]
    on.fail("conflict", network_tier="standard")
    on.down()
    assert on.extras() == []


def test_a_teardown_needs_no_permission_for_compute_clusters(on):
    on.inject_fault("computeClusters", **DENIED)
    on.up()
    on.down()
    assert on.extras() == []
