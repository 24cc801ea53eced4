import dataclasses
import json

import pytest
from emulated import LIST
from gpufleet_sandbox.clouds.server import Fault
from shell import open_shell

TRAIN = {"name": "big-train", "accelerators": "A100:2", "count": 3, "ttl": "8h"}
METAL = {"name": "metal", "accelerators": "H200:8", "count": 2}


@pytest.fixture(scope="module")
def _fleet():
    with open_shell("records") as shell:
        shell.rent(TRAIN, METAL)
        yield shell


@pytest.fixture
def fleet(_fleet):
    """Two clusters, put back as they were after each test."""
    saved = {
        name: {key: dataclasses.replace(one) for key, one in cloud.records.items()}
        for name, cloud in _fleet.clouds.items()
    }
    yield _fleet
    for name, cloud in _fleet.clouds.items():
        cloud.records, cloud.faults = saved[name], []


def api_error(shell, **options):
    return " ".join(shell.run("ansible-inventory", "-i", shell.inventory_file(**options), "--list", ok=False).split())


def test_hosts_groups_and_variables(fleet):
    listing = fleet.inventory()
    train, metal = ["big-train-head", "big-train-worker-1", "big-train-worker-2"], ["metal-head", "metal-worker-1"]
    assert {name: group["hosts"] for name, group in listing.items() if "hosts" in group} == {
        "gpufleet": train + metal,
        "head": [train[0], metal[0]],
        "worker": train[1:] + metal[1:],
        **dict.fromkeys(("cluster_big_train", "cloud_fluidstack", "gpu_a100"), train),
        **dict.fromkeys(("cluster_metal", "cloud_hyperbolic", "gpu_h200"), metal),
    }
    host, machine = listing["_meta"]["hostvars"]["metal-worker-1"], fleet.hyperbolic.billing()[0].machines[1]
    assert f"HostKeyAlias={host.pop('gpufleet_id')} " in host.pop("ansible_ssh_common_args")
    assert host == {
        "ansible_host": machine.ssh_host,
        "ansible_port": machine.ssh_port,
        "ansible_user": "ubuntu",
        "ansible_ssh_host_key_checking": True,
        "gpufleet_accelerator": "H200",
        "gpufleet_accelerator_count": 8,
        "gpufleet_cloud": "hyperbolic",
        "gpufleet_cluster": "metal",
        "gpufleet_expires_at": None,
        "gpufleet_head": "metal-head",
        "gpufleet_instance_type": "metal.h200.8.ethernet",
        "gpufleet_labels": {},
        "gpufleet_managed_by": "gpufleet",
        "gpufleet_network_tier": None,
        "gpufleet_owner": "sandbox@example.com",
        "gpufleet_private_ip": machine.address,
        "gpufleet_public_ip": machine.ssh_host,
        "gpufleet_rank": 1,
        "gpufleet_region": "us-southeast-3",
        "gpufleet_role": "worker",
        "gpufleet_spot": False,
        "gpufleet_state": "running",
        "gpufleet_volumes": [],
        "gpufleet_zone": None,
    }


def test_options_and_constructed_groups(fleet):
    listing = fleet.inventory(
        clouds=["Hyperbolic "],
        clusters="metal",
        hyperbolic_api_key="{{ lookup('env', 'MY_KEY') }}",
        env={"HYPERBOLIC_API_KEY": "", "MY_KEY": fleet.hyperbolic.api_key},
        hostname_suffix="cloud",
        ssh_jump_host="me@gate:2222",
        ssh_user="ml",
        ssh_private_key_file="~/key",
        compose={"slots": "gpufleet_accelerator_count * 2"},
        groups={"late": "gpufleet_rank > 0 and slots | int == 16"},
        keyed_groups=[{"key": "gpufleet_region", "prefix": "region"}],
    )
    host = listing["_meta"]["hostvars"]["metal-worker-1.hyperbolic"]
    assert listing["late"]["hosts"] == ["metal-worker-1.hyperbolic"]
    assert listing["region_us_southeast_3"] == listing["gpufleet"]
    assert (host["ansible_host"], host["ansible_port"], host["ansible_user"]) == (host["gpufleet_private_ip"], 22, "ml")
    assert (host["ansible_ssh_private_key_file"], host["gpufleet_head"]) == (
        f"{fleet.home}/key",
        "metal-head.hyperbolic",
    )
    assert host["ansible_ssh_common_args"].count("-o User=me -o Port=2222 -W") == 1


