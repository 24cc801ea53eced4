"""A job with recovery on light nodes, which share this machine's files, so that each rank can leave a trace."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

from shell import eventually, family

SCRIPT = """\
echo "attempt $GPUFLEET_JOB_ATTEMPT of $SKYPILOT_TASK_ID"
until [ -e "$TRACES/end" ]; do echo $GPUFLEET_JOB_ATTEMPT $RANK >> "$TRACES/beats"; sleep 0.1; done
echo $GPUFLEET_JOB_ATTEMPT > result
exit $(cat "$TRACES/end")
"""
# GCP has the first, and is cheaper. OCI has the second.
SPOT = {"cluster_accelerators": "L4:1,V100:1", "cluster_spot": True, "cluster_count": 2}


class Running:
    """A playbook whose output is read as it comes."""

    def __init__(self, shell, name="run", env=None, **variables):
        self.process, self.output = shell.start(name, env=env, **variables), ""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.output += line

    def until(self, condition):
        def is_met():
            is_over = not self._reader.is_alive()
            found = condition in self.output if isinstance(condition, str) else condition()
            assert found or not is_over, self.output
            return found

        try:
            eventually(is_met, 240)
        except AssertionError:
            self.kill()
            raise AssertionError(f"it never came to {condition}:\n{self.output}") from None

    def end(self, ok=True):
        try:
            self.process.wait(240)
        except subprocess.TimeoutExpired:
            self.kill()
        self._reader.join()
        assert (self.process.returncode == 0) is ok, self.output
        assert not re.search(r"(?m)^(?!\[\S+-(head|worker-\d+)\] ).*Traceback", self.output), self.output
        assert "internal error" not in self.output, self.output
        return self.output

    def kill(self):
        """As a power cut would."""
        pids = [self.process.pid]
        with contextlib.suppress(OSError):
            pids = family(self.process.pid)
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


class Job:
    def __init__(self, shell, **variables):
        self.shell, self.traces = shell, shell.home / "traces"
        self.traces.mkdir()
        self.folder = shell.home / ".local/state/gpufleet/jobs/train/night"
        self.variables = {
            "cluster_name": "train",
            "job_id": "night",
            "job_recovery": True,
            "job_launch": True,
            "job_command": SCRIPT,
            "job_env": {"TRACES": str(self.traces)},
            "job_stop_grace": 1,
            "job_fetch_to": str(shell.home / "results"),
            **variables,
        }

    def start(self, **variables):
        return Running(self.shell, **self.variables | variables)

    def run(self, *flags, **variables):
        return self.shell.playbook("run", *flags, **self.variables | variables)

    def act(self, action, **variables):
        return self.shell.playbook("run", cluster_name="train", job_action=action, **variables)

    def beats(self):
        path = self.traces / "beats"
        return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []

    def runs(self, attempt, ranks=2):
        return lambda: {(attempt, rank) for rank in range(ranks)} <= set(self.beats())

    def let_end(self, rc=0):
        (self.traces / "draft").write_text(str(rc))
        (self.traces / "draft").rename(self.traces / "end")

    def never_overlapped(self):
        attempts = [attempt for attempt, __ in self.beats()]
        return attempts == sorted(attempts)

    def record(self):
        return json.loads((self.folder / "record.json").read_text())

    def fetched(self, host="train-head"):
        return Path(self.variables["job_fetch_to"], "night", host, "result").read_text().strip()


def preempt(shell, rank, cluster="train"):
    url = f"{shell.environment['GPUFLEET_SANDBOX_URL']}/preempt/{cluster}/{rank}"
    return json.loads(shell.run("curl", "--silent", "--fail-with-body", "--request", "POST", url))


def sell_out(cloud):
    """Gives the stock as it was."""
    stock, cloud.stock = cloud.stock, dict.fromkeys(cloud.stock, 0)
    return stock
