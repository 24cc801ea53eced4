"""The steps of the run playbook, decided without Ansible."""

import json
from dataclasses import replace

import pytest
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.run import summary
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.run.outcome import Node, sum_up
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.run.record import NextStep, Plan, Record, next_step

LAUNCHING = Plan("r1", "train", "run", launch=True, down_after=True, fetches=False)
IN_PLACE = replace(LAUNCHING, launch=False, down_after=False)
CLUSTER = {"state": "running", "hourly_cost": 2.5, "nodes": [{"launch_id": "ours"}]}
RENTED = {"launch_id": "ours", "created": ["a"], "cluster": CLUSTER}
RESULT = {"id": "j1", "state": "succeeded", "error": None, "failed_rc": None, "failed_node": None, "fetched_to": None}


def node(rank, **result):
    return Node(f"n{rank}", rank, True, {**RESULT, "rank": rank, **result}, {}, {"command": ["ssh"]})


def outcome(*nodes, fetches=False):
    return sum_up(nodes, fetches=fetches, is_planned=False)


ENDED = Record(plan=LAUNCHING, launch=RENTED, group="g", outcome=outcome(node(0)))


def failed_launch(*launch_ids):
    left = [{"launch_id": one} for one in launch_ids]
    return replace(ENDED, group=None, failure="no", launch={"launch_id": "ours", "still_billing": left})


@pytest.mark.parametrize(
    ("record", "step"),
    [
        (Record(), NextStep.PLAN),
        (Record(failure="bad task file"), NextStep.SUM_UP),
        (Record(plan=LAUNCHING), NextStep.LAUNCH),
        (Record(plan=IN_PLACE), NextStep.FIND),
        (Record(plan=LAUNCHING, launch=RENTED, group="g"), NextStep.PREPARE),
        (Record(plan=LAUNCHING, launch=RENTED, failure="no ssh config"), NextStep.SUM_UP),
        (Record(plan=LAUNCHING, check_mode=True, group=""), NextStep.SUM_UP),
        (Record(plan=IN_PLACE, group="g"), NextStep.DIRECT),
        (Record(plan=IN_PLACE, group="g", is_direct=False), NextStep.LOG_IN),
        (Record(plan=replace(IN_PLACE, action="follow"), group="g", is_direct=False), NextStep.ATTACH),
        (ENDED, NextStep.TEAR_DOWN),
        (failed_launch("ours"), NextStep.TEAR_DOWN),
        (failed_launch("theirs"), NextStep.REPORT),
        (replace(ENDED, check_mode=True), NextStep.REPORT),
        (replace(ENDED, plan=replace(LAUNCHING, down_after=False)), NextStep.REPORT),
        (replace(ENDED, launch={**RENTED, "created": []}), NextStep.REPORT),
        (replace(ENDED, teardown={"failed": True}), NextStep.REPORT),
        (Record(failure="bad task file", outcome=outcome()), NextStep.REPORT),
    ],
)
def test_the_next_step_follows_from_the_record_also_after_it_went_through_ansible(record, step):
    registered = {**json.loads(json.dumps(record.dump())), "changed": False, "failed": False}
    assert Record.load(registered) == record
    assert next_step(record) is step


def test_a_worker_tells_what_a_silent_head_cannot():
    assert outcome(node(0, state="unknown"), node(1, state="failed")).job["state"] == "failed"


def test_what_the_job_printed_is_not_published():
    assert outcome(node(0, state="failed", error="Rank 0 failed. Its last lines:\nsecret")).error == "Rank 0 failed."


def test_a_job_may_be_running_once_the_head_was_asked_to_start_it():
    asked = outcome(replace(node(0), result={}, start={"id": "j1"}), node(1), fetches=True)
    assert (asked.job["id"], asked.reason["may_be_running"], asked.reason["unfetched"]) == ("j1", True, ["n0"])
    never_asked = outcome(replace(node(0), result={}), node(1), fetches=True)
    assert (never_asked.job["state"], never_asked.reason["unfetched"]) == ("not_started", [])


def test_an_earlier_runs_results_count_for_nothing():
    assert outcome(replace(node(0), takes_part=False, start={"id": "old"})).job["state"] == "not_started"


def test_a_pattern_is_unmatched_only_if_no_node_matches_it():
    assert outcome(node(0, unmatched=["a", "b"]), node(1, unmatched=["b"])).reason["unmatched"] == ["b"]


@pytest.mark.parametrize(
    ("teardown", "said"),
    [
        ({"cluster": {"state": "absent"}, "kept": None}, "train is gone."),
        ({"cluster": CLUSTER, "kept": None}, "The nodes added to train for this job are gone."),
        ({"cluster": CLUSTER, "kept": "a job runs"}, "train is still rented and billing ($2.50/h), because a job runs"),
        ({"failed": True}, "train is still rented and billing ($2.50/h), because the teardown failed"),
    ],
)
def test_the_last_line_says_what_still_bills(teardown, said):
    assert summary.cluster_line(replace(ENDED, teardown=teardown)).startswith(said)
