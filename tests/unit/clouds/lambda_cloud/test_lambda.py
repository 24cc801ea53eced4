"""What is particular to Lambda: its pace, its one key, its rulesets and its Jupyter tokens."""

import contextlib
import copy
import json

import openapi
import pytest
from emulated import OneCloud, ids, public_key
from profiles.base import copy_record


@pytest.fixture
def on():
    with contextlib.closing(OneCloud("lambda")) as emulated:
        yield emulated


def rules(on):
    (ruleset,) = on.emulator.rulesets.values()
    return {(one["protocol"], *one.get("port_range", ()), one["source_network"]) for one in ruleset["rules"]}


def test_runs_keep_the_pace_together_and_meet_no_429(on):
    began = on.clock.now()
    result = on.up(count=8, wait_timeout=30)
    assert 84 <= on.clock.now() - began < 84 * 1.15
    assert any("ordering takes 84s" in line for line in result["progress"])
    on.up(name="second", count=1)
    for _ in range(3):
        on.clusters()
    on.down()
    assert (on.emulator.rate_limited, len(on.sent(on.profile.create))) == (0, 9)


def test_the_pace_holds_without_a_home_to_write_in_and_another_machines_429_is_waited_out(on, home):
    (home / ".local").touch()
    assert "cannot note" in on.up()["warnings"]
    assert on.emulator.rate_limited == 0
    on.succeed(count=4)
    assert (on.emulator.rate_limited > 0, on.nodes()) == (True, 4)


def test_stock_that_runs_out_between_two_launches_takes_all_back(on):
    on.emulator.stock["us-east-1/gpu_8x_h100_sxm5"] = 16
    on.emulator.boot_seconds, on.emulator.unstoppable_seconds = 600, 90
    assert "nothing is left billing" in on.up_fails("capacity")["msg"]
    assert (len(on.emulator.records), on.nodes(), on.extras()) == (2, 0, [])


def test_the_accounts_limit_rules_out_the_whole_cloud(on):
    on.emulator.instance_limit = 0
    result = on.fail("quota", accelerators="A10")
    assert (len(result["attempts"]), "invoices" in result["msg"]) == (1, True)


@pytest.mark.parametrize(
    ("accelerators", "instance_type", "variant"),
    [
        ("H100", "gpu_1x_h100_pcie", "H100-PCIE-80GB"),
        ("H100-SXM:2", "gpu_2x_h100_sxm5", "H100-SXM-80GB"),
        ("A100-80GB:8", "gpu_8x_a100_80gb_sxm4", "A100-SXM-80GB"),
        ("A100:8", "gpu_8x_a100", "A100-SXM-40GB"),
        ("A6000", "gpu_1x_a6000", "RTX-A6000-48GB"),
        ("V100:8", "gpu_8x_v100", "V100-16GB"),
        ("GH200", "gpu_1x_gh200", "GH200-96GB"),
    ],
)
def test_the_gpu_comes_from_the_description(on, accelerators, instance_type, variant):
    offer = on.offers(accelerators=accelerators)["offers"][0]
    assert (offer["instance_type"], offer["accelerator_variant"]) == (instance_type, variant)


def test_a_cluster_has_one_ruleset_and_the_global_rules_stay(on):
    before = copy.deepcopy(on.emulator.global_ruleset)
    on.up(count=1)
    assert rules(on) == {("tcp", 22, 22, "0.0.0.0/0")}
    (ruleset,) = on.emulator.rulesets.values()
    ruleset["rules"].append({"protocol": "icmp", "source_network": "10.0.0.0/8", "description": "mine"})
    result = on.succeed(count=2, ports="9000-9010", allowed_cidrs="203.0.113.0/24", ssh_cidrs="198.51.100.0/24")
    opened = {(protocol, 9000, 9010, "203.0.113.0/24") for protocol in ("tcp", "udp")}
    assert rules(on) == opened | {("tcp", 22, 22, "198.51.100.0/24"), ("icmp", "10.0.0.0/8")}
    assert ("global rules" in result["warnings"], on.succeed(ports="9000-9010")["changed"]) == (True, False)
    assert [record.order["firewall_rulesets"] for record in on.billing()] == [[{"id": ruleset["id"]}]] * 2
    on.down()
    assert (on.extras(), on.emulator.global_ruleset, on.sent("global|firewall-rules$")) == ([], before, [])


def test_jupyter_tokens_reach_no_result_cache_or_log(on, home):
    on.connection["debug_log"] = str(home / "debug.log")
    shown = [on.up(ttl="1h"), on.succeed(state="extended", ttl="2h"), on.describe(include_skypilot=True)]
    shown += [repr(on.drivers()[0].units(None)), on.down()]
    written = "".join(path.read_text() for path in home.rglob("*") if path.is_file())
    assert "jupyter_token" in written
    assert [
        one for one in on.emulator.records.values() if one.order["jupyter_token"] in json.dumps(shown) + written
    ] == []


def test_further_keys_go_through_cloud_init(on):
    on.up(count=1, ssh_public_keys=[public_key(1), public_key(2)])
    (launch,) = on.sent(on.profile.create)
    assert (len(launch.body["ssh_key_names"]), len(on.emulator.keys)) == (1, 1)
    assert public_key(2) in launch.body["user_data"]


