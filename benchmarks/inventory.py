"""Listing."""

from __future__ import annotations

import json
from pathlib import Path

from gpufleet_sandbox.clouds import DEFAULT_NAMES
from gpufleet_sandbox.clouds.base import Emulator
from gpufleet_sandbox.clouds.gcp.capacity import ALL_REGIONS
from gpufleet_sandbox.clouds.gcp.cloud import Gcp
from gpufleet_sandbox.clouds.server import Reply, Request

from .measuring import Bench, Cost, median, open_bench, show

REQUEST_SECONDS = 0.5


def _source(bench: Bench, **options: object) -> Path:
    return bench.write("bench.gpufleet.yml", {"plugin": "gpufleet.cloud.nodes", **options})


def _listing(bench: Bench, source: Path, runs: int) -> Cost:
    command = ("ansible-inventory", "--inventory", source, "--list", "--output", bench.home / "listed.json")
    return median([bench.run(*command) for __ in range(runs)])


def _replay_reads(emulator: Emulator) -> None:
    """A real cloud does not make its replies on the user's processor."""
    answer, replies = emulator.answer, {}

    def remembered(request: Request) -> Reply | None:
        if request.target in replies:
            emulator.requests.append(request)
        elif reply := answer(request):
            replies[request.target] = Reply(reply.status, json.dumps(reply.body).encode(), reply.headers)
        return replies.get(request.target)

    setattr(emulator, "answer", remembered)  # noqa: B010 - it replaces a method


def _static_copy(bench: Bench) -> Path:
    listed = json.loads((bench.home / "listed.json").read_text())
    variables = listed.pop("_meta")["hostvars"]
    groups = {name: {"hosts": dict.fromkeys(group["hosts"])} for name, group in listed.items() if "hosts" in group}
    return bench.write("static.json", {"all": {"children": groups | {"gpufleet": {"hosts": variables}}}})


def against_a_static_file(runs: int) -> None:
    for clusters, size in ((1, 100), (1, 1000), (10, 1000)):
        with open_bench("gcp") as bench:
            gcp = bench.clouds["gcp"]
            assert isinstance(gcp, Gcp)
            gcp.page_size = 500
            gcp.capacity.quotas = dict.fromkeys((ALL_REGIONS, "us-central1/nvidia-h100-80gb"), 8 * clusters * size)
            for number in range(clusters):
                bench.cluster(name=f"bench{number}", count=size, accelerators="H100:8")
            _replay_reads(gcp)
            _listing(bench, _source(bench), 1)
            ours = _listing(bench, _source(bench), runs)
            static = _listing(bench, _static_copy(bench), runs)
        show(f"A static inventory of {clusters * size:,} hosts", static)
        verdict = f"{ours.seconds / static.seconds:.2f} times the time, {ours.mib / static.mib:.2f} times the memory"
        show("  ours, on gcp", ours, verdict)


def five_clouds(runs: int) -> None:
    with open_bench(*DEFAULT_NAMES) as bench:
        for cloud in DEFAULT_NAMES:
            bench.cluster(name=f"on-{cloud}", clouds=[cloud], count=2, accelerators="H100:8")
        bench.slow_down(REQUEST_SECONDS)
        alone = {cloud: _listing(bench, _source(bench, clouds=[cloud]), runs) for cloud in DEFAULT_NAMES}
        call_all = _listing(bench, _source(bench), runs)
    slowest = max(alone, key=lambda cloud: alone[cloud].seconds)
    show(f"Inventory of the slowest cloud ({slowest})", alone[slowest])
    show("  of all five", call_all, f"{call_all.seconds / alone[slowest].seconds:.2f} times the time")


def seventeen_regions(runs: int) -> None:
    with open_bench("aws") as bench:
        bench.cluster(count=2, accelerators="H100:8", infra="aws/us-east-1")
        bench.clouds["aws"].use_real_size()
        bench.slow_down(REQUEST_SECONDS)
        one = _listing(bench, _source(bench, aws_regions=["us-east-1"]), runs)
        every = _listing(bench, _source(bench), runs)
    show("Inventory of one named region of AWS", one)
    show("  of all 17", every, f"{every.seconds / one.seconds:.2f} times the time")
