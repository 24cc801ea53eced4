"""Atlas instances: tags, regions, stock, power and preemption."""

import base64
import contextlib
import json
from unittest.mock import Mock

import pytest
import yaml
from emulated import OneCloud, ids, public_key
from gpufleet_sandbox.clouds.atlas.bodies import authorized_keys

A100 = "a100-pcie-80gb.1x"


@pytest.fixture
def on():
    with contextlib.closing(OneCloud("atlas")) as emulated:
        emulated.spec = {"count": 2, "accelerators": "A100:1"}
        yield emulated


def sell_out_after_the_offers(on, pool, left=0):
    on.once_before("atlas", on.profile.create, lambda: on.emulator.stock.update({pool: left}))


def test_keys_travel_in_cloud_init_which_no_result_shows(on):
    keys = [public_key(1), public_key(2)]
    result = on.up(ssh_public_keys=[f"{key} me@laptop" for key in keys], owner='x"\nruncmd: [reboot]')
    user_data = on.billing()[0].order["userData"]
    assert authorized_keys(user_data) == tuple(keys)
    assert list(yaml.safe_load(base64.b64decode(user_data))) == ["ssh_authorized_keys"]
    shown = json.dumps([result, on.describe()])
    assert (user_data in shown, keys[0] in shown) == (False, False)


def test_nodes_have_a_private_address_alone(on):
    result = on.up()
    assert [(node["public_ip"], node["private_ip"]) for node in result["cluster"]["nodes"]] == [
        (None, record.machines[0].address) for record in sorted(on.billing(), key=on.profile.first_rank)
    ]
    assert "ssh_jump_host" in result["warnings"]
    assert "ssh_jump_host" not in on.up(count=3)["warnings"]


def test_out_of_stock_after_the_201_is_deleted_and_the_next_region_tried(on):
    sell_out_after_the_offers(on, f"eu-north/{A100}", left=1)
    result = on.up()
    assert [(one["region"], one["outcome"]) for one in result["attempts"]] == [
        ("eu-north", "capacity"),
        ("us-east", "launched"),
    ]
    assert "out of stock" in result["attempts"][0]["reason"]
    assert (len(on.emulator.records), [record.pool for record in on.billing()]) == (4, [f"us-east/{A100}"] * 2)


