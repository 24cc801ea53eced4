"""Cudo: credentials, offers, and the life of its VMs."""

import json

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.clock import iso_time
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from emulated import ids, public_key
from gpufleet_sandbox.clouds.server import Fault
from profiles.cudo import add_vm

pytestmark = pytest.mark.parametrize("on", ["cudo"], indirect=True)

NO_LOGIN = {"cudo_api_key": None, "cudo_project": None}
H100 = "no-luster-1/sapphire-rapids-h100"
CONFIG = """\
configVersion: v0
keys: [{{name: mine, key: {key}}}, {{name: old, key: sk_revoked}}]
contexts:
  - {{name: work, key: mine, project: sandbox-project}}
  - {{name: past, key: old, project: sandbox-project}}
  - {{name: bare, key: mine}}
  - {{name: pasted, key: {key}, project: sandbox-project}}
current-context: work
"""


@pytest.fixture
def config(on, home):
    path = home / ".config/cudo/cudo.yml"
    path.parent.mkdir(parents=True)
    path.write_text(CONFIG.format(key=on.emulator.api_key), encoding="utf-8-sig")
    return path


def sizes(on, **spec):
    return [(offer["cpus"], offer["memory"]) for offer in on.offers(**spec)["offers"]]


def test_credentials_come_from_options_then_variables_then_the_file(on, config, monkeypatch):
    monkeypatch.setenv("PATH", "")  # No cudoctl.
    assert on.up(**NO_LOGIN)["cluster"]["account"] == "sandbox-project"
    assert "context 'work'" in on.drivers(**NO_LOGIN)[0].login.source
    monkeypatch.setenv("CUDOCTL_CONTEXT", "past")
    on.up_fails("auth", **NO_LOGIN)
    on.up(**NO_LOGIN, cudo_config_file=str(config.rename(config.with_name("other.yml"))), cudo_context="work")
    monkeypatch.setenv("CUDO_API_KEY", on.emulator.api_key)
    monkeypatch.setenv("CUDO_PROJECT_ID", "sandbox-project")
    on.up(**NO_LOGIN)
    monkeypatch.setenv("GPUFLEET_CUDO_PROJECT", "another")
    on.up_fails("auth", **NO_LOGIN)
    on.up()


@pytest.mark.parametrize(
    ("context", "damage", "complaint"),
    [
        ("bare", ("", ""), "no project"),
        ("pasted", ("", ""), "name of an entry"),
        ("typo", ("", ""), "work, past"),
        (None, ("current-context: work", ""), "no current-context"),
        (None, ("v0", "v1"), "configVersion"),
        (None, ("name: mine,", "name: [mine,"), "not a YAML mapping"),
    ],
)
def test_a_bad_config_file_is_explained_without_quoting_it(on, config, context, damage, complaint):
    config.write_text(config.read_text().replace(*damage))
    with pytest.raises(FleetError, match=complaint) as caught:
        on.drivers(**NO_LOGIN, cudo_context=context)
    assert (caught.value.kind, on.emulator.api_key in str(caught.value)) == ("auth", False)


def test_half_a_login_is_an_error(on):
    for missing, complaint in (("cudo_api_key", "no API key"), ("cudo_project", "no project")):
        with pytest.raises(FleetError, match=complaint):
            on.drivers(**{missing: None})
    with pytest.raises(FleetError, match="missing"):
        on.drivers(**NO_LOGIN, cudo_config_file="~/nowhere.yml")


def test_another_project_never_reads_as_a_deleted_cluster(on):
    on.up(expect_account={"cudo": "sandbox-billing"})
    assert "cudo_project" in on.down_fails("auth", cudo_project="a/../b")["msg"]
    on.inject_fault(on.profile.list, status=404, body={"code": 5, "message": "Not found"})
    assert "cudo_project" in on.down_fails("auth")["msg"]
    on.down_fails("auth", expect_account={"cudo": "production"})
    assert on.nodes() == 3
    assert on.drivers()[0].fingerprint != on.drivers(cudo_project="other")[0].fingerprint


