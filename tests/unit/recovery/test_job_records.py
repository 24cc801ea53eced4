"""A recovered job's record, what follows from it, and who may write it."""

import json
import os
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery import decisions, policy, record, report
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery.files import JobFiles
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery.lease import Lease, LeaseLostError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery.policy import Policy
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery.record import Attempt, JobRecord
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.recovery.stores import FolderStore
from emulated import FastClock

STORED = (Path(__file__).parents[2] / "fixtures/job-record-1.json").read_bytes()


def load(content):
    return record.load(content, "train", "night", "here")


def test_a_record_of_format_1_is_read_whole():
    job = load(STORED)
    assert json.loads(job.dump()) == json.loads(STORED)
    assert [(one["state"], one["place"][:3]) for one in report.attempts(job)] == [("lost", "gcp"), ("succeeded", "oci")]


def changed(**fields):
    return json.dumps(json.loads(STORED) | fields).encode()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]",
        b"null",
        b"\xff" * 9,
        b"[" * 100_000,
        STORED[:-9],
        STORED.replace(b'"may_run"', b'"may_ran"'),
        changed(id="other"),
        changed(state="fine"),
        changed(launches="abc"),
        changed(borrowed=True),
        changed(home=None),
        changed(attempts=json.loads(STORED)["attempts"][1:]),
    ],
    ids=range(13),
)
def test_a_damaged_record_is_never_taken_for_an_empty_one(content):
    with pytest.raises(FleetError, match=r"is damaged .* nothing was rented or deleted"):
        load(content)


def test_a_newer_format_is_refused_and_a_newer_field_is_passed_over():
    with pytest.raises(FleetError, match="a newer gpufleet"):
        load(changed(format=2))
    assert load(changed(later=1)) == load(STORED)


@pytest.mark.parametrize(
    ("variables", "of_task", "expected"),
    [
        ({}, None, None),
        ({"recovery": "No"}, {"max_restarts_on_errors": 2}, None),
        ({"recovery": "Failover"}, None, Policy()),
        ({}, {"max_restarts_on_errors": 30}, Policy(50, 30)),
        ({"recover_on_exit_codes": "3, 4"}, {"recover_on_exit_codes": 9}, Policy(recover_on_exit_codes=[3, 4])),
        (
            {"recovery": True, "max_total_time": "2h", "max_total_cost": "12.5"},
            None,
            Policy(max_total_time=7200, max_total_cost=12.5),
        ),
    ],
)
def test_variables_outrank_the_task(variables, of_task, expected):
    parsed = policy.parse(variables, of_task)
    assert (parsed and {**vars(parsed), "recover_on_exit_codes": list(parsed.recover_on_exit_codes)}) == (
        expected and {**vars(expected), "recover_on_exit_codes": list(expected.recover_on_exit_codes)}
    )


@pytest.mark.parametrize("name", ["max_attempts", "max_total_time", "max_total_cost", "recover_on_exit_codes"])
@pytest.mark.parametrize("value", [-1, 0, "many", "nan"])
def test_a_cap_that_is_no_cap_is_refused(name, value):
    with pytest.raises(FleetError, match=f"job_{name}"):
        policy.parse({"recovery": True, name: value}, None)


@pytest.mark.parametrize(
    ("ends", "limits", "expected"),
    [
        (["lost"], {}, None),
        (["lost"] * 20, {}, "lost"),
        ([1], {}, "failed"),
        (["lost", "lost", 1], {"max_restarts_on_errors": 1}, None),
        ([1, "lost", 1], {"max_restarts_on_errors": 1}, "failed"),
        ([75, 75], {"recover_on_exit_codes": [75]}, None),
        ([75, 75], {"recover_on_exit_codes": [75], "max_attempts": 2}, "failed"),
        (["timed_out"], {"max_restarts_on_errors": 9}, "timed_out"),
        (["cancelled"], {"max_restarts_on_errors": 9}, "cancelled"),
    ],
)
def test_when_another_attempt_is_due(ends, limits, expected):
    attempts = [
        Attempt(number, 0, "failed", rc=end) if isinstance(end, int) else Attempt(number, 0, end)
        for number, end in enumerate(ends, 1)
    ]
    end = decisions.end_after(attempts[-1], JobRecord("night", "train", 0, attempts=attempts), Policy(**limits))
    assert (end and end.state) == expected


def test_the_spend_adds_up_over_attempts_and_says_when_its_cap_falls():
    job, cap = JobRecord("night", "train", 0, attempts=[Attempt(1, 0)]), Policy(max_total_cost=10)
    job.charge(0, 4)
    job.charge(1800, 0)
    job.attempts.append(Attempt(2, 1800))
    job.charge(7200, 8)
    assert (job.cost, decisions.time_of_cap(job, cap), decisions.end_by_cap(job, cap, 7200)) == (2, 10800, None)
    job.charge(10800, 8)
    assert [one.cost for one in job.attempts] == [2, 8]
    assert decisions.end_by_cap(job, cap, 10800).state == "timed_out"


def test_one_run_holds_the_lease_and_gives_up_before_another_machine_may_take_it(home, monkeypatch):
    files, clock = JobFiles(FolderStore(home / "shared"), "train", "night"), FastClock()

    def lease_on(machine):
        monkeypatch.setenv("XDG_STATE_HOME", str(home / machine))
        return Lease(files, clock)

    first, beside, elsewhere = lease_on("a"), lease_on("a"), lease_on("b")
    assert [one.take() for one in (first, beside, elsewhere)] == [True, False, False]
    (path,) = (home / "shared/train/night/leases").iterdir()
    written = path.stat().st_mtime

    clock.sleep(45)
    os.utime(path, (written - 45, written - 45))
    with pytest.raises(LeaseLostError):
        first.confirm()
    assert not elsewhere.take()
    os.utime(path, (written - 61, written - 61))
    assert elsewhere.take()
    first.release()
    assert not beside.take()
    elsewhere.release()
    assert beside.take()
    beside.release()
