"""Preparing full nodes, which need root."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from .measuring import ROOT, Bench, Cost, median, open_bench, show

RELEASE = "add934d"
OBJECT_STORE_BYTES = 100_000_000


def _release() -> Path:
    """A collections path that holds the last release."""
    folder = ROOT / ".cache/bench" / RELEASE
    if not (collection := folder / "ansible_collections/gpufleet/cloud").exists():
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        collection.mkdir(parents=True)
        subprocess.run(["tar", "-x"], cwd=collection, input=archive, check=True)
    return folder


def _up(bench: Bench) -> Cost:
    variables = {"cluster_name": "bench", "ray_object_store_memory": OBJECT_STORE_BYTES}
    return bench.run("ansible-playbook", "gpufleet.cloud.up", "-e", json.dumps(variables))


def _script(bench: Bench) -> Cost:
    (rental,) = bench.clouds["hyperbolic"].billing()
    nodes = [f"{machine.ssh_port}:{machine.address}" for machine in rental.machines]
    return bench.run("bash", Path(__file__).with_name("up_by_hand.sh"), OBJECT_STORE_BYTES, *nodes)


def up_against_a_script(runs: int) -> None:
    scripts, firsts = [], []
    for __ in range(runs):
        with open_bench("hyperbolic", kind="full") as bench:
            bench.rent(3, "H100:8")
            scripts.append(_script(bench))
        with open_bench("hyperbolic", kind="full") as bench:
            bench.rent(3, "H100:8")
            firsts.append(_up(bench))
    script, first = median(scripts), median(firsts)
    show("A shell script forms Ray on 3 nodes", script)
    show("  up does", first, f"{first.seconds / script.seconds:.2f} times the time")


def a_second_up_against_the_release(runs: int) -> None:
    costs = []
    for collections in (_release(), ROOT / "collections"):
        with open_bench("hyperbolic", kind="full") as bench:
            bench.environment["ANSIBLE_COLLECTIONS_PATH"] = str(collections)
            bench.rent(3, "H100:8")
            _up(bench)
            costs.append(median([_up(bench) for __ in range(runs)]))
    then, now = costs
    show(f"A second up on 3 nodes, at {RELEASE}", then)
    show("  today", now, f"{now.seconds / then.seconds:.2f} times the time")


def _node_role(count: int, *flags: str) -> Cost:
    with open_bench("fluidstack", kind="full") as bench:
        bench.rent(count, "L40")
        play = {"hosts": "all", "gather_facts": False, "vars": {"ansible_pipelining": True}}
        playbook = bench.write("role.yml", [{**play, "roles": ["gpufleet.cloud.node"]}])
        return bench.run("ansible-playbook", "--inventory", "gpufleet.yml", *flags, playbook)


def node_role_growth(runs: int) -> None:
    few, many = (median([_node_role(count) for __ in range(runs)]) for count in (8, 32))
    show("The node role on 8 nodes", few)
    show("  on 32", many, f"{many.seconds / few.seconds:.1f} times the time for 4 times the work")
    forked = median([_node_role(8, "--forks", "8") for __ in range(runs)])
    show("  on 8 with 8 forks, not 5", forked, f"{forked.seconds / few.seconds:.2f} times the time")
