"""The user's own keys and SSH settings."""

import json

import pytest


@pytest.mark.long
def test_the_named_key_goes_before_a_crowded_agents(light):
    light.rent({"name": "train", "accelerators": "L40"})
    assert "IdentitiesOnly" not in light.hostvars()["train-head"]["ansible_ssh_common_args"]
    light.run("ssh-add", "-D")
    for number in range(7):
        light.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", light.home / f"other{number}")
        light.run("ssh-add", light.home / f"other{number}")
    key = str(light.home / ".ssh/id_ed25519")
    fresh = ("-e", json.dumps({"ansible_ssh_args": "-v -o ControlPath=none"}))
    for options in ({"ssh_private_key_file": key}, {}):  # The sandbox names the same key in Ansible's configuration.
        output = light.run(
            "ansible", "all", "-i", light.inventory_file(**options), "-m", "raw", "-a", "true", "-vvv", *fresh
        )
        offered = [line for line in output.splitlines() if "Offering public key" in line]
        assert key in offered[0]


def test_settings_in_group_vars_are_kept_or_named(light):
    light.rent({"name": "train", "accelerators": "L40"})
    (light.home / "group_vars").mkdir()
    light.write("gate", 'touch "$0.used"; exec 3<>"/dev/tcp/$1/$2"; cat <&3 & cat >&3; kill $!')
    arguments = "-o 'ProxyCommand=bash {{ gate }} %h %p' -oStrictHostKeyChecking=no -o ServerAliveInterval=7"
    light.write("group_vars/gpufleet.yml", {"ansible_ssh_common_args": arguments, "ansible_user": "somebody"})
    light.write("group_vars/all.yml", {"gate": str(light.home / "gate")})
    source = light.inventory_file()
    commands = [
        ("ansible", "all", "-i", source, "-m", "raw", "-a", "true"),
        (
            "ansible-playbook",
            "gpufleet.cloud.run",
            "-i",
            light.write("empty.ini", ""),
            "-e",
            "cluster_name=train job_command=true",
        ),
    ]
    for command in commands:
        output = " ".join(light.run(*command, env={"ANSIBLE_SSH_ARGS": "-o ControlPath=none"}).split())
        (light.home / "gate.used").unlink()
        assert "Of your ansible_ssh_common_args, StrictHostKeyChecking is overridden" in output
        assert "Your ansible_user is overridden" in output
