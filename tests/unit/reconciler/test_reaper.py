"""Expiry, leftovers and idleness."""

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.clock import iso_time
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.deletion import idleness
from emulated import LIST, writes
from profiles import PROFILES

H100 = {"accelerators": "H100-SXM:8"}


def names(clusters):
    return [cluster["name"] for cluster in clusters]


def test_an_expired_cluster_goes_and_in_time_all_that_it_left(on):
    on.up(name="undated", count=1)
    on.up(name="later", count=1, ttl="2d")
    others = [record.id for record in on.billing()], on.extras()
    on.up(ttl="1h")
    assert not on.reap()["changed"]
    on.clock.sleep(2 * 3600)
    on.emulator.requests.clear()
    preview = on.reap(check=True)
    assert on.writes() == []
    result = on.reap()
    assert ([record.id for record in on.billing()], on.extras()) == others
    assert names(result["expired"]) == (["train"] if on.profile.expiry_enforced_by == "reaper" else [])
    assert (result, names(result["clusters"]), result["errors"]) == (preview, ["later", "undated"], [])
    assert not on.reap()["changed"]


def test_what_a_launch_in_progress_has_made_is_spared_and_a_dead_ones_is_not(on):
    def die(_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        for driver in on.drivers():
            patch.setattr(type(driver), "create", lambda _, order: die(order))
        with pytest.raises(KeyboardInterrupt):
            on.up()
    made = on.extras()
    assert len(on.describe()["leftovers"]) >= bool(made)
    on.clock.sleep(1800)
    assert (on.reap()["changed"], on.extras()) == (False, made)
    on.clock.sleep(3600)
    assert (on.reap()["changed"], on.extras(), on.describe()["leftovers"]) == (bool(made), [], [])


@pytest.mark.parametrize(
    "on", [name for name, profile in PROFILES.items() if profile.expiry_enforced_by == "reaper"], indirect=True
)
def test_a_mark_of_a_newer_format_is_not_reaped(on):
    on.up(count=1, ttl="1h")
    (record,) = on.billing()
    on.profile.raise_mark_format(on.emulator, record)
    on.emulator.requests.clear()
    on.clock.sleep(2 * 3600)
    result = on.reap()
    assert (on.writes(), result["errors"], "newer" in result["warnings"]) == ([], [], True)


def test_runs_that_die_just_after_their_create_leave_dated_nodes(on):
    on.emulator.boot_outcomes = ["hang"] * 5
    sleep = on.clock.sleep
    for number in range(5):

        def die(seconds, nodes=number + 1):
            if on.nodes() == nodes:
                raise KeyboardInterrupt
            sleep(seconds)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(on.clock, "sleep", die)
            with pytest.raises(KeyboardInterrupt):
                on.up(name=f"run{number}", count=1, ttl="1h")
    on.clock.sleep(3 * 3600)
    assert (on.reap()["errors"], on.nodes(), on.extras()) == ([], 0, [])


def test_trouble_with_one_cloud_or_cluster_spares_no_other(emulated):
    for name, cloud in (("a", "fluidstack"), ("b", "fluidstack"), ("c", "hyperbolic")):
        emulated.succeed(name=name, clouds=[cloud], ttl="1h", **H100)
    stuck = emulated.billing()[0]
    emulated.clock.sleep(7200)
    emulated.fault("fluidstack", f"DELETE .*{stuck.id}", status=403, times=99)
    emulated.fault("hyperbolic", LIST, status=500, times=99)
    result = emulated.reap(clouds=["cudo", "fluidstack", "hyperbolic"])
    assert [error.split()[0] for error in result["errors"]] == ["a", "cudo", "hyperbolic"]
    assert "no credentials" in result["errors"][1]
    assert (names(result["expired"]), [node["cloud_id"] for node in result["still_billing"]]) == (["b"], [stuck.id])


def test_the_reaper_keeps_to_the_expected_account(emulated):
    emulated.succeed(clouds=["hyperbolic"], ttl="1h", **H100)
    emulated.clock.sleep(7200)
    assert "not to the expected other" in emulated.reap(expect_account={"hyperbolic": "other"})["errors"][0]
    assert emulated.nodes() == 1


def test_a_date_that_moves_while_the_reaper_runs_holds(emulated):
    emulated.succeed(clouds=["hyperbolic"], ttl="1h", **H100)
    emulated.clock.sleep(7200)
    emulated.once_before("hyperbolic", LIST, lambda: emulated.succeed(state="extended", ttl="1h"), skip=1)
    assert (emulated.reap()["expired"], emulated.nodes()) == ([], 1)


def test_extending_makes_starts_and_shortens_nothing(emulated):
    assert "no such cluster" in emulated.fail("invalid", state="extended", ttl="1h", **H100)["msg"]
    assert writes(emulated.fluidstack) + writes(emulated.hyperbolic) == []
    date = emulated.succeed(clouds=["hyperbolic"], ttl="8h", **H100)["cluster"]["expires_at"]
    result = emulated.succeed(state="extended", ttl="1h")
    assert (result["changed"], result["cluster"]["expires_at"], "lasts longer" in result["warnings"]) == (
        False,
        date,
        True,
    )
    sooner = iso_time((emulated.clock.now() // 3600 + 2) * 3600)
    assert emulated.succeed(state="extended", expires_at=sooner)["cluster"]["expires_at"] == sooner


def test_a_teardown_clears_the_other_clouds_before_it_fails_for_broken_credentials(emulated):
    emulated.succeed(clouds=["fluidstack"], **H100)
    assert "hyperbolic" in emulated.fail("auth", state="absent", hyperbolic_api_key="two words")["msg"]
    assert emulated.nodes() == 0


PAIR = {
    "name": "a",
    "cloud": "gcp",
    "nodes": [
        {"name": "a-head", "id": "0", "state": "running", "launch_id": "first"},
        {"name": "a-worker-1", "id": "1", "state": "running", "launch_id": "second"},
    ],
}


def answer(node_id, **changes):
    policy = {"timeout": 1800, "action": "down"}
    idle = {"policy": policy, "is_idle": True, "idle_seconds": 3600, "busy_with": [], "problem": None}
    return {**idle, "node_id": node_id, **changes}


@pytest.mark.parametrize(
    ("worker", "action", "reason"),
    [
        (answer("1"), "down", "idle for 1h 00m"),
        (answer("1", policy={"timeout": 60, "action": "stop"}), "stop", "idle for"),
        (answer("1", is_idle=False, busy_with=["gpu"]), None, "a-worker-1 is busy (gpu)"),
        (answer("1", is_idle=False, idle_seconds=600), None, "0h 10m of 0h 30m"),
        (answer("1", is_idle=False, problem="the probe is not running"), None, "the probe is not running"),
        (answer("1", is_idle=False, policy=None), None, "no idle timeout"),
        (answer("0"), None, "another node's record"),
        ({"unreachable": True}, None, "a-worker-1 could not be asked"),
        (None, None, "could not be asked"),
    ],
)
def test_a_cluster_is_idle_only_when_every_node_says_so(worker, action, reason):
    verdict = idleness.judge(PAIR, {"0": answer("0"), "1": worker})
    assert (verdict.action, reason in verdict.reason) == (action, True)


def test_a_stopped_node_cannot_say_so_and_no_timeout_is_no_news():
    half = {**PAIR, "nodes": [PAIR["nodes"][0], {**PAIR["nodes"][1], "state": "stopped"}]}
    assert idleness.judge(half, {"0": answer("0")}).action is None
    unset = {node: answer(node, policy=None, is_idle=False) for node in "01"}
    assert idleness.judge(PAIR, unset) == idleness.Verdict()
