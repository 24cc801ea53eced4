"""No work is destroyed on a guess: the reason for a deletion is read again before each try."""

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.clock import iso_time
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.deletion.reasons import (
    Idle,
    JobEnded,
    LaunchFailed,
)
from emulated import ids, only_on
from profiles import PROFILES, having

REAPED = [name for name, profile in PROFILES.items() if profile.expiry_enforced_by == "reaper"]
DOWN = "ansible-playbook gpufleet.cloud.down -e cluster_name=train"


def idle(node_id, action="down", **changes):
    policy = {"timeout": 1800, "action": action}
    return {"policy": policy, "is_idle": True, "idle_seconds": 3600, "busy_with": [], "problem": None} | {
        "node_id": node_id,
        **changes,
    }


def asking(answers):
    return lambda node_ids: {one: answers[one] for one in node_ids if one in answers}


def job_ended(launch, answers, **facts):
    facts = {"may_be_running": False, "unfetched": (), "unmatched": ()} | facts
    reason = JobEnded(None if answers is None else asking(answers), [launch["launch_id"]], **facts)
    return {"only_launch": launch["launch_id"], "reason": reason}


def statuses(on):
    on.clock.sleep(60)
    return [record.status for record in on.billing() for _ in range(record.size)]


@only_on(["oci", "atlas", "hyperbolic"])
def test_a_new_cluster_is_not_dated_by_an_old_one_that_is_still_terminating(on):
    on.up(count=1, ttl="1h")
    on.clock.sleep(7200)
    on.emulator.change_seconds = 10**5
    on.down_fails("timeout", wait_timeout=10)
    new = on.up(count=1)
    assert (new["cluster"]["expires_at"], on.clusters()[0]["expires_at"]) == (None, None)
    on.emulator.requests.clear()
    assert (on.reap(wait_timeout=10)["errors"], on.down(only_expired=True)["changed"], on.writes()) == ([], False, [])


@only_on(["oci", "hyperbolic"])
@pytest.mark.parametrize("fault", [{"status": 503}, {"status": 429}, {"kind": "drop"}], ids=str)
@pytest.mark.parametrize("skip", [0, 2, 4, 7])
def test_an_extension_stops_a_delete_that_is_being_retried(on, fault, skip):
    on.up(count=1, ttl="1h")
    on.clock.sleep(7200)
    on.inject_fault(on.profile.delete, times=999, **fault)

    def extend():
        on.succeed(state="extended", ttl="1h")
        on.emulator.faults.clear()

    with on.at_a_pause(extend, skip):
        result = on.reap()
    assert (statuses(on), result["expired"], result["errors"]) == ([on.emulator.running], [], [])
    assert [cluster["name"] for cluster in result["clusters"]] == ["train"]
    assert all(words in result["warnings"] for words in ("its expiry has moved", "/h)", DOWN))


@only_on(REAPED)
def test_an_expired_cluster_stays_while_its_date_cannot_be_read_again(on):
    on.up(ttl="1h")
    on.clock.sleep(7200)
    on.inject_fault(on.profile.list, skip=2 * on.profile.requests_per_listing, times=9999)
    (error,) = on.reap(wait_timeout=60)["errors"]
    assert (on.sent(on.profile.delete), DOWN in error) == ([], True)


@pytest.mark.parametrize("skew", [-7200, 7200])
def test_a_wrong_clock_sets_and_judges_no_date(on, skew):
    on.up(name="dated", count=1, ttl="30d")
    on.clock.sleep(7200)
    on.emulator.now = lambda: on.clock.now() - skew
    on.emulator.requests.clear()
    for result in (
        on.converge(**on.spec, ttl="1h"),
        on.converge(**on.spec, expires_at=iso_time(on.clock.now() + 3600)),
        on.converge(name="dated", state="extended", ttl="60d"),
        on.converge(name="dated", state="absent", only_expired=True),
    ):
        assert "this machine's clock is 2h 00m" in result["msg"]
    assert "this machine's clock is 2h 00m" in on.reap()["errors"][0]
    assert on.writes() == []


def test_a_fast_clock_reaps_nothing_early_and_blocks_no_teardown(emulated):
    emulated.succeed(accelerators="L40", ttl="1h")
    emulated.clock.sleep(7200)
    emulated.fluidstack.now = lambda: emulated.clock.now() - 7200
    (error,) = emulated.reap()["errors"]
    assert ("2h 00m ahead of fluidstack's" in error, emulated.nodes()) == (True, 1)
    assert len(emulated.succeed(state="absent")["removed"]) == 1


def test_work_that_begins_while_an_idle_delete_is_retried_keeps_the_cluster(on):
    (head,) = ids(on.up(count=1))
    answers = {head: idle(head)}
    on.inject_fault(on.profile.delete, times=999)

    def begin():
        answers[head] = idle(head, is_idle=False, busy_with=["gpu"])
        on.emulator.faults.clear()

    with on.at_a_pause(begin, skip=1):
        result = on.down(reason=Idle(asking(answers), "down"))
    assert (result["kept"], result["removed"], statuses(on)) == ("train-head is busy (gpu)", [], [on.emulator.running])
    answers[head] = idle(head)
    assert (on.down(reason=Idle(asking(answers), "down"))["kept"], on.nodes(), on.extras()) == (None, 0, [])


