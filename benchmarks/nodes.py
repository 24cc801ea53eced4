"""Preparing full nodes, which need root."""

from __future__ import annotations

import json
from pathlib import Path

from .measuring import Bench, Cost, median, open_bench, show

OBJECT_STORE_BYTES = 100_000_000


def _rent(bench: Bench, count: int, accelerators: str) -> None:
    """Up to the moment at which every node takes a login."""
    variables = {"cluster_name": "bench", "cluster_count": count, "cluster_accelerators": accelerators}
    bench.tasks({"ansible.builtin.import_role": {"name": "gpufleet.cloud.cluster"}, "vars": variables})


def _up(bench: Bench) -> Cost:
    variables = {"cluster_name": "bench", "ray_object_store_memory": OBJECT_STORE_BYTES}
    return bench.run("ansible-playbook", "gpufleet.cloud.up", "-e", json.dumps(variables))


def _script(bench: Bench) -> Cost:
    (rental,) = bench.clouds["hyperbolic"].billing()
    nodes = [f"{machine.ssh_port}:{machine.address}" for machine in rental.machines]
    return bench.run("bash", Path(__file__).with_name("up_by_hand.sh"), OBJECT_STORE_BYTES, *nodes)


def up_against_a_script(runs: int) -> None:
    scripts, firsts, seconds = [], [], []
    for __ in range(runs):
        with open_bench("hyperbolic", kind="full") as bench:
            _rent(bench, 3, "H100:8")
            scripts.append(_script(bench))
        with open_bench("hyperbolic", kind="full") as bench:
            _rent(bench, 3, "H100:8")
            firsts.append(_up(bench))
            seconds.append(_up(bench))
    script, first = median(scripts), median(firsts)
    show("A shell script forms Ray on 3 nodes", script)
    show("  up does", first, f"{first.seconds / script.seconds:.2f} times the time")
    show("  a second run", median(seconds))


def _node_role(count: int, *flags: str) -> Cost:
    with open_bench("fluidstack", kind="full") as bench:
        _rent(bench, count, "L40")
        play = {"hosts": "all", "gather_facts": False, "vars": {"ansible_pipelining": True}}
        playbook = bench.write("role.yml", [{**play, "roles": ["gpufleet.cloud.node"]}])
        return bench.run("ansible-playbook", "--inventory", "gpufleet.yml", *flags, playbook)


def node_role_growth(runs: int) -> None:
    few, many = (median([_node_role(count) for __ in range(runs)]) for count in (8, 32))
    show("The node role on 8 nodes", few)
    show("  on 32", many, f"{many.seconds / few.seconds:.1f} times the time for 4 times the work")
    forked = median([_node_role(8, "--forks", "8") for __ in range(runs)])
    show("  on 8 with 8 forks, not 5", forked, f"{forked.seconds / few.seconds:.2f} times the time")
