"""Atlas filesystems as volumes."""

import contextlib

import pytest
from emulated import OneCloud, ids
from sweep import Sweep

DATA = {"name": "data", "path": "/data", "size": 100}
SCRATCH = {"name": "scratch", "path": "/scratch", "size": "1TB", "auto_delete": True}
MAKE = r"^POST .*/filesystems$"


@pytest.fixture
def on():
    with contextlib.closing(OneCloud("atlas")) as emulated:
        emulated.spec = {"count": 2, "accelerators": "A100:1"}
        yield emulated


def filesystems(on):
    return {row["id"]: row for region in on.emulator.regions.values() for row in region.filesystems.values()}


def attached(on):
    return {tuple(record.order["filesystems"]) for record in on.billing()}


def add(on, name, region="eu-north"):
    return on.emulator.regions[region].add_filesystem(on.emulator.project_id, name, "512Gi")


def test_nodes_share_a_filesystem_which_outlives_them_unless_auto_delete(on):
    plan = on.up(volumes=[DATA, SCRATCH], check=True)
    assert (sum("filesystem" in action for action in plan["actions"]), on.writes()) == (2, [])
    on.up(volumes=[DATA, SCRATCH])
    data, scratch = filesystems(on)
    assert [row["size"] for row in filesystems(on).values()] == ["100Gi", "1024Gi"]
    assert not on.up(volumes=[DATA, SCRATCH])["changed"]
    assert on.up(count=3, check=True)["changed"]

    on.succeed(count=3)
    assert attached(on) == {(data, scratch)}
    for node in on.clusters()[0]["nodes"]:
        assert [(one["path"], one["size"], one["filesystem"]) for one in node["volumes"]] == [
            ("/data", 100, {"type": "virtiofs", "source": data}),
            ("/scratch", 1024, {"type": "virtiofs", "source": scratch}),
        ]
    on.down(workers_only=True)
    on.succeed(replace=[on.clusters()[0]["nodes"][0]["id"]])
    assert (attached(on), len(filesystems(on))) == ({(data, scratch)}, 2)

    on.down()
    on.clock.sleep(7200)
    on.reap()
    assert [(one["cloud_id"], one["holds_data"]) for one in on.describe()["leftovers"]] == [(data, True)]
    on.up(name="next", volumes=[{"name": "data", "path": "/old"}])
    assert (attached(on), list(filesystems(on))) == ({(data,)}, [data])


def test_the_users_own_filesystem_decides_the_region_and_is_never_deleted(on):
    theirs = add(on, "data", "us-east")
    result = on.up(volumes=[{**DATA, "auto_delete": True}])
    assert ([one["region"] for one in result["attempts"]], attached(on)) == (["us-east"], {(theirs,)})
    assert "will outlive the cluster" in result["warnings"]
    assert not on.up(volumes=[{**DATA, "auto_delete": True}])["changed"]
    reader = on.up(name="reader", volumes=[{"name": "data", "path": "/data", "mode": "read_only"}])
    assert reader["cluster"]["nodes"][0]["volumes"][0]["mode"] == "read_only"
    on.down()
    on.down(name="reader")
    assert (list(filesystems(on)), on.describe()["leftovers"]) == ([theirs], [])


def test_each_cluster_has_its_own_auto_delete_filesystem(on):
    on.up(name="a", volumes=[SCRATCH])
    on.up(name="b", volumes=[SCRATCH])
    _, second = filesystems(on)
    on.down(name="a")
    assert (attached(on), list(filesystems(on))) == ({(second,)}, [second])


def test_a_rollback_takes_what_it_made_and_spares_what_was_there(on):
    on.emulator.boot_outcomes = ["fail"]
    on.up(volumes=[DATA])
    assert [extra.split("/")[0] for extra in on.extras()] == ["filesystem us-east"]
    on.down()
    before = on.extras()
    on.emulator.boot_outcomes = ["fail"]
    on.up_fails("capacity", volumes=[DATA, SCRATCH])
    assert on.extras() == before


