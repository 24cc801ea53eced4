"""`run` on a cluster that is there already: a short command, and sending a large workdir."""

from __future__ import annotations

import json
import os
import shlex
from functools import partial
from pathlib import Path

from .jobs import SSH, on_each, run_job
from .measuring import Bench, Cost, median, open_bench, show

AD_HOC = ("ansible", "all", "--inventory", "gpufleet.yml", "--module-name", "command", "--args", "hostname")
FILES, FILE_BYTES, FILES_A_FOLDER = 20_000, 50_000, 100


def _lines(bench: Bench, callback: str) -> int:
    job = json.dumps({"cluster_name": "bench", "job_command": "hostname"})
    bench.run("env", f"ANSIBLE_STDOUT_CALLBACK={callback}", "ansible-playbook", "gpufleet.cloud.run", "-e", job)
    return len(bench.output.splitlines())


def run_against_an_ad_hoc_command(runs: int) -> None:
    for count in (2, 32):
        with open_bench("fluidstack", kind="light") as bench:
            bench.rent(count, "L40")
            # The first of each opens the SSH connections, which Ansible keeps for a minute.
            pairs = [(bench.run(*AD_HOC), run_job(bench, job_command="hostname")) for __ in range(runs + 1)][1:]
            lines = [_lines(bench, callback) for callback in ("default", "gpufleet.cloud.brief")]
        ad_hoc, ours = map(median, zip(*pairs, strict=True))
        show(f"An ad hoc command on {count} nodes", ad_hoc)
        show("  run", ours, f"{ours.seconds / ad_hoc.seconds:.2f} times; {lines[0]} lines, {lines[1]} with brief")


def _fill(folder: Path, file_bytes: int) -> None:
    for number in range(FILES):
        path = folder / str(number // FILES_A_FOLDER) / f"{number}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(file_bytes))


def _rsync(bench: Bench, folder: Path) -> Cost:
    (rental,) = bench.clouds["hyperbolic"].billing()
    shared = f"-o ControlMaster=auto -o ControlPersist=60 -o ControlPath={bench.home}/rsync-%p"
    copies = [
        f"rsync -a --delete -e {shlex.quote(f'{SSH} {shared} -p {one.ssh_port}')} {folder}/ ubuntu@127.0.0.1:copy"
        for one in rental.machines
    ]
    return bench.run_at_once(copies)


def workdir_against_rsync(runs: int) -> None:
    with open_bench("hyperbolic", kind="full") as bench:
        bench.rent(4, "H100:8")
        on_each(bench, "sudo apt-get update -qq && sudo apt-get install -qq --yes rsync")
        folder, small = bench.home / "project", bench.home / "small"
        _fill(folder, FILE_BYTES)
        _fill(small, FILE_BYTES // 100)
        rounds = []
        for __ in range(runs):
            costs = []
            for send in (partial(_rsync, bench, folder), partial(run_job, bench, job_workdir=str(folder))):
                on_each(bench, "rm -rf copy workdir .gpufleet/sent; sync")
                costs.append(send())
                on_each(bench, "sync")
                (folder / "0/0.bin").write_bytes(os.urandom(FILE_BYTES))
                costs.append(send())
            rounds.append([*costs, run_job(bench)])
        few_bytes = run_job(bench, job_workdir=str(small), job_remote_workdir="small")
    bare_first, bare_again, first, again, plain = map(median, zip(*rounds, strict=True))
    show("A job on 4 nodes, with no workdir", plain)
    for name, bare, ours in (("20,000 files, 1 GB", bare_first, first), ("one changed file", bare_again, again)):
        added = (ours.seconds - plain.seconds) / bare.seconds
        show(f"rsync sends {name}", bare)
        show("  run does", ours, f"{ours.seconds / bare.seconds:.2f} times in all; the sending adds {added:.2f} times")
    show("run sends 20,000 files, 10 MB", few_bytes, f"1 GB takes {first.mib / few_bytes.mib:.2f} times the memory")
