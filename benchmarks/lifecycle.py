"""Launching and tearing down."""

from __future__ import annotations

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from gpufleet_sandbox.clouds import NAMES
from gpufleet_sandbox.clouds.aws.catalogue import REGIONS
from gpufleet_sandbox.clouds.hyperbolic import METAL, Hyperbolic, Option

from .measuring import ROOT, Bench, Cost, median, open_bench, show

NODES, REQUEST_SECONDS, BOOT_SECONDS = 32, 0.2, 5
LAMBDA_NODES, LAMBDA_LAUNCH_SECONDS = 16, 12
SKYPILOT = "skypilot==0.14.1"
GPUS = {"hyperbolic": "B300:8", "cudo": "A4000:1"}


def _one_cycle(bench: Bench, count: int, accelerators: str) -> tuple[Cost, Cost, Cost]:
    """A launch, the same again, and the teardown."""
    launch = bench.cluster(count=count, accelerators=accelerators)
    assert bench.nodes() == count
    again = bench.cluster(count=count, accelerators=accelerators)
    teardown = bench.cluster(state="absent")
    assert bench.nodes() == 0
    return launch, again, teardown


def _cycles(
    cloud: str, runs: int, count: int = NODES, *, is_slow: bool = True, is_real_size: bool = False
) -> list[Cost]:
    costs = []
    for __ in range(runs):
        with open_bench(cloud) as bench:
            if isinstance(emulator := bench.clouds[cloud], Hyperbolic):
                emulator.catalogue.append(Option(METAL, "b300", "sxm", 8 * count, "us-central-1", 1000))
                emulator.stock["us-central-1/b300"] = 8 * count
            if is_real_size:
                bench.clouds[cloud].use_real_size()
            if is_slow:
                bench.slow_down(REQUEST_SECONDS, BOOT_SECONDS)
            costs.append(_one_cycle(bench, count, GPUS.get(cloud, "H100:8")))
    return [median(same_step) for same_step in zip(*costs, strict=True)]


def _start_up(runs: int, *tasks: dict[str, object]) -> Cost:
    with open_bench() as bench:
        return median([bench.tasks(*tasks) for __ in range(runs)])


def _skypilots_python() -> Path:
    folder = ROOT / ".cache/bench" / SKYPILOT.replace("==", "-")
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/python", "-m", "pip", "install", "--quiet", SKYPILOT], check=True)
        (folder / "installed").touch()
    return folder / "bin/python"


def _skypilot(bench: Bench, step: str) -> Cost:
    """The provisioner's own time: Python's start and SkyPilot's imports are not counted against it."""
    timing = bench.home / "seconds.json"
    cost = bench.run(_skypilots_python(), Path(__file__).with_name("skypilot_provisioner.py"), step, NODES, timing)
    return replace(cost, seconds=json.loads(timing.read_text()))


def against_skypilot(runs: int) -> None:
    launches, teardowns = [], []
    for __ in range(runs):
        with open_bench("fluidstack") as bench:
            bench.slow_down(REQUEST_SECONDS, BOOT_SECONDS)
            launches.append(_skypilot(bench, "launch"))
            assert bench.nodes() == NODES
            teardowns.append(_skypilot(bench, "teardown"))
    their_launch, their_teardown = median(launches), median(teardowns)
    launch, teardown = _cycles("fluidstack", runs)[::2]
    empty = _start_up(runs)
    show(f"SkyPilot launches {NODES} on FluidStack", their_launch)
    show("  we do", launch, f"{their_launch.seconds / launch.seconds:.1f} times as fast")
    show("SkyPilot tears them down, unconfirmed", their_teardown)
    show("An empty playbook", empty)
    speed = their_teardown.seconds / (teardown.seconds - empty.seconds)
    show("  we do, confirmed", teardown, f"{speed:.1f} times as fast, less the empty playbook")


def _floor(runs: int) -> Cost:
    one_task = _start_up(runs, {"ansible.builtin.ping": {}})
    floor = replace(one_task, seconds=one_task.seconds + BOOT_SECONDS)
    show("Floor: the boot and a one-task playbook", floor)
    return floor


def against_the_floor(runs: int) -> None:
    floor = _floor(runs)
    for cloud in (name for name in NAMES if name != "lambda"):
        launch, again, teardown = _cycles(cloud, runs)
        show(f"  launch {NODES} on {cloud}", launch, f"{launch.seconds / floor.seconds:.2f} times the floor")
        if cloud == "oci":
            later = median([_launch_on_our_network() for __ in range(runs)])
            show("    where our network exists", later, f"{later.seconds / floor.seconds:.2f} times the floor")
        show("    a second run", again)
        show("    teardown", teardown)


def _launch_on_our_network() -> Cost:
    """OCI's network is made once for each region, and stays."""
    with open_bench("oci") as bench:
        _one_cycle(bench, 1, "H100:8")
        bench.slow_down(REQUEST_SECONDS, BOOT_SECONDS)
        return bench.cluster(count=NODES, accelerators="H100:8")


def aws_in_17_regions(runs: int) -> None:
    floor = _floor(runs)
    for regions in (2, len(REGIONS)):
        launch = _cycles("aws", runs, is_real_size=regions > 2)[0]
        show(
            f"  launch {NODES} on aws, {regions} regions",
            launch,
            f"{launch.seconds / floor.seconds:.2f} times the floor",
        )


def lambda_against_its_rate_limit(runs: int) -> None:
    floor = _floor(runs)
    allowed = replace(floor, seconds=floor.seconds + LAMBDA_LAUNCH_SECONDS * (LAMBDA_NODES - 1))
    show(f"  and the pauses between {LAMBDA_NODES} launches", allowed)
    launch = _cycles("lambda", 1, LAMBDA_NODES)[0]
    show(f"  launch {LAMBDA_NODES} on lambda, once", launch, f"{launch.seconds / allowed.seconds:.2f} times that")


def growth(runs: int) -> None:
    small, large = (_cycles("gcp", runs, count, is_slow=False) for count in (100, 1000))
    for step, few, many in zip(("launch", "a second run", "teardown"), small, large, strict=True):
        show(f"100 nodes on gcp: {step}", few)
        show("  1,000 nodes", many, f"{many.seconds / few.seconds:.1f} times the time for 10 times the work")