def test_a_filesystem_that_somebody_elses_instance_uses_is_kept(on):
    on.up(volumes=[SCRATCH])
    stranger = on.copy_record("atlas", on.billing()[0], "notebook")
    stranger.order = {**stranger.order, "tags": {}}
    assert "notebook uses it" in on.down_fails("invalid")["msg"]
    assert (on.billing(), len(on.extras())) == ([stranger], 1)
    assert "auto_delete" in on.up_fails("unsupported", volumes=[{**SCRATCH, "auto_delete": False}])["msg"]
    on.emulator.transition(stranger, "deleting", on.emulator.gone, 20)
    on.down()
    assert on.extras() == []


def test_a_404_on_delete_proves_nothing_without_a_listing(on):
    on.up(volumes=[SCRATCH])
    on.inject_fault("^DELETE .*/filesystems/", status=404, times=99)
    assert "filesystem" in on.down_fails("timeout", wait_timeout=30)["msg"]


def test_growth_keeps_to_the_attached_filesystem_and_never_makes_a_lost_one_anew(on):
    on.up(volumes=[DATA])
    (ours,) = filesystems(on)
    namesake = add(on, "data")
    on.succeed(count=3)
    assert attached(on) == {(ours,)}
    assert "several filesystems" in on.up_fails("unsupported", name="b", volumes=[DATA])["msg"]
    for gone in (ours, namesake):
        del on.emulator.regions["eu-north"].filesystems[gone]
    assert "no such filesystem" in on.fail("unsupported", count=4)["msg"]
    assert "same filesystems" in on.succeed(count=4, volumes=[DATA])["warnings"]


def test_two_runs_at_once_end_on_one_filesystem(on):
    on.once_before("atlas", MAKE, lambda: on.up(volumes=[DATA], launch_id="00000100"))
    result = on.up(volumes=[DATA], count=3)
    assert (len(on.sent(MAKE)), len(ids(result)), attached(on)) == (2, 3, {tuple(filesystems(on))})


@pytest.mark.parametrize(
    ("volume", "reason"),
    [
        ({**DATA, "type": "instance"}, "instance storage"),
        ({**DATA, "tier": "high"}, "tiers"),
        ({"name": "data", "path": "/data"}, "no such filesystem"),
        ({**DATA, "mode": "read_only"}, "no such filesystem"),
        ({**DATA, "name": "d" * 37}, "1 character(s) too long"),
        ({**DATA, "name": "small", "size": 513}, "cannot grow"),
    ],
)
def test_what_it_cannot_honour(on, volume, reason):
    add(on, "small")
    assert reason in on.up_fails("unsupported", volumes=[volume])["msg"]
    assert on.writes() == []


def test_volumes_cannot_change_after_the_launch(on):
    on.up(volumes=[SCRATCH, {**DATA, "name": "d" * 36}])
    for volume in (DATA, {**SCRATCH, "path": "/b"}, {**SCRATCH, "size": "2TB"}, {**SCRATCH, "auto_delete": False}):
        assert volume["name"] in on.up_fails("conflict", volumes=[volume])["msg"]
    on.billing()[0].order["userData"] = None
    assert "node_volumes" in on.up()["warnings"]


def test_a_region_without_filesystems_is_passed_over(on):
    on.emulator.regions["eu-north"].capabilities -= {"filesystems:list", "filesystems:create"}
    assert [one["region"] for one in on.up(volumes=[SCRATCH])["attempts"]] == ["us-east"]
    on.down()
    assert on.extras() == []


@pytest.mark.parametrize(("lands", "sends"), [(True, 1), (False, 2)])
def test_a_lost_create_makes_one_filesystem(on, lands, sends):
    on.inject_fault(MAKE, kind="drop", after_write=lands)
    on.up(volumes=[DATA])
    assert (len(on.sent(MAKE)), attached(on)) == (sends, {tuple(filesystems(on))})


def test_creates_that_never_land_are_given_up(on):
    on.inject_fault(MAKE, status=500, times=99)
    on.up_fails("unavailable", volumes=[DATA])
    assert (len(on.sent(MAKE)), on.nodes()) == (3, 0)


def test_a_run_with_volumes_can_die_at_any_request(on):
    on.spec |= {"volumes": [SCRATCH], "infra": ["fluidstack/us-east"]}
    on.connection["fluidstack_regions"] = ["us-east"]
    sweep = Sweep(on, "death")
    sweep.stages = [stage for stage in sweep.stages if stage.name in ("launch", "teardown")]
    assert sweep.run() > 20
