"""How errors read, and how the controller's work grows with the hosts of a role."""

import json
import re

from shell import ROOT

TOO_CHEAP = {"cluster_name": "train", "cluster_accelerators": "H100:8", "cluster_max_hourly_cost": 0.01}


def test_an_error_has_its_cause_a_line_for_each_cloud_and_the_next_step(records):
    output = records.playbook("up", ok=False, **TOO_CHEAP)
    assert re.search(r"(?m)^could not launch train, and nothing is left billing.\n(  \S.*\n){2,}[A-Z].*\n", output)
    assert [len(re.findall(rf"(?m)^  {cloud}\W", output)) for cloud in records.clouds] == [1, 1]
    (result,) = re.findall(r"(?m)^fatal: .* => (.*)", output)
    assert (sorted(json.loads(result)), "fluidstack" in result) == (["changed", "error_kind", "msg"], False)
    assert output.count("skipping:") <= 1


def test_the_cluster_role_keeps_the_whole_failure_for_a_rescue(records):
    role = {"import_role": {"name": "gpufleet.cloud.cluster"}}
    show = {"debug": {"msg": "ruled out: {{ cluster_result.ruled_out | length }} {{ cluster_result.still_billing }}"}}
    assert "ruled out: 2 []" in records.tasks([{"block": [role], "rescue": [show]}], vars=TOO_CHEAP)


def test_a_role_reads_each_hosts_variables_a_fixed_number_of_times(records):
    def reads_for_each(count):
        (log := records.home / "reads").write_text("")
        hosts = [
            (f"n{rank}", {"gpufleet_rank": f"{{{{ lookup('pipe', 'echo >>{log}; echo {rank}') }}}}"})
            for rank in range(count)
        ]
        groups = {"head": {"hosts": dict(hosts[:1])}, "worker": {"hosts": dict(hosts[1:])}}
        variables = {"ansible_connection": "canned", "ansible_pipelining": True}
        inventory = records.write("hosts.yml", {"all": {"vars": variables, "children": groups}})
        env = {"ANSIBLE_CONNECTION_PLUGINS": str(ROOT / "benchmarks/connection_plugins")}
        records.tasks([{"import_role": {"name": "gpufleet.cloud.node"}}], "-i", inventory, env=env, hosts="all")
        return len(log.read_text()) / count

    assert 0 < reads_for_each(8) <= reads_for_each(2)
