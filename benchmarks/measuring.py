"""Running a command in a sandbox, and taking its time, requests and peak memory."""

from __future__ import annotations

import contextlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpufleet_sandbox import sandbox

ROOT = Path(__file__).resolve().parents[1]
STOPWATCH = Path(__file__).with_name("stopwatch.py")


@dataclass(frozen=True)
class Cost:
    seconds: float
    requests: int
    mib: float  # Of the largest process.


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median_high(cost.requests for cost in costs),
        statistics.median(cost.mib for cost in costs),
    )


def show(name: str, cost: Cost, verdict: str = "") -> None:
    print(f"{name:<44}{cost.seconds:>9.2f}{cost.requests:>10}{cost.mib:>7.0f}  {verdict}", flush=True)


class Bench:
    def __init__(self, running: sandbox.Sandbox) -> None:
        self.clouds = running.clouds
        self.home = Path(running.environment["HOME"])
        self.environment = dict(running.environment)
        self.output = ""  # Of the last command.
        # As on a user's machine, Python may keep what it has compiled.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def slow_down(self, request_seconds: float, boot_seconds: float = 0) -> None:
        for cloud in self.clouds.values():
            cloud.before_request = lambda __: time.sleep(request_seconds)
            cloud.boot_seconds = boot_seconds

    def run(self, *command: object) -> Cost:
        for cloud in self.clouds.values():
            cloud.requests.clear()
        figures = self.home / "figures.json"
        done = subprocess.run(
            [sys.executable, "-I", "-S", STOPWATCH, figures, *map(str, command)],
            cwd=ROOT,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode:
            raise SystemExit(f"{command[0]} failed:\n{done.stdout.partition('PLAY RECAP')[0][-3000:]}")
        self.output = done.stdout
        requests = sum(len(cloud.requests) for cloud in self.clouds.values())
        return Cost(requests=requests, **json.loads(figures.read_text()))

    def run_at_once(self, commands: Iterable[str]) -> Cost:
        started = " ".join(f"{command} & all+=($!);" for command in commands)
        return self.run("bash", "-ec", f'{started} for one in "${{all[@]}}"; do wait "$one"; done')

    def write(self, name: str, content: object) -> Path:
        (self.home / name).write_text(json.dumps(content))
        return self.home / name

    def tasks(self, *tasks: Mapping[str, Any]) -> Cost:
        play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks}
        return self.run("ansible-playbook", self.write("play.yml", [play]))

    def cluster(self, **options: object) -> Cost:
        return self.tasks({"gpufleet.cloud.cluster": {"name": "bench", **options}})

    def rent(self, count: int, accelerators: str) -> None:
        """Up to the moment at which every node takes a login."""
        variables = {"cluster_name": "bench", "cluster_count": count, "cluster_accelerators": accelerators}
        self.tasks({"ansible.builtin.import_role": {"name": "gpufleet.cloud.cluster"}, "vars": variables})

    def nodes(self) -> int:
        return sum(record.size for cloud in self.clouds.values() for record in cloud.billing())


@contextlib.contextmanager
def open_bench(*clouds: str, kind: str = "records", for_jobs: bool = False) -> Iterator[Bench]:
    with sandbox.start(kind, names=clouds, buckets=for_jobs, containers=for_jobs) as running:
        for cloud in running.clouds.values():
            cloud.stock = dict.fromkeys(cloud.stock, 100_000)
            cloud.boot_seconds = 0
        yield Bench(running)
