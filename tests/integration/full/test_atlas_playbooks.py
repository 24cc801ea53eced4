"""Atlas through real commands. Its nodes have private addresses only, so every login passes the jump host."""

import pytest
import yaml
from ansible_collections.gpufleet.cloud.plugins.modules import fluidstack_instances
from shell import open_shell


def test_the_modules_examples_run_on_atlas_and_show_no_secret():
    with open_shell("records", ["atlas"]) as shell:
        atlas = shell.clouds["atlas"]
        options = {"fluidstack_client_secret": atlas.issuer.client_secret, "fluidstack_regions": ["us-east"]}
        output = shell.tasks(
            yaml.safe_load(fluidstack_instances.EXAMPLES),
            "-vvvv",
            env={"ATLAS_CLIENT_SECRET": ""},
            module_defaults={"group/gpufleet.cloud.all": options},
        )
        assert ([record.order["home"][0] for record in atlas.records.values()], shell.billing()) == (
            ["us-east"] * 2,
            [],
        )
        assert not any(secret in output for secret in (atlas.issuer.client_secret, *atlas.issuer.expiries))


@pytest.mark.full_nodes
def test_the_cluster_role_and_the_inventory_reach_nodes_through_the_jump_host():
    with open_shell("full", ["atlas"]) as shell:
        jump_host = shell.environment["GPUFLEET_SANDBOX_JUMP_HOST"]
        rent = {"hosts": "localhost", "gather_facts": False, "roles": ["gpufleet.cloud.cluster"]}
        ask = {"raw": "echo {{ inventory_hostname }} via ${SSH_CLIENT%% *} at {{ ansible_host }}", "register": "said"}
        visit = {"hosts": "cluster_pair", "gather_facts": False, "tasks": [ask, {"debug": {"var": "said.stdout"}}]}
        spec = {"cluster_name": "pair", "cluster_count": 2, "cluster_ssh_jump_host": jump_host}
        by_role = shell.playbook(shell.write("rent.yml", [rent, visit]), **spec)

        source = shell.inventory_file(ssh_jump_host=jump_host)
        fresh = {"ANSIBLE_SSH_ARGS": "-o ControlMaster=no"}
        by_inventory = shell.playbook(shell.write("visit.yml", [visit]), "-i", source, env=fresh)

        user, _, endpoint = jump_host.partition("@")
        host, _, port = endpoint.partition(":")
        trusting = f"-o UserKnownHostsFile={shell.home}/.ssh/gpufleet_known_hosts"
        login = {"ansible_ssh_common_args": trusting, "ansible_user": user, "ansible_host": host, "ansible_port": port}
        jump_address = shell.ssh(login, "echo $SSH_CONNECTION").split()[2]
        for record in shell.billing():
            name = {"0": "pair-head", "1": "pair-worker-1"}[record.order["tags"]["gpufleet-rank"]]
            line = f"{name} via {jump_address} at {record.machines[0].address}"
            assert (line in by_role, line in by_inventory) == (True, True)
        assert len(shell.billing()) == 2
