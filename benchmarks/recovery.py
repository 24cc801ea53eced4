"""How soon a preempted job runs again, and what following one for long does to the controller's memory."""

from __future__ import annotations

import contextlib
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from gpufleet_sandbox.control import ranks_of

from .measuring import ROOT, Bench, open_bench

JOB = {"cluster_name": "bench", "cluster_accelerators": "L4:1", "cluster_spot": True, "cluster_count": 2}
FOLLOW_SECONDS, LINES_A_SECOND = 480, 1000


@contextlib.contextmanager
def _running(bench: Bench, **variables: object) -> Iterator[tuple[int, Iterator[str]]]:
    command = ["ansible-playbook", "gpufleet.cloud.run", "-e", json.dumps({**JOB, "job_down_after": True, **variables})]
    with subprocess.Popen(
        command, cwd=ROOT, env=bench.environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
    ) as process:
        lines = iter(process.stdout or ())
        yield process.pid, lines
        rest = "".join(lines)
    if process.returncode:
        raise SystemExit(f"the job failed:\n{rest[-3000:]}")


def _time_of(text: str, lines: Iterator[str]) -> float:
    if not any(text in line for line in lines):
        raise SystemExit(f"the run never said '{text}'")
    return time.monotonic()


def against_a_fresh_run(runs: int) -> None:
    script = 'echo "running $GPUFLEET_JOB_ATTEMPT"; [ "$GPUFLEET_JOB_ATTEMPT" -gt {} ] || sleep 600'
    fresh: list[float] = []
    noticed: dict[int, list[float]] = {0: [], 1: []}
    restarted: dict[int, list[float]] = {0: [], 1: []}
    for number in range(runs):
        with open_bench("gcp", kind="full") as bench:
            bench.slow_down(0.2, boot_seconds=5)
            gcp, began = bench.clouds["gcp"], time.monotonic()
            with _running(bench, job_command=script.format(0)) as (__, lines):
                fresh.append(_time_of("] running 1", lines) - began)
            with _running(bench, job_command=script.format(2), job_recovery=True) as (__, lines):
                _time_of("] running 1", lines)
                for attempt, rank in enumerate((1, 0), 1):
                    time.sleep(1 + 10 * number / runs)  # At different points between two looks at the cloud.
                    gcp.preempt(next(one for one in gcp.billing() if rank in ranks_of(one, "bench")))
                    struck, seen = time.monotonic(), _time_of(f"attempt {attempt} has ended", lines)
                    noticed[rank].append(seen - struck)
                    restarted[rank].append(_time_of(f"] running {attempt + 1}", lines) - seen)
    baseline = statistics.median(fresh)
    print(f"{'A fresh run on 2 nodes, to its first line':<44}{baseline:>9.2f}")
    for rank, role in enumerate(("head", "worker")):
        notice, restart = statistics.median(noticed[rank]), statistics.median(restarted[rank])
        print(f"{f'  a preempted {role} is noticed':<44}{notice:>9.2f}{'':>19}at most {max(noticed[rank]):.1f} s")
        print(f"{'    and from then to the restart':<44}{restart:>9.2f}{'':>19}{restart / baseline:.2f} times")


def _resident_mib(pid: int) -> float:
    """With its descendants."""
    with contextlib.suppress(OSError):
        own = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        is_ssh = Path(f"/proc/{pid}/comm").read_text() == "ssh\n"  # One comes and goes with each question.
        return (int(own[1]) / 1024 if own and not is_ssh else 0) + sum(_resident_mib(int(one)) for one in children)
    return 0


def memory_while_following(_runs: int) -> None:
    """One run, in which the job prints as much as one of ten lines a second does in 13 hours."""
    script = f"for i in $(seq {FOLLOW_SECONDS}); do seq -f 'step %080g' {LINES_A_SECOND}; echo tick $i; sleep 1; done"
    with (
        open_bench("gcp", kind="light") as bench,
        _running(bench, job_command=script, job_recovery=True, cluster_count=1) as (pid, lines),
    ):
        for second in (FOLLOW_SECONDS // 8, FOLLOW_SECONDS // 2, FOLLOW_SECONDS - 10):
            _time_of(f"] tick {second}\n", lines)
            print(f"{f'Following, after {second * LINES_A_SECOND:,} lines':<44}{'':>19}{_resident_mib(pid):>7.1f}")