def test_nodes_that_are_not_ready(fleet):
    fleet.fluidstack.set_status(fleet.fluidstack.billing()[0], "failed")
    graph = fleet.run("ansible-inventory", "-i", fleet.inventory_file(), "--graph")
    assert "big-train-head (failed)" in " ".join(graph.split())
    assert "big-train-head" not in fleet.hostvars()
    listing = fleet.inventory(include_not_ready=True, address="private")
    assert listing["not_ready"] == listing["cloud_fluidstack"]
    assert (listing["head"]["hosts"], listing["worker"]["hosts"]) == (["metal-head"], ["metal-worker-1"])


def test_one_unreadable_cloud_fails_the_source_and_adds_no_host(fleet):
    fleet.fluidstack.faults.append(Fault(LIST, status=403, skip=1, times=99))
    assert "fluidstack: could not list" in api_error(fleet)
    lenient = {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "0"}
    assert fleet.inventory(env=lenient)["_meta"]["hostvars"] == {}


def test_a_clash_of_names_fails_unless_the_cloud_is_appended(fleet):
    record = fleet.hyperbolic.billing()[0]
    record.name = record.name.replace("metal", "big-train")
    assert "would both be called big-train-head" in api_error(fleet)
    assert len(fleet.hostvars(hostname_suffix="cloud")) == 5


@pytest.mark.parametrize(
    ("options", "hint"),
    [({"cluster": ["metal"]}, "no option cluster"), ({"ssh_jump_host": "-oX=y"}, "[user@]host[:port]")],
)
def test_bad_options(fleet, options, hint):
    assert hint in api_error(fleet, **options)


def test_a_clouds_text_is_never_a_template(fleet):
    record = fleet.hyperbolic.billing()[0]
    record.order = {**record.order, "option": dataclasses.replace(record.order["option"], region="{{ 7*7 }}")}
    cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(fleet.home / "text-cache")}
    source = fleet.inventory_file(compose={"copy": "gpufleet_region"}, **cache)
    for _ in ("live", "cached"):
        output = fleet.run(
            "ansible", "-i", source, "metal-head", "-m", "debug", "-a", "msg={{gpufleet_region}}|{{copy}}"
        )
        assert "{{ 7*7 }}|{{ 7*7 }}" in output


def test_the_cache_saves_requests_follows_the_account_and_holds_no_secret(fleet):
    cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(fleet.home / "cache")}
    first = fleet.inventory(**cache)
    fleet.fluidstack.set_status(fleet.fluidstack.billing()[0], "terminated")
    fleet.fluidstack.requests.clear()
    assert fleet.inventory(**cache) == first
    assert list(fleet.hostvars(clusters=["metal"], **cache)) == ["metal-head", "metal-worker-1"]
    assert fleet.fluidstack.requests == []
    assert "Unauthorized" in api_error(fleet, fluidstack_api_key="another", **cache)

    checks = [{"assert": {"that": f"groups.gpufleet | length == {count}"}} for count in (5, 4)]
    fleet.tasks([checks[0], {"meta": "refresh_inventory"}, checks[1]], "-i", fleet.inventory_file(**cache))
    stored = "".join(path.read_text() for path in (fleet.home / "cache").iterdir()) + json.dumps(first)
    assert "metal-head" in stored
    assert not any(cloud.api_key in stored for cloud in fleet.clouds.values())
