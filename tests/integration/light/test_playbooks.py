"""The playbooks on light nodes, which need no privileges."""

import dataclasses
import json
import re

import asyncssh
import pytest
from emulated import writes
from shell import changed_counts

TRAIN = {"cluster_name": "train", "cluster_count": 3, "cluster_accelerators": "A100:2", "cluster_engine": "none"}


def test_from_up_to_down(light):
    typed = ["cluster_name=train", "cluster_count=3", "cluster_accelerators=a100:2", "cluster_clouds=FluidStack"]
    up = [word for pair in [*typed, "cluster_ttl=8h", "cluster_engine=none", "cluster_image="] for word in ("-e", pair)]
    assert "create 3 x A100_PCIE_80GB.2" in light.playbook("up", *up, "--check")
    assert writes(light.fluidstack) == []

    output = light.playbook("up", *up)
    assert re.search(r"train-worker-2 +running +A100:2", output)
    assert re.search(r"Cost: +\$10.80/h\nExpires: +20\S+Z \(in [78]h", output)
    login = re.search(r"Log in: +(.*)", output)[1]
    assert login == "ssh -F ~/.ssh/gpufleet train-head"
    assert light.run("bash", "-c", f"{login} nvidia-smi -L").count("GPU ") == 2
    assert not (light.home / ".ssh/config").exists()

    assert light.run("ansible", "-i", "gpufleet.yml", "all", "-m", "ping").count('"pong"') == 3
    assert len({host["ansible_port"] for host in light.hostvars().values()}) == 3
    light.fluidstack.requests.clear()
    assert set(changed_counts(light.playbook("up", *up)).values()) == {0}
    assert writes(light.fluidstack) == []

    # The state is the playbook's, whatever the extra variables say.
    assert "train is stopped" in light.playbook("stop", *up, "-e", "cluster_state=absent")
    assert "Run up first" in light.playbook("run", ok=False, cluster_name="train", job_command="true")
    assert "train is up" in light.playbook("up", cluster_name="train", cluster_engine="none")
    assert "not a launch id" in light.playbook("down", ok=False, cluster_name="train", cluster_only_launch="")
    assert len(light.billing()) == 3
    assert "train is gone" in light.playbook("down", *up, "-e", "cluster_state=present")
    assert "train" not in (light.home / ".ssh/gpufleet").read_text()
    assert light.billing() == []


def test_a_job_is_a_gang_on_its_own_cluster_only(light):
    light.rent(
        {"name": "train", "count": 3, "accelerators": "H100:8", "clouds": "hyperbolic"},
        {"name": "other", "accelerators": "L40"},
    )
    meeting = light.home / "meeting"
    meeting.mkdir()
    # Each rank ends only when all three have begun, although Ansible has one fork.
    command = f"""touch {meeting}/$RANK
for _ in $(seq 300); do [ -e {meeting}/0 -a -e {meeting}/1 -a -e {meeting}/2 ] && break; sleep 0.1; done
echo "rank=$RANK/$WORLD_SIZE at $MASTER_ADDR:$MASTER_PORT saw $(ls {meeting} | wc -l) ~ 'naïve'"
"""
    strangers = light.write("hosts", "[head]\nweb ansible_host=127.0.0.1 ansible_port=1\n")
    flags = ["--forks=1", "-i", strangers, "-i", "gpufleet.yml"]
    output = light.playbook("run", *flags, cluster_name="train", job_command=command)
    for rank, host in enumerate(["train-head", "train-worker-1", "train-worker-2"]):
        assert f"[{host}] rank={rank}/3 at 127.0.0.1:29500 saw 3 ~ 'naïve'" in output
    assert not re.search(r"\bweb\b|other-head", output)

    output = light.playbook("run", ok=False, cluster_name="train", job_command='echo "said $RANK"; [ $RANK != 2 ]')
    assert "train-worker-2: the job exited with status 1" in output
    assert "said 2" in output
    assert "job_command is not set" in light.playbook("run", ok=False, cluster_name="train")
    assert "cluster_name is not set" in light.playbook("run", ok=False, job_command="true")