@pytest.mark.parametrize(
    ("spec", "size"),
    [
        ({"accelerators": "H100:8"}, (96, 384)),  # At most 12 vCPUs a GPU.
        ({"accelerators": "A5000:1"}, (8, 32)),  # At least 8.
        ({"accelerators": "L40S:3", "cpus": 6}, (6, 24)),
        ({"accelerators": "A100-80GB:2", "memory": 32}, (8, 32)),
        ({"accelerators": "A5000:2", "memory": "100+"}, (25, 100)),
        ({"accelerators": "A5000:1", "cpus": 16, "memory": 16}, (16, 16)),
        ({"instance_type": "intel-broadwell", "cpus": "5+"}, (5, 20)),
    ],
)
def test_an_offer_is_sized_within_the_limits_and_costs_what_the_vm_does(on, spec, size):
    (offer,) = on.offers(**spec, disk_size=250)["offers"]
    cluster = on.succeed(**spec, disk_size=250)["cluster"]
    (order,) = [vm.order for vm in on.billing()]
    assert (offer["cpus"], offer["memory"]) == (order["vcpus"], order["memoryGib"]) == size
    assert (cluster["hourly_cost"], order["bootDiskSizeGib"]) == (offer["hourly_cost"], 250)
    assert not on.succeed(**spec, disk_size=250)["changed"]


def test_a_launch_without_hardware_gets_no_gpu_and_no_gpu_image(on):
    assert on.succeed()["cluster"]["nodes"][0]["accelerator"] is None
    on.succeed(count=2)
    assert {(vm.gpus, vm.order["vcpus"], vm.order["bootDiskImageId"]) for vm in on.billing()} == {(0, 2, "ubuntu-2204")}


def test_stock_counts_gpus_vcpus_hosts_and_addresses(on):
    on.emulator.stock[H100] = 20
    assert on.offers(accelerators="H100:8")["offers"][0]["available"] == 2
    assert "at most 2" in on.up_fails("capacity")["msg"]
    assert "at most 0" in on.up_fails("capacity", count=1, accelerators="H100:16")["msg"]
    assert "cpus 100" in on.up_fails("capacity", count=1, cpus=100)["msg"]
    on.emulator.addresses["no-luster-1"] = 1
    assert "at most 1" in on.up_fails("capacity", count=2)["msg"]
    assert on.writes() == []


def test_growth_never_settles_for_a_smaller_node(on):
    on.emulator.catalogue[H100].hosts = 1
    on.up(count=1)
    assert sizes(on, accelerators="H100:8") == [(32, 128)]
    on.fail("capacity", count=2)
    assert on.nodes() == 1


def test_no_limit_may_be_spelled_infinity(on):
    on.emulator.catalogue[H100].vcpus_per_gpu = (1, "Infinity")
    assert sizes(on, accelerators="H100:1", cpus=100) == [(100, 400)]


def test_spot_is_refused_with_the_reason(on):
    assert "no preemptible VMs" in on.up_fails("unsupported", spot=True)["msg"]


def test_a_stopped_cluster_is_said_to_bill_in_full_and_is_resumed_not_rebuilt(on):
    running = on.up()
    stopped = on.succeed(state="stopped")
    assert "billing for stopped nodes, in full" in stopped["warnings"]
    assert stopped["cluster"]["hourly_cost"] == running["cluster"]["hourly_cost"]
    on.emulator.set_status(on.billing()[0], "SUSPENDED")
    grown = on.succeed(count=4)
    assert (grown["resumed"], on.nodes()) == (ids(running), 4)


def test_only_the_given_keys_get_in(on):
    on.up(count=1, ssh_public_keys=[public_key(1), public_key(2)])
    order = on.billing()[0].order
    assert (order["sshKeySource"], order["customSshKeys"]) == ("SSH_KEY_SOURCE_NONE", [public_key(1), public_key(2)])


def test_the_default_image_is_looked_up_and_growth_keeps_it_while_it_lasts(on):
    first, newer = "ubuntu-2204-nvidia-535-docker-v20241017", "ubuntu-2204-nvidia-550-docker-v20250303"
    on.up(count=1)
    on.emulator.images[newer] = ("linux", 20)
    on.succeed(count=2)
    del on.emulator.images[first]
    assert first in on.succeed(count=3)["warnings"]
    assert [vm.order["bootDiskImageId"] for vm in on.billing()] == [first, first, newer]


