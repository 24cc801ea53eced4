"""Two runs at once."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import marks
from emulated import CLOUDS, CREATE, DELETE, LIST, ids, sent

H100S = {"accelerators": "H100-SXM:8", "count": 3}


def nodes_billing(emulated):
    return sum(record.gpus for record in emulated.billing()) // 8


@pytest.mark.parametrize("rival_is", ["earlier", "later"])
@pytest.mark.parametrize("rival_cloud", CLOUDS)
@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_rival_that_finishes_during_our_first_create_keeps_its_cluster(emulated, cloud, rival_cloud, rival_is):
    launch_id = marks.new_launch_id(emulated.clock.now() + (-5 if rival_is == "earlier" else 5))
    rival = {}
    emulated.once_before(
        cloud, CREATE, lambda: rival.update(emulated.succeed(infra=[rival_cloud], launch_id=launch_id, **H100S))
    )
    ours = emulated.succeed(infra=[cloud], **H100S)
    assert (ids(ours), ours["created"], nodes_billing(emulated)) == (ids(rival), [], 3)


@pytest.mark.parametrize("same_launch_id", [False, True])
@pytest.mark.parametrize(
    "places", [("fluidstack",) * 3, ("hyperbolic",) * 2, ("fluidstack", "hyperbolic")], ids="+".join
)
def test_live_runs_converge_on_one_cluster(emulated, monkeypatch, places, same_launch_id):
    # The runs share one clock, which here goes 100 times faster than the wall's.
    started, origin = time.monotonic(), emulated.clock.now()
    monkeypatch.setattr(emulated.clock, "now", lambda: origin + 100 * (time.monotonic() - started))
    monkeypatch.setattr(emulated.clock, "sleep", lambda seconds: time.sleep(seconds / 100))
    for cloud in emulated.clouds.values():
        cloud.now, cloud.boot_seconds = emulated.clock.now, 20
        emulated.fault(cloud.name, CREATE, kind="delay", seconds=0.1, times=3)
    launch_id = marks.new_launch_id(origin) if same_launch_id else None
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda cloud: emulated.succeed(infra=[cloud], launch_id=launch_id, **H100S), places))
    (cluster,) = emulated.clusters()
    assert ([node["rank"] for node in cluster["nodes"]], nodes_billing(emulated)) == ([0, 1, 2], 3)
    assert [ids(result) for result in results] == [[node["id"] for node in cluster["nodes"]]] * len(places)


def test_when_adopted_nodes_vanish_the_run_withdraws_and_rents_no_new_cluster(emulated):
    emulated.succeed(accelerators="L40", count=2)
    old = emulated.billing()
    emulated.once_before(
        "fluidstack", CREATE, lambda: [emulated.fluidstack.set_status(one, "terminated") for one in old]
    )
    result = emulated.fail("conflict", accelerators="L40", count=3)
    assert [attempt["outcome"] for attempt in result["attempts"]] == ["withdrawn"]
    assert (result["created"], emulated.billing()) == ([], [])


@pytest.mark.parametrize("cloud", CLOUDS)
def test_duplicates_of_a_dead_run_are_reported_and_kept(emulated, cloud):
    first = emulated.succeed(infra=[cloud], **H100S)
    head, dead_launch = emulated.billing()[0], marks.new_launch_id(emulated.clock.now())
    emulated.copy_record(cloud, head, head.name.replace(first["launch_id"], dead_launch))
    assert dead_launch in emulated.fail("conflict", **H100S)["msg"]
    assert sent(emulated.clouds[cloud], DELETE) == []
    emulated.succeed(state="absent", only_launch=dead_launch)
    assert ids(emulated.succeed(**H100S)) == ids(first)


def test_a_duplicate_that_withdraws_in_time_is_no_conflict(emulated):
    first = emulated.succeed(**H100S)
    head = emulated.billing()[0]
    twin = emulated.copy_record(
        "fluidstack", head, head.name.replace(first["launch_id"], marks.new_launch_id(emulated.clock.now()))
    )
    emulated.once_before("fluidstack", LIST, lambda: emulated.fluidstack.set_status(twin, "terminated"), skip=9)
    assert ids(emulated.succeed(**H100S)) == ids(first)


def test_a_name_on_two_clouds_is_a_conflict_and_absent_removes_both(emulated):
    for cloud in CLOUDS:
        emulated.succeed(clouds=[cloud], **H100S)
    assert len(emulated.fail("conflict", **H100S)["still_billing"]) == 6
    emulated.fail("conflict", state="stopped")
    assert (len(emulated.succeed(state="absent")["removed"]), emulated.billing()) == (6, [])
