"""Reaching nodes: jump hosts, login users, and the wait for SSH."""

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