@only_on(having("resizes"))
def test_a_node_that_nobody_asked_keeps_an_idle_cluster(on):
    answers = {node: idle(node) for node in ids(on.up(count=2))}
    on.up(count=3)
    on.emulator.requests.clear()
    for state, action in [("absent", "down")] + [("stopped", "stop")] * on.can.stop:
        result = on.succeed(state=state, reason=Idle(asking(answers), action))
        assert (result["kept"], result["changed"]) == ("train-worker-2 could not be asked about idleness", False)
    assert on.writes() == []


@only_on(having("resizes"))
def test_nodes_that_fall_silent_as_they_go_do_not_keep_the_rest(on):
    answers = {node: idle(node) for node in ids(on.up())}
    on.emulator.change_seconds = 100
    on.inject_fault(on.profile.delete, skip=2, times=7)
    with on.at_a_pause(answers.clear):
        result = on.down(reason=Idle(asking(answers), "down"))
    assert (result["kept"], on.nodes()) == (None, 0)


@pytest.mark.parametrize(
    ("answer", "facts", "kept"),
    [
        ({"running": []}, {}, None),
        ({"running": [{"id": "theirs", "nodes": 1}]}, {}, "the job theirs is running there"),
        (None, {}, "train-head could not be asked whether another job runs there"),
        ({"running": []}, {"may_be_running": True}, "its job may still be running"),
        ({"running": []}, {"unmatched": ["output"]}, "nothing on any node matches output of job_fetch"),
    ],
)
def test_what_keeps_the_nodes_of_a_job(emulated, answer, facts, kept):
    launch = emulated.succeed(accelerators="L40", count=2)
    answers = {ids(launch)[0]: answer} if answer else {}
    result = emulated.succeed(state="absent", **job_ended(launch, answers, **facts))
    assert (result["kept"], len(result["removed"]), emulated.nodes()) == (kept, 0 if kept else 2, 2 if kept else 0)


@pytest.mark.parametrize(
    ("status", "is_unfetched", "is_kept"),
    [("Hibernating", False, True), ("starting", False, True), ("stopped", False, False), ("stopped", True, True)],
)
def test_a_silent_head_counts_as_dead_only_on_the_clouds_word(emulated, status, is_unfetched, is_kept):
    launch = emulated.succeed(accelerators="L40")
    emulated.fluidstack.set_status(emulated.billing()[0], status)
    teardown = job_ended(launch, {}, may_be_running=True, unfetched=ids(launch) if is_unfetched else ())
    assert (bool(emulated.succeed(state="absent", **teardown)["kept"]), emulated.nodes()) == (is_kept, is_kept)


def test_a_node_that_is_gone_holds_no_results_and_one_never_logged_in_to_no_job(emulated):
    launch = emulated.succeed(accelerators="L40", count=2)
    emulated.fluidstack.set_status(emulated.billing()[0], "terminated")
    emulated.succeed(state="absent", **job_ended(launch, {}, may_be_running=True, unfetched=ids(launch)[:1]))
    assert emulated.nodes() == 0
    emulated.succeed(state="absent", **job_ended(emulated.succeed(accelerators="L40"), None))
    assert emulated.nodes() == 0


def test_nodes_added_for_a_job_stay_only_under_a_job_that_uses_them(emulated):
    emulated.succeed(accelerators="L40", count=2)
    launch = emulated.succeed(count=3)
    for size, left in ((3, 3), (2, 2)):
        emulated.succeed(
            state="absent", **job_ended(launch, {ids(launch)[0]: {"running": [{"id": "b", "nodes": size}]}})
        )
        assert emulated.nodes() == left


def test_a_rollback_spares_nodes_that_come_up_while_its_delete_is_retried(on):
    on.emulator.boot_seconds = 400
    on.inject_fault(on.profile.delete, times=9999)
    result = on.up(wait_timeout=300)
    assert (result["created"], statuses(on)) == (ids(result), [on.emulator.running] * 3)
    assert any("come up after all" in line for line in result["progress"])


@only_on(["fluidstack", "atlas", "cudo", "oci"])
def test_a_rollback_spares_nodes_with_which_another_run_has_completed_the_cluster(on):
    on.inject_fault(on.profile.create, skip=1, status=400)
    on.inject_fault(on.profile.delete, times=9999)
    other = {}

    def complete():
        on.emulator.faults.clear()
        on.clock.sleep(5)
        other.update(on.up(count=2))

    with on.at_a_pause(complete, once=lambda: on.sent(on.profile.delete)):
        result = on.up(count=2)
    assert (ids(result), len(other["created"]), statuses(on)) == (ids(other), 1, [on.emulator.running] * 2)


def test_a_workflows_rollback_spares_a_launch_that_a_later_one_stands_on(emulated):
    first, second = (emulated.succeed(accelerators="L40", count=count)["launch_id"] for count in (1, 2))
    for launch, left in ((first, 2), (second, 1), (first, 0)):
        reason = LaunchFailed(launch, lambda unit, launch=launch: unit.mark.launch_id > launch)
        emulated.succeed(state="absent", only_launch=launch, reason=reason)
        assert emulated.nodes() == left


@only_on(["gcp", "oci", "cudo"])
def test_leftovers_that_a_new_launch_takes_over_during_their_delete_stay(on):
    on.up(count=1)
    on.profile.preempt(on.emulator, on.billing()[0])
    on.clock.sleep(7200)
    on.inject_fault("^DELETE", times=999)

    def launch():
        on.up(count=1)
        on.emulator.faults.clear()

    made = on.extras()
    with on.at_a_pause(launch), pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(on.drivers()[0]), "capabilities", type(on.can)(**vars(on.can) | {"concurrency": 1}))
        result = on.reap()
    assert (result["errors"], result["leftovers"], on.extras()) == ([], [], made)