def test_a_private_image_decides_the_data_centre_and_the_disk(on):
    on.emulator.project.images["tuned"] = {"id": "tuned", "dataCenterId": "gb-bournemouth-1", "sizeGib": 300}
    spec = {"accelerators": "A4000:1", "count": 1}
    assert "disk_size of 300" in on.up_fails("unsupported", **spec, image="tuned", disk_size=50)["msg"]
    assert "not Linux" in on.up_fails("unsupported", **spec, image="windows-11")["msg"]
    assert on.up(**spec, image="tuned")["cluster"]["region"] == "gb-bournemouth-1"
    on.succeed(count=2)
    assert {(vm.order["bootDiskImageId"], vm.order["bootDiskSizeGib"]) for vm in on.billing()} == {("tuned", 300)}
    assert "tuned" in on.fail("conflict", image="debian-12")["msg"]
    assert "300 GiB" in on.fail("conflict", disk_size=100)["msg"]


def test_labels_and_owner_are_set_corrected_and_inherited(on):
    on.up(count=1, labels={"team": "vision", "stage": "dev"}, owner="ml")
    assert on.succeed(labels={"stage": "prod"})["changed"]
    assert on.succeed(count=2)["cluster"]["owner"] == "ml"
    wanted = {"team": "vision", "stage": "prod", "gpufleet-owner": "ml"}
    assert [vm.order["metadata"].items() >= wanted.items() for vm in on.billing()] == [True, True]
    assert not on.succeed(labels={"stage": "prod"}, owner="ml")["changed"]


def test_cudo_enforces_a_date_that_is_added_later_and_moved(on):
    on.up(count=2)
    assert on.succeed(ttl="1h")["cluster"]["expiry_enforced_by"] == "cloud"
    on.succeed(state="extended", ttl="3h")
    on.succeed(count=3)
    assert {vm.order["expires_at"] - int(vm.order["metadata"]["gpufleet-expires"]) for vm in on.billing()} == {0}
    on.clock.sleep(2 * 3600)
    assert on.nodes() == 3
    on.clock.sleep(3700)
    assert (on.nodes(), len(on.reap()["leftovers"]), on.extras()) == (0, 1, [])


def test_a_date_changed_in_the_console_is_the_one_that_counts(on):
    on.up(count=1, ttl="1h")
    order = on.billing()[0].order
    order["expires_at"] += 86400
    on.clock.sleep(7200)
    assert (on.reap()["expired"], on.clusters()[0]["expires_at"]) == ([], iso_time(order["expires_at"]))
    order["expires_at"] = None
    assert on.clusters()[0]["expiry_enforced_by"] == "reaper"


def test_long_names_that_start_alike_do_not_collide(on):
    for name in ("experiment-1-" + "a" * 20, "experiment-1-" + "a" * 19 + "b"):
        on.up(name=name, launch_id="0aaaaa00")
    assert (on.nodes(), len(on.extras())) == (6, 2)


def test_a_resend_that_is_refused_for_the_stock_it_took_adopts_its_vm(on):
    no_hosts = {"code": 3, "message": "There are no hosts available for your specified virtual machine"}
    on.inject_fault(on.profile.create, kind="drop", after_write=True)
    on.inject_fault(on.profile.create, status=400, body=no_hosts)
    assert len(on.up(count=1)["created"]) == on.nodes() == 1


def test_a_strangers_vm_with_our_id_is_neither_adopted_nor_removed(on):
    on.up(name="other", count=1)
    trigger = Fault(on.profile.create)
    on.emulator.before_request = lambda request: (
        trigger.strikes(request) and add_vm(on.emulator, on.billing()[0], request.body["vmId"], {})
    )
    on.up_fails("conflict", count=1)
    assert (on.nodes(), on.sent(on.profile.delete)) == (2, [])


def test_failover_rolls_back_and_uses_new_ids(on):
    on.emulator.boot_outcomes = ["ok", "fail"]
    result = on.up(accelerators="A4000:1", count=2)
    tried = [(attempt["region"], attempt["outcome"]) for attempt in result["attempts"]]
    assert tried == [("no-luster-1", "capacity"), ("gb-bournemouth-1", "launched")]
    assert (len({request.body["vmId"] for request in on.sent(on.profile.create)}), on.nodes()) == (4, 2)
    assert len(on.extras()) == 1


