"""Waiting for capacity, and what may go when a job's cluster moves."""

import itertools

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.capacity import converge_patiently
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.deletion.reasons import Moving, OwnCluster
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import parse_lifecycle
from emulated import ids, only_on, public_key
from recovering import sell_out

ONE = only_on(["fluidstack"])


def wait(on, before_round=lambda number: None, check=False, **params):
    params = {"name": "train", "state": "present", "ssh_public_keys": public_key(), **on.spec, **params}
    lines, rounds = [], []

    def connect():
        assert on.billing() == []
        rounds.append(on.clock.now())
        before_round(len(rounds))
        return on.drivers()

    run = Run(parse_lifecycle({"wait_for_capacity": "6h", **params}, on.clock.now()), on.clock, check, lines.append)
    return converge_patiently(run, connect), rounds, lines


def test_it_holds_nothing_until_the_stock_is_back(on):
    stock = sell_out(on.emulator)
    result, rounds, __ = wait(on, lambda number: number == 3 and on.emulator.stock.update(stock))
    assert (result.get("msg"), len(rounds), on.nodes()) == (None, 3, 3)


@ONE
def test_it_backs_off_with_jitter_speaks_now_and_then_and_ends_on_time(on):
    sell_out(on.emulator)
    result, rounds, lines = wait(on)
    pauses = [later - earlier for earlier, later in itertools.pairwise(rounds)]
    assert (result["error_kind"], on.billing()) == ("capacity", [])
    assert rounds[-1] - rounds[0] == pytest.approx(6 * 3600, abs=10)
    assert pauses[0] < 15 < 150 <= min(pauses[6:-1]) <= max(pauses) < 310
    assert len(set(pauses)) > len(pauses) / 2
    assert 30 < sum("no capacity in round" in line for line in lines) < len(rounds)


@ONE
@pytest.mark.parametrize(
    ("params", "kind"), [({"accelerators": "H1000"}, "capacity"), ({"check": True}, "capacity"), ({}, "auth")]
)
def test_what_waiting_cannot_cure_ends_it_at_once(on, params, kind):
    sell_out(on.emulator)
    if kind == "auth":
        on.emulator.api_key = "revoked"
    result, rounds, __ = wait(on, **params)
    assert (result["error_kind"], len(rounds)) == (kind, 1)


@ONE
@pytest.mark.parametrize(
    ("answer", "count", "is_ours", "kept"),
    [
        ({"others": []}, 4, True, None),
        ({"others": []}, 3, True, "whole again"),
        ({"others": []}, 4, False, "another run has rented"),
        ({"others": ["theirs"]}, 4, True, "the job theirs is running"),
        ({"others": [], "has_unsent_writes": True}, 4, True, "not all uploaded"),
        (None, 4, True, "could not be asked"),
    ],
)
def test_the_rest_of_a_cluster_goes_for_a_move_only_if_nothing_is_lost_with_it(on, answer, count, is_ours, kept):
    launch = on.up()
    answers = dict.fromkeys(ids(launch), answer) if answer else {}
    result = on.down(reason=OwnCluster([launch["launch_id"]] * is_ours, Moving(lambda __: answers, count)))
    assert (kept in result["kept"] and on.nodes() == 3) if kept else on.billing() == []