def test_the_role_adds_hosts_exactly_as_the_plugin_does_and_jobs_tell_clusters_apart(light):
    dump = light.home / "hostvars.json"
    rent = [
        {"include_role": {"name": "gpufleet.cloud.cluster"}, "vars": {"cluster_name": name, "cluster_count": count}}
        for name, count in (("a", 2), ("b", 1))
    ]
    save = {"copy": {"dest": str(dump), "content": "{{ hostvars | dict2items | items2dict | to_json }}"}}
    variables = {"cluster_accelerators": "{{ 'l40' | upper }}", "cluster_ttl": "{{ lifetime | default(omit) }}"}
    plays = [
        {"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": [*rent, save]},
        {
            "hosts": "gpufleet",
            "gather_facts": False,
            "roles": [{"role": "gpufleet.cloud.job", "job_command": "echo $RANK of $WORLD_SIZE"}],
        },
    ]
    output = light.playbook(light.write("play.yml", plays))
    assert {"[a-head] 0 of 2", "[a-worker-1] 1 of 2", "[b-head] 0 of 1"} <= set(output.splitlines())
    added, listing = json.loads(dump.read_text()), light.inventory()
    for name, variables in listing["_meta"]["hostvars"].items():
        assert {key: added[name][key] for key in variables} == variables
        assert added[name]["group_names"] == sorted(
            group for group in listing if name in listing[group].get("hosts", [])
        )


def test_host_keys_follow_the_node_not_the_address(light):
    light.playbook("up", **TRAIN | {"cluster_count": 1})
    (old,) = light.billing()[0].machines
    old.power_off()
    old.host_key = asyncssh.generate_private_key("ssh-ed25519")
    old.power_on()
    lenient = {"ANSIBLE_HOST_KEY_CHECKING": "false"}
    assert "host key has changed" in light.playbook(
        "run", ok=False, env=lenient, cluster_name="train", job_command="id"
    )

    light.rent({"name": "train", "replace": [light.hostvars()["train-head"]["gpufleet_id"]]})
    (new,) = light.billing()[0].machines
    new.inherit_address(old)
    light.playbook("run", cluster_name="train", job_command="id")
    assert [path.name for path in light.home.glob(".ssh/*known_hosts")] == ["gpufleet_known_hosts"]


def test_an_up_that_fails_after_renting_says_that_the_cluster_bills(light):
    output = light.playbook("up", ok=False, **TRAIN | {"cluster_engine": "ray"})
    assert "no passwordless sudo" in output
    assert "rented and billing: $10.80/h" in output
    assert len(light.billing()) == 3


@pytest.mark.parametrize(
    ("variable", "value", "hint"),
    [
        ("cluster_name", "", "needs one"),
        ("cluster_name", "Exp_1", "'exp-1' would do"),
        ("cluster_count", "0", "from 1 to 1000"),
        ("cluster_accelerators", "H100:x", "like H100:8"),
        ("cluster_ports", "70000", "from 1 to 65535"),
        ("cluster_hyperbolic_endpoint", "http://cloud.example", "loopback only"),
        ("cluster_engine", "spark", "ray, slurm, none"),
        ("cluster_address", "nearest", "auto, public, private"),
        ("ray_wheelhouse", "/nowhere", "not a folder"),
    ],
)
def test_bad_input_is_refused_before_any_request(records, variable, value, hint):
    assert hint in records.playbook("up", ok=False, **TRAIN | {variable: value})
    assert records.fluidstack.requests + records.hyperbolic.requests == []


def test_the_demo_refuses_outside_the_sandbox(records):
    assert "make demo" in records.playbook("demo", ok=False, env={"GPUFLEET_SANDBOX_NODES": ""})
    assert records.fluidstack.requests == []


def test_new_nodes_accept_the_private_key_that_was_chosen(light):
    key = light.home / "team key.pem"
    light.run("ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", key)
    light.run("rm", f"{key}.pub")
    light.playbook("up", cluster_ssh_private_key_file=str(key), **TRAIN | {"cluster_count": 1})
    assert [saved.split()[0] for saved in light.fluidstack.keys.values()] == ["ecdsa-sha2-nistp256"]


def test_text_from_a_cloud_or_a_job_is_never_a_template(light):
    light.rent({"name": "train", "accelerators": "H200:8"})
    order = light.billing()[0].order
    order["option"] = dataclasses.replace(order["option"], region="{{ 7*7 }}")
    assert "up on hyperbolic/{{ 7*7 }}." in light.playbook("up", cluster_name="train", cluster_engine="none")
    command = "{% raw %}echo '{{ 6*7 }}'{% endraw %} '{{ gpufleet_region }}'"
    assert "[train-head] {{ 6*7 }} {{ 7*7 }}" in light.playbook("run", cluster_name="train", job_command=command)
