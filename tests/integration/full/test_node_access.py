"""Reaching nodes: jump hosts, login users, and the wait for SSH."""

import dataclasses
import json
import re

import pytest
from shell import open_shell

PAIR = {"cluster_name": "pair", "cluster_count": 2, "cluster_accelerators": "H100:8", "cluster_clouds": "hyperbolic"}


@pytest.mark.full_nodes
def test_private_nodes_are_reached_through_jump_hosts_with_the_chosen_key_alone():
    with open_shell("full") as shell:
        jump_host = shell.environment["GPUFLEET_SANDBOX_JUMP_HOST"]
        key = shell.home / "team's 100% key"
        key.write_bytes((shell.home / ".ssh/id_ed25519").read_bytes())
        key.chmod(0o600)
        no_agent = {"SSH_AUTH_SOCK": "", "GPUFLEET_KNOWN_HOSTS_FILE": str(shell.home / "our 100% hosts")}
        rent = {"include_role": {"name": "gpufleet.cloud.cluster"}}
        shell.tasks([rent], env=no_agent, vars={**PAIR, "cluster_ssh_jump_host": jump_host})
        head, _ = shell.hyperbolic.billing()[0].machines
        assert len((shell.home / "our 100% hosts").read_text().splitlines()) == 3

        # Two hops, the second being the head. sshd says where each login came from.
        source = shell.inventory_file(ssh_jump_host=f"{jump_host},ubuntu@{head.address}")
        command = ["ansible", "-i", source, "worker", "-m", "raw", "-a", "echo from $SSH_CLIENT"]
        fresh = no_agent | {"ANSIBLE_SSH_ARGS": "-o ControlMaster=no"}
        assert f"from {head.address} " in shell.run(*command, env=fresh)
        assert "Permission denied" in shell.run(*command, env=fresh | {"ANSIBLE_PRIVATE_KEY_FILE": "/none"}, ok=False)


def test_the_wait_for_ssh_ends_with_a_node_that_the_cloud_has_lost(light):
    light.rent({"name": "a", "count": 2, "accelerators": "L40", "clouds": "fluidstack"})
    fates = dict(zip(("failed", "terminated"), sorted(light.billing(), key=lambda one: one.name), strict=True))
    for record in fates.values():
        record.machines[0].power_off()
    known_hosts = light.home / "trusted/hosts"

    def preempt(_):
        # Its folder is made once the nodes have been listed as running.
        if known_hosts.parent.exists():
            for status, record in fates.items():
                light.fluidstack.set_status(record, status)

    light.fluidstack.before_request = preempt
    # The credential is in module_defaults alone.
    play = {
        "module_defaults": {"group/gpufleet.cloud.all": {"fluidstack_api_key": light.fluidstack.api_key}},
        "vars": {"cluster_name": "a", "cluster_ssh_timeout": 3600},
    }
    variables = {"FLUIDSTACK_API_KEY": "", "GPUFLEET_KNOWN_HOSTS_FILE": str(known_hosts)}
    output = light.tasks([{"import_role": {"name": "gpufleet.cloud.cluster"}}], ok=False, env=variables, **play)
    assert "a-head: the cloud shows it as failed" in output
    assert "a-worker-1: the cloud no longer lists it" in output


def test_the_login_user_is_the_clouds_unless_one_is_given(light, monkeypatch):
    cloud, view = light.fluidstack, light.fluidstack._view  # noqa: SLF001
    create = cloud.nodes.create
    monkeypatch.setattr(cloud.nodes, "create", lambda spec: create(dataclasses.replace(spec, user="fsuser")))
    monkeypatch.setattr(cloud, "_view", lambda record: view(record) | {"username": "fsuser"})
    variables = {"cluster_name": "a", "cluster_accelerators": "L40", "cluster_clouds": "fluidstack"}
    rent = {"import_role": {"name": "gpufleet.cloud.cluster"}, "vars": {"cluster_ssh_timeout": 1}}
    other_user = {**rent, "vars": {**rent["vars"], "cluster_ssh_user": "ml"}, "ignore_errors": True}
    output = light.tasks([rent, other_user], vars=variables)
    assert re.search(r"ml@127.0.0.1: Permission denied.* Put the key that rented it", output)


def test_a_jump_host_that_refuses_the_key_is_named_at_once(light):
    jump_host = light.environment["GPUFLEET_SANDBOX_JUMP_HOST"].replace("jump@", "stranger@")
    variables = {**PAIR, "cluster_engine": "none", "cluster_ssh_jump_host": jump_host, "cluster_ssh_timeout": 3600}
    assert "the jump host cannot be used (stranger@127.0.0.1: Permission denied" in light.playbook(
        "up", ok=False, **variables
    )


def test_text_nested_in_a_volume_is_never_a_template(records):
    mount = {"name": "{{ 7*7 }}", "devices": ["{{ 6*7 }}"], "filesystem": {"source": "{{ 5*7 }}"}}
    records.rent({"name": "a", "accelerators": "L40"})
    cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(records.home / "cache")}
    records.inventory(**cache)
    (stored,) = (records.home / "cache").iterdir()
    content = json.loads(stored.read_text())
    clusters = json.loads(content["__payload__"]) if "__payload__" in content else content
    clusters[0]["nodes"][0]["volumes"] = [mount]
    stored.write_text(json.dumps({"__payload__": json.dumps(clusters)} if "__payload__" in content else clusters))

    source = records.inventory_file(**cache)
    shown = records.run("ansible", "-i", source, "all", "-m", "debug", "-a", "msg={{gpufleet_volumes}}")
    assert [text for text in ("{{ 7*7 }}", "{{ 6*7 }}", "{{ 5*7 }}") if text not in shown] == []
    # AWX stores this listing and feeds it to jobs, so the text must be marked in it.
    (volume,) = records.hostvars(**cache)["a-head"]["gpufleet_volumes"]
    assert volume["devices"] == [{"__ansible_unsafe": "{{ 6*7 }}"}]
