"""What `up` leaves on the controller, and what it refuses before renting."""

import json
import re

import pytest
from shell import changed_counts

TRAIN = {"cluster_name": "train", "cluster_count": 2, "cluster_accelerators": "L40", "cluster_engine": "none"}
SHOW_STATS = {"ANSIBLE_SHOW_CUSTOM_STATS": "true"}


def published(output):
    stats = json.loads(re.search(r"RUN: (\{.*\})", output)[1])
    assert list(stats) == ["gpufleet_result"]
    return stats["gpufleet_result"]


def test_ssh_by_name(light):
    config, own_file = light.home / ".ssh/config", light.home / ".ssh/gpufleet.d/train.conf"
    theirs = "ServerAliveCountMax 7\r\nHost *\r\n  User nobody # café\r\n"
    (light.home / "dotfile").write_bytes(theirs.encode())
    config.symlink_to(light.home / "dotfile")
    assert "By name:    ssh train-head" in light.playbook("up", cluster_ssh_config="yes", **TRAIN)
    assert (config.is_symlink(), config.read_bytes().endswith(theirs.encode())) == (True, True)
    # ssh looks for its config in the account's home, not in $HOME.
    assert light.run("ssh", "-F", config, "train-worker-1", "nvidia-smi -L").count("GPU 0") == 1
    for file in (config, light.home / ".ssh/gpufleet"):
        assert "serveralivecountmax 7" in light.run("ssh", "-F", file, "-G", "localhost")

    # Left out, the file follows the cluster. A path gets the same entries.
    team_file = light.write("team config", theirs)
    smaller = TRAIN | {"cluster_count": 1, "cluster_allow_shrink": True, "cluster_ssh_config": team_file}
    light.playbook("up", **smaller)
    assert re.findall(r"(?m)^Host (.*)", own_file.read_text()) == ["train-head"]
    light.run("ssh", "-F", team_file, "train-head", "true")
    assert "serveralivecountmax 7" in light.run("ssh", "-F", team_file, "-G", "localhost")
    assert set(changed_counts(light.playbook("up", **smaller)).values()) == {0}

    light.playbook("down", cluster_name="train", cluster_ssh_config=team_file)
    assert (own_file.exists(), (light.home / "team config").read_bytes()) == (False, theirs.encode())


def test_without_an_ssh_config_the_login_is_the_whole_command(light):
    login = re.search(r"Log in: +(.*)", light.playbook("up", cluster_ssh_config=False, **TRAIN))[1]
    assert "GPU 0" in light.run("bash", "-c", f"{login} nvidia-smi -L")
    assert not (light.home / ".ssh/gpufleet").exists()


def test_a_workflow_can_give_back_what_a_failed_up_rented(light):
    light.rent({"name": "train", "accelerators": "L40", "clouds": "fluidstack"})
    output = light.playbook("up", ok=False, env=SHOW_STATS, **TRAIN | {"cluster_engine": "slurm"})
    result = published(output)
    assert sorted(result) == ["cluster", "created", "launch_id"]
    assert (result["cluster"]["name"], result["created"]) == ("train", [result["cluster"]["nodes"][1]["id"]])
    assert light.fluidstack.api_key not in output
    assert not (light.home / ".ssh/config").exists()
    light.playbook("down", cluster_name="train", cluster_only_launch=result["launch_id"])
    assert list(light.hostvars()) == ["train-head"]


def test_the_launch_is_published_when_renting_itself_fails(records):
    output = records.playbook("up", ok=False, env=SHOW_STATS, cluster_max_hourly_cost=0.01, **TRAIN)
    assert (len(published(output)["launch_id"]), published(output)["created"]) == (8, [])


@pytest.mark.parametrize(
    ("variable", "value", "hint"),
    [
        ("cluster_mesh", "maybe", "is not true or false"),
        ("cluster_ssh_config", "tru", "like ./ssh_config"),
        ("mesh_state", "absent", "takes cluster_mesh"),
        ("mesh_network", "10.0.0", "not an IPv4 range"),
        ("slurm_settings", {"SlurmUser": "root"}, "sets SlurmUser itself"),
    ],
)
def test_bad_input_is_refused_before_any_request(records, variable, value, hint):
    assert hint in records.playbook("up", ok=False, **TRAIN | {variable: value})
    assert records.fluidstack.requests + records.hyperbolic.requests == []