def test_the_out_of_stock_record_of_a_dead_run_is_shown_and_then_replaced(on):
    sell_out_after_the_offers(on, f"eu-north/{A100}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(on.clock, "sleep", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            on.up(count=1)
    on.clock.sleep(10)
    (node,) = on.clusters()[0]["nodes"]
    assert (node["state"], node["cloud_state"]) == ("failed", "out-of-stock")
    on.emulator.stock[f"eu-north/{A100}"] = 1
    assert (on.up(count=1)["removed"], on.nodes()) == ([node["id"]], 1)


@pytest.mark.parametrize("keeps_its_address", [True, False])
def test_a_resume_that_finds_no_stock_deletes_nothing(on, keeps_its_address):
    on.up(count=1)
    on.succeed(state="stopped")
    if not keeps_its_address:
        on.billing()[0].started_at = None
    on.profile.sell_out(on.emulator)
    result = on.up_fails("unavailable", count=1)
    assert result["cluster"]["nodes"][0]["reason"] == "out of stock"
    on.emulator.stock[f"eu-north/{A100}"] = 8
    on.clock.sleep(0 if keeps_its_address else 3600)
    assert "may hold data" in on.up_fails("unavailable", count=1)["msg"]
    assert on.sent(on.profile.delete) == []


def test_offers_carry_the_capacity_and_a_region_with_too_little_is_not_tried(on):
    on.emulator.stock |= {f"eu-north/{A100}": 1, "us-east/h100-hgx-80gb.8x": 20}
    (offer,) = on.offers(accelerators="H100:8")["offers"]
    assert (offer["available"], offer["cpus"], offer["memory"], offer["accelerator_variant"]) == (
        2,
        96,
        960,
        "H100-SXM-80GB",
    )
    assert [one["region"] for one in on.up()["attempts"]] == ["us-east"]
    assert "at most 2" in on.up_fails("capacity", name="b", accelerators="H100:8", count=3)["msg"]


def test_replace_works_in_a_project_that_uses_all_its_capacity(on):
    on.emulator.stock[f"eu-north/{A100}"] = 2
    old = ids(on.up())
    on.up_fails("capacity", count=3)
    on.up_fails("capacity", count=3, replace=old[1:])
    assert (on.up(replace=old[1:])["removed"], on.nodes()) == (old[1:], 2)


def test_both_spellings_of_the_gpu_fields_are_read(on):
    body = [{"name": "h100-hgx-80gb.8x", "cpu": 96, "memory": "1Ti", "gpu_model": "H100_SXM5_80GB", "gpu_count": 8}]
    on.inject_fault(on.profile.offers, status=200, body=body, times=2)
    (offer,) = on.offers(accelerators="H100:8")["offers"]
    assert (offer["region"], offer["memory"]) == ("us-east", 1024)


def test_no_hardware_means_a_small_cpu_node_and_no_price_fails_a_ceiling(on):
    (node,) = on.succeed()["cluster"]["nodes"]
    assert (node["instance_type"], node["accelerator"], node["accelerator_count"]) == ("cpu.2x", None, 0)
    assert not on.succeed(cpus=2, memory=8)["changed"]
    assert "price is unknown" in on.up_fails("capacity", name="b", max_hourly_cost=100)["msg"]


def test_new_nodes_copy_labels_owner_image_and_spot(on):
    spec = {"labels": {"Team.Name": "vision"}, "owner": "Ada <ada@example.com>", "image": "ubuntu24.04", "spot": True}
    on.up(count=1, **spec)
    on.succeed(count=3)
    on.profile.preempt(on.emulator, on.billing()[0])
    cluster = on.succeed()["cluster"]
    assert (cluster["owner"], [node["spot"] for node in cluster["nodes"]]) == (spec["owner"], [True] * 3)
    orders = [record.order for record in on.billing()]
    assert {(one["tags"]["Team.Name"], one["image"], one["preemptible"], one["ephemeral"]) for one in orders} == {
        ("vision", "image://ubuntu24.04", True, False)
    }
    assert len({one["userData"] for one in orders}) == 1
    assert not on.up(count=3, **spec | {"image": "image://ubuntu24.04"})["changed"]


@pytest.mark.parametrize(
    ("requirement", "reason"),
    [
        ({"labels": {"team": "speech"}}, "team: speech"),
        ({"owner": "bob"}, "owner is ada"),
        ({"image": "ubuntu24.04"}, "ubuntu22.04"),
        ({"spot": True}, "spot"),
    ],
)
def test_what_was_fixed_at_launch_is_not_ignored_later(on, requirement, reason):
    on.up(labels={"team": "vision"}, owner="ada")
    assert on.billing()[0].order["tags"]["gpufleet-owner"] == "ada"
    assert reason in on.up_fails("conflict", **requirement)["msg"]


@pytest.mark.parametrize(
    ("requirement", "reason"),
    [
        ({"labels": {"a/b": "c"}}, "key 'a/b'"),
        ({"labels": {"team": "Vision"}}, "value of team"),
        ({"name": "train-"}, "hyphen"),
        ({"disk_size": 500}, "boot disk"),
    ],
)
def test_what_it_cannot_honour(on, requirement, reason):
    assert reason in on.up_fails("unsupported", **requirement)["msg"]
    assert on.writes() == []


def test_a_cluster_is_found_in_any_region_and_never_moves(on):
    on.up(infra=["fluidstack/US-EAST"])
    assert on.up(count=3, infra=["fluidstack/eu-north"])["cluster"]["region"] == "us-east"
    on.emulator.stock[f"us-east/{A100}"] = 3
    assert "never split" in on.up_fails("capacity", count=4)["msg"]
    assert "fluidstack/eu-north" in on.up_fails("capacity", name="b", infra=["fluidstack/mars"])["msg"]


def test_one_unreadable_region_fails_the_listing(on):
    on.up()
    on.inject_fault(on.profile.list, status=404)
    on.down_fails("invalid")
    assert on.nodes() == 2


def test_a_501_is_not_retried_and_means_none_only_if_the_capabilities_agree(on):
    on.emulator.regions["eu-north"].capabilities &= {"projects:list"}
    assert [one["region"] for one in on.up()["attempts"]] == ["us-east"]
    on.emulator.requests.clear()
    on.inject_fault(on.profile.list, status=501, times=99)
    on.down_fails("unsupported")
    assert (len(on.sent(on.profile.list)), on.nodes()) == (2, 2)
    on.emulator.faults.clear()
    on.emulator.regions["us-east"].capabilities.remove("instances:stop")
    assert "lacks that feature" in on.fail("unsupported", state="stopped")["msg"]
    on.down()
    assert on.nodes() == 0


def test_a_region_that_tells_neither_capacity_nor_capabilities_is_still_tried(on):
    on.inject_fault("/capacity$|/capabilities$", status=501, times=99)
    assert {offer["available"] for offer in on.offers()["offers"]} == {None}
    on.up()


def test_a_quota_refusal_moves_on_to_the_next_region(on):
    on.inject_fault(on.profile.create, status=403, body={"message": "exceeded quota: gpus"}, times=2)
    assert [one["outcome"] for one in on.up()["attempts"]] == ["quota", "launched"]


def test_a_404_on_delete_proves_nothing_without_a_listing(on):
    on.up()
    on.inject_fault(on.profile.delete, status=404, times=99)
    assert len(on.down_fails("timeout", wait_timeout=30)["still_billing"]) == 2


def test_workers_stop_alone_and_a_resume_waits_out_stopping(on):
    on.up()
    stopped = on.succeed(state="stopped", workers_only=True)
    assert [node["state"] for node in stopped["cluster"]["nodes"]] == ["running", "stopped"]
    assert "does not publish" in stopped["warnings"]
    on.emulator.transition(on.billing()[0], "stopping", "stopped", 100)
    assert (len(on.up()["resumed"]), len(on.sent("/start$"))) == (2, 2)


def test_listing_costs_the_same_for_any_number_of_nodes(on):
    on.up(count=20)
    on.emulator.requests.clear()
    assert len(on.drivers()[0].units(None)) == 20
    assert len(on.emulator.requests) == on.profile.reads_of_a_second_run
