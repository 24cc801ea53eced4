"""The controller's own work for a role, on hosts that answer at once."""

from __future__ import annotations

from pathlib import Path

from .measuring import Cost, median, open_bench, show

NODE_ROLE = {"ansible.builtin.import_role": {"name": "gpufleet.cloud.node"}}
# As many tasks as the role has, which do nothing.
PLAIN_TASKS = [{"ansible.builtin.raw": "true", "register": f"result_{number}"} for number in range(6)]


def _on_hosts(count: int, runs: int, *tasks: object) -> Cost:
    with open_bench() as bench:
        head, *workers = ((f"node-{rank}", {"gpufleet_rank": rank}) for rank in range(count))
        groups = {"head": {"hosts": dict([head])}, "worker": {"hosts": dict(workers)}}
        variables = {"ansible_connection": "canned", "ansible_pipelining": True, "gpufleet_cluster": "bench"}
        hosts = bench.write("hosts.json", {"all": {"vars": variables, "children": groups}})
        play = bench.write("role.yml", [{"hosts": "all", "gather_facts": False, "tasks": tasks}])
        bench.environment["ANSIBLE_CONNECTION_PLUGINS"] = str(Path(__file__).with_name("connection_plugins"))
        return median([bench.run("ansible-playbook", "--inventory", hosts, play) for __ in range(runs)])


def role_growth(runs: int) -> None:
    for name, tasks in (("Six plain tasks", PLAIN_TASKS), ("The node role", [NODE_ROLE])):
        few, many = _on_hosts(100, runs, *tasks), _on_hosts(1000, 1, *tasks)
        show(f"{name} for 100 hosts", few)
        growth = f"{many.seconds / few.seconds:.1f} times the time, {many.mib / few.mib:.1f} times the memory"
        show("  for 1,000, once", many, growth)
