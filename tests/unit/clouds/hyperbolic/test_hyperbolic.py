import pytest
from emulated import CREATE, DELETE, ids, public_key, sent, writes
from gpufleet_sandbox.clouds.hyperbolic import VM, Option


@pytest.fixture
def up(emulated):
    def up(outcome="succeed", *args, **params):
        return getattr(emulated, outcome)(*args, **{"clouds": ["hyperbolic"], "accelerators": "H100:8", **params})

    return up


def test_several_nodes_are_one_rental(emulated, up):
    cluster = up(count=3)["cluster"]
    (request,) = sent(emulated.hyperbolic, CREATE)
    assert {key: request.body[key] for key in ("rentalType", "gpuCount", "networkType", "region", "gpuType")} == {
        "rentalType": "bare-metal",
        "gpuCount": 24,
        "networkType": "infiniband",
        "region": "us-central-1",
        "gpuType": "h100",
    }
    assert "termType" not in request.body
    assert [node["private_ip"] for node in cluster["nodes"]] == [one.address for one in emulated.billing()[0].machines]
    assert (cluster["account"], cluster["owner"]) == ("usr_sandbox", "sandbox@example.com")


@pytest.mark.parametrize("requirement", [{"count": 2, "accelerators": "H100:1"}, {"count": 5}])
def test_a_count_that_no_rental_has_is_ruled_out(emulated, up, requirement):
    assert "one rental" in up("fail", "unsupported", **requirement)["msg"]
    assert writes(emulated.hyperbolic) == []


def test_a_rental_cannot_be_taken_apart(emulated, up):
    nodes = ids(up(count=3))
    emulated.hyperbolic.requests.clear()
    up("fail", "unsupported", count=4)
    up("fail", "unsupported", count=2, allow_shrink=True)
    up("fail", "unsupported", replace=nodes[1:2])
    emulated.fail("unsupported", state="absent", workers_only=True)
    assert writes(emulated.hyperbolic) == []
    assert up(replace=nodes)["removed"] == nodes


def test_a_new_key_warns_and_the_rental_names_its_own_key(emulated, up):
    assert "account's default" in up(name="a")["warnings"]
    up(name="b", ssh_public_keys=public_key(2))
    assert "default" not in up(name="c")["warnings"]
    assert [request.body["sshPublicKeyIds"] for request in sent(emulated.hyperbolic, CREATE)] == [[1], [2], [1]]


def test_ports_pick_an_offer_that_opens_them_and_are_fixed(emulated, up):
    old = ids(up(ports=["8080", "9000-9002"]))
    assert emulated.billing()[0].order["customPorts"] == [8080, 9000, 9001, 9002]
    assert "fixed at launch" in up("fail", "unsupported", ports=[7000])["msg"]
    assert "node role" in up(ports=[])["warnings"]
    up(replace=old)
    assert emulated.billing()[0].order["customPorts"] == [8080, 9000, 9001, 9002]
    assert "at most 20" in up("fail", "unsupported", name="b", ports="9000-9020")["msg"]
    up("fail", "unsupported", name="b", ports=[8080], count=2)


def test_network_tier_best_means_infiniband(up):
    assert up(network_tier="best")["cluster"]["nodes"][0]["instance_type"].endswith("infiniband")
    assert "InfiniBand" in up("fail", "unsupported", name="b", accelerators="H200:8", network_tier="best")["msg"]


def test_options_that_cannot_be_rented_are_not_offered(emulated):
    emulated.hyperbolic.catalogue = [
        Option(VM, "h100", "pcie", 1, "off", 1, enabled=False),
        Option(VM, "h100", "pcie", 1, "spot", 1, spot_only=True),
        Option(VM, "h100", "pcie", 1, "empty", 1),
        Option(VM, "rtx-6000-pro", "pcie", 1, "open", 139),
    ]
    emulated.hyperbolic.stock = {"off/h100": 8, "spot/h100": 8, "open/rtx-6000-pro": 8}
    (offer,) = emulated.offers(clouds=["hyperbolic"])["offers"]
    assert (offer["accelerator"], offer["hourly_cost"], offer["cpus"], offer["memory"]) == (
        "RTX-PRO-6000",
        1.39,
        28,
        180,
    )


def test_a_form_factor_that_cannot_be_chosen_is_not_promised(emulated):
    emulated.hyperbolic.catalogue = [
        Option(VM, "h100", form, 1, "ca-east-1", cents) for form, cents in (("pcie", 200), ("sxm5", 400))
    ]
    assert [offer["hourly_cost"] for offer in emulated.offers(clouds=["hyperbolic"])["offers"]] == [4]
    assert emulated.offers(clouds=["hyperbolic"], accelerators="H100-SXM")["offers"] == []


def test_the_reported_user_is_used_unless_overridden(emulated, up):
    emulated.hyperbolic.ssh_user = "root"
    assert up()["cluster"]["nodes"][0]["ssh_user"] == "root"
    assert up(ssh_user="ml")["cluster"]["nodes"][0]["ssh_user"] == "ml"


def test_an_unknown_route_is_not_a_rental_that_is_gone(emulated, up):
    up()
    emulated.fault("hyperbolic", DELETE, status=404, body={"code": "NOT_FOUND", "message": "No such route"}, times=9)
    assert len(emulated.fail("invalid", state="absent")["still_billing"]) == 1


def test_a_nested_error_code_is_understood(emulated, up):
    body = {"error": {"code": -32600, "message": "Top up", "data": {"code": "INSUFFICIENT_BALANCE"}}}
    emulated.fault("hyperbolic", CREATE, status=400, body=body)
    assert len(up("fail", "quota")["attempts"]) == 1


def test_expect_account_guards_every_write(emulated, up):
    up(expect_account={"Hyperbolic": "usr_sandbox"})
    assert "usr_sandbox" in emulated.fail("auth", state="absent", expect_account={"hyperbolic": "usr_other"})["msg"]
    assert len(emulated.billing()) == 1
