"""Each kind of loss at each step of a job. All must end with one finished job and nothing rented."""

import threading

import pytest
from recovering import SPOT, Job, preempt
from shell import open_shell, published

STEPS = ("boot", "sending", "setup", "run", "fetch", "teardown", "recovery")
GATE = 'if [ -e "{0}/hold-{1}" ]; then touch "{0}/held"; while [ -e "{0}/hold-{1}" ]; do sleep 0.1; done; fi'


class Gates:
    """Hold a job in the middle of a step, until the loss has struck."""

    def __init__(self, shell, job):
        self._gcp, self._folder, self._opened = shell.clouds["gcp"], job.traces, threading.Event()
        sftp = shell.home / "sftp"
        sftp.write_text(f'#!/bin/sh\n{GATE.format(job.traces, "transfer")}\nexec sftp "$@"\n')
        sftp.chmod(0o755)
        shell.environment["ANSIBLE_SFTP_EXECUTABLE"] = str(sftp)
        job.variables["job_setup"] = GATE.format(job.traces, "setup")

    def close(self, gate):
        (self._folder / f"hold-{gate}").touch()
        return (self._folder / "held").exists

    def close_on_boots(self, count):
        self._gcp.boot_seconds = 3600
        return lambda: (
            sum(bool(one.upcoming) and one.status != self._gcp.running for one in self._gcp.billing()) == count
        )

    def close_on_deletes(self):
        def hold(request):
            if request.method == "DELETE" and "/instances/" in request.path:
                (self._folder / "held").touch()
                self._opened.wait(60)

        self._gcp.before_request = hold
        return (self._folder / "held").exists

    def open(self):
        self._gcp.boot_seconds = 0.1
        for record in self._gcp.billing():
            record.upcoming = [(0, status) for __, status in record.upcoming]
        for path in self._folder.glob("hold-*"):
            path.unlink()
        self._opened.set()


def bring_to(step, shell, job, gates):
    early = {
        "boot": lambda: gates.close_on_boots(2),
        "sending": lambda: gates.close("transfer"),
        "setup": lambda: gates.close("setup"),
    }
    is_there = early[step]() if step in early else job.runs(1)
    run = job.start()
    run.until(is_there)
    if step == "recovery":
        is_there = gates.close_on_boots(1)
        preempt(shell, 1)
    elif step in ("fetch", "teardown"):
        is_there = gates.close("transfer") if step == "fetch" else gates.close_on_deletes()
        job.let_end()
    run.until(is_there)
    return run


@pytest.mark.long
@pytest.mark.parametrize("victim", ["head", "worker", "controller"])
@pytest.mark.parametrize("step", STEPS)
def test_a_loss_at_any_step_ends_with_one_finished_job_and_an_empty_ledger(step, victim):
    with open_shell("light", ["gcp", "oci"]) as shell:
        (shell.home / "work").mkdir()
        shell.write("work/code", "print(1)\n")
        job = Job(shell, **SPOT, job_down_after=True, job_fetch="result", job_workdir=str(shell.home / "work"))
        gates = Gates(shell, job)
        run = bring_to(step, shell, job, gates)
        if victim == "controller":
            run.kill()
        else:
            preempt(shell, ("head", "worker").index(victim))
        gates.open()
        if victim == "controller":
            run = job.start()
        if step in ("run", "recovery"):
            last = 1 if (step, victim) == ("run", "controller") else 2
            run.until(lambda: any(job.runs(number)() for number in range(last, 4)))
        job.let_end()

        result = published(run.end())["job"]
        *earlier, last = result["attempts"]
        assert (result["state"], last["state"]) == ("succeeded", "succeeded")
        # Only results that went with their node are worth a second success.
        assert all(one["state"] == "lost" or "not fetched" in one["cause"] for one in earlier)
        if step == "teardown" or (victim == "controller" and step != "recovery"):
            assert earlier == []
        assert job.fetched() == job.fetched("train-worker-1") == str(last["number"])
        assert job.never_overlapped()
        assert (shell.billing(), [one for cloud in shell.clouds.values() for one in cloud.extras()]) == ([], [])