def detail(name, **fields):
    return [{"@type": f"type.googleapis.com/google.rpc.{name}", **fields}]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"code": 3, "message": "Invalid vcpus"}, "invalid"),
        (409, {"code": 9, "message": "Vm cannot be assigned ip from network. Network full"}, "capacity"),
        (429, {"code": 8, "message": "GPU limit", "details": detail("QuotaFailure")}, "quota"),
        (
            429,
            {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "L", "details": detail("QuotaFailure")},
            "quota",
        ),
        (403, {"code": 403, "status": "PERMISSION_DENIED", "message": "Viewers cannot create"}, "auth"),
    ],
)
def test_refusals_in_both_shapes(on, status, body, kind):
    on.inject_fault(on.profile.create, status=status, body=body)
    assert body["message"] in on.up_fails(kind)["msg"]
    assert (len(on.sent(on.profile.create)), on.extras()) == (1, [])


def test_passing_refusals_are_waited_out(on):
    on.inject_fault(on.profile.create, status=429, body={"code": 8, "details": detail("RetryInfo", retryDelay="30s")})
    on.inject_fault(on.profile.create, status=409, body={"code": 10, "message": "Aborted"})
    on.up(count=1)
    assert (30 < max(on.clock.sleeps) < 32, on.nodes()) == (True, 1)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [("credit", -3, "no credit"), ("account_state", "STATE_SUSPENDED_PAYMENT", "SUSPENDED")],
)
def test_the_billing_account_explains_a_refused_create(on, field, value, words):
    setattr(on.emulator, field, value)
    result = on.up_fails("quota", accelerators="A4000:1")
    assert (words in result["msg"], len(result["attempts"])) == (True, 1)


def test_a_busy_vm_is_asked_again_and_a_committed_one_is_reported(on):
    on.up()
    busy, committed, _ = on.billing()
    on.emulator.transition(busy, "MIGRATING", "ACTIVE", 200)
    committed.order["commitmentTerm"] = "COMMITMENT_TERM_1_MONTH"
    result = on.down_fails("conflict")
    assert ("term ends" in result["msg"], [node["cloud_id"] for node in result["still_billing"]]) == (
        True,
        [committed.id],
    )
    assert (on.billing(), len(on.extras())) == ([committed], 1)


def test_a_vm_that_vanishes_before_its_terminate_is_no_error(on):
    on.up(count=1)
    on.once_before("cudo", on.profile.delete, lambda: on.profile.preempt(on.emulator, on.billing()[0]))
    assert len(on.down()["removed"]) == 1


def test_sparse_vms_are_read_and_deleted_ones_are_gone(on):
    on.up(count=1)
    vm = {"metadata": on.billing()[0].order["metadata"], "expireTime": "0001-01-01T00:00:00Z", "nics": None}
    old = {"id": "old", **vm, "state": "DELETED"}
    new = {"id": "new", **vm, "state": "ACTIVE", "publicIpAddress": "", "externalIpAddress": "203.0.113.9"}
    on.inject_fault(on.profile.list, status=200, body={"VMs": [old, new, {"id": "theirs", "metadata": None}]})
    (cluster,) = on.clusters()
    assert [(node["cloud_id"], node["ssh_host"]) for node in cluster["nodes"]] == [("new", "203.0.113.9")]
    assert cluster["expires_at"] is None


def test_skypilots_clusters_are_shown_and_never_touched(on):
    on.up(count=1)
    for name in ("sky-1a2b-worker", "sky-1a2b-head"):
        add_vm(on.emulator, on.billing()[0], name, {})
    add_vm(on.emulator, on.billing()[0], "db-head", {"team": "data"})
    theirs, _ = on.clusters(include_skypilot=True)
    assert (theirs["name"], theirs["managed_by"]) == ("sky-1a2b", "skypilot")
    assert [(node["cloud_id"], node["rank"]) for node in theirs["nodes"]] == [
        ("sky-1a2b-head", 0),
        ("sky-1a2b-worker", 1),
    ]
    assert "sky-1a2b" not in json.dumps(on.clusters())
    assert (on.down(name="sky-1a2b")["changed"], on.nodes()) == (False, 4)