def test_a_file_system_decides_the_region_and_outlives_the_cluster(on):
    volume, spec = {"name": "data", "path": "/mnt/data"}, {"accelerators": "A10", "count": 1}
    assert "no file system data" in on.fail("unsupported", volumes=[volume], **spec)["msg"]
    on.emulator.add_file_system("data", "us-west-1")
    assert "existing file systems" in on.fail("unsupported", volumes=[volume | {"size": 10}], **spec)["msg"]
    assert on.writes() == []
    on.succeed(volumes=[volume], **spec)
    cluster = on.succeed(count=2)["cluster"]
    (mounted,) = cluster["nodes"][1]["volumes"]
    assert (cluster["region"], mounted["path"]) == ("us-west-1", "/mnt/data")
    assert mounted["filesystem"] == {"type": "bind", "source": "/lambda/nfs/data"}
    assert [record.order["file_system_names"] for record in on.billing()] == [["data"]] * 2
    on.down(delete_volumes=True)
    assert list(on.emulator.file_systems) == ["data"]


def test_an_image_must_fit_the_processor_and_new_nodes_get_the_same(on):
    assert "processor" in on.fail("unsupported", accelerators="GH200", image="ubuntu-24-04")["msg"]
    on.up(count=1, image="gpu-base-22-04")
    on.succeed(count=2)
    assert on.sent(on.profile.create)[1].body["image"] == {"id": on.billing()[0].order["image"]["id"]}
    assert not on.succeed(image="gpu-base-22-04")["changed"]
    on.fail("conflict", image="gpu-base-24-04")


def test_an_unhealthy_node_stays_unless_it_never_ran_and_a_preempted_one_is_replaced(on):
    first = ids(on.up())
    ill, stillborn, preempted = on.billing()
    on.emulator.set_status(stillborn, "unhealthy")
    stillborn.started_at = None
    on.emulator.preempt(preempted)
    assert on.succeed()["removed"] == first[1:]
    on.emulator.set_status(ill, "unhealthy")
    assert (on.fail("timeout", wait_timeout=60)["removed"], on.nodes()) == ([], 3)


def test_new_tags_keep_the_old_ones_or_the_run_says_that_they_did_not_take(on):
    on.up(count=1, ttl="1h", labels={"team": "ml"})
    on.billing()[0].order["tags"]["theirs"] = "kept"
    on.succeed(labels={"stage": "two"}, owner="ada")
    assert {"team": "ml", "theirs": "kept", "stage": "two", "gpufleet-owner": "ada"}.items() <= on.billing()[0].order[
        "tags"
    ].items()
    assert "lower-case" in on.fail("conflict", labels={"my_team": "ml"})["msg"]
    on.emulator.takes_new_tags = False
    assert "left the instance's tags" in on.fail("unsupported", state="extended", ttl="9h")["msg"]


def test_a_404_for_the_list_is_no_empty_account(on):
    on.up(count=1)
    on.inject_fault(on.profile.list, status=404, body={"error": {"code": "global/not-found", "message": "No."}})
    assert "global/not-found" in on.down_fails("invalid")["msg"]


@pytest.mark.parametrize("text", ["api_key = KEY", '\ufeff# mine\r\n\r\nAPI_KEY="KEY"\r\n'])
def test_the_key_may_come_from_skypilots_file(on, home, text):
    (home / ".lambda_cloud").mkdir()
    (home / ".lambda_cloud/lambda_keys").write_bytes(
        text.replace('KEY"', f'{on.emulator.api_key}"').replace("= KEY", f"= {on.emulator.api_key}").encode()
    )
    del on.connection["lambda_api_key"]
    assert on.clusters() == []


def test_skypilots_clusters_are_shown_and_never_changed(on):
    on.up(name="ours", count=1)
    model = on.billing()[0]
    for role in ("worker", "head"):
        copy_record(on.emulator, model, f"exp-1a2b-{role}").order = model.order | {"tags": {}}
    theirs, _ = on.clusters(include_skypilot=True)
    assert (theirs["name"], theirs["managed_by"], len(theirs["nodes"])) == ("exp-1a2b", "skypilot", 2)
    assert (on.down(name="exp-1a2b")["changed"], on.nodes()) == (False, 3)


def with_later_additions(document):
    """What the vendor has added since that file, under the same version number."""
    schemas, paths, text = document["components"]["schemas"], document["paths"], {"type": ["string", "null"]}

    def fields(part):
        return part["content"]["application/json"]["schema"]["properties"]

    schemas["Instance"]["properties"] |= {"first_healthy": text, "image": {"type": "object"}}
    schemas["InstanceType"]["properties"]["architecture"] = text
    fields(paths["/api/v1/instances"]["get"]["responses"]["200"])["page_token"] = text
    launch = fields(paths["/api/v1/instance-operations/launch"]["post"]["requestBody"])
    fields(paths["/api/v1/instances/{id}"]["post"]["requestBody"])["tags"] = launch["tags"]
    return document


def test_the_traffic_of_a_whole_life_follows_the_vendors_file(on, specs):
    spec = openapi.Spec(with_later_additions(json.loads((specs / "lambda.openapi.json").read_text())))
    on.emulator.exchanges = []
    on.emulator.add_file_system("data", "us-east-1")
    on.emulator.boot_outcomes = ["fail"]
    on.up_fails("capacity")
    options = {"volumes": [{"name": "data", "path": "/data"}], "image": "ubuntu-24-04", "labels": {"team": "ml"}}
    on.up(ttl="1h", ports=80, ssh_public_keys=[public_key(1), public_key(2)], **options)
    on.succeed(count=4, ports=[], allowed_cidrs="10.0.0.0/8")
    on.converge(lambda_api_key="wrong")
    on.once_before("lambda", on.profile.create, lambda: on.profile.sell_out(on.emulator))
    on.up_fails("capacity", name="other")
    on.down()
    assert spec.problems(on.emulator.exchanges) == []
    assert len(spec.operations(on.emulator.exchanges)) == 14
    assert {reply.status for _, reply in on.emulator.exchanges} == {200, 400, 401}
