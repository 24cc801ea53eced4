"""AWS and Lambda are used only on request, and then stay in sight of the machine that rented there."""

import contextlib

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from emulated import EmulatedClouds
from profiles import PROFILES

SMALL = {"accelerators": "H100:8", "count": 1}


@pytest.fixture(params=registry.OPT_IN)
def world(request, monkeypatch):
    """FluidStack is set up, and the opt-in cloud's keys lie in the vendor's own variables."""
    name = request.param
    with contextlib.closing(EmulatedClouds(["fluidstack", name])) as world:
        world.name, world.emulator = name, world.clouds[name]
        world.connection = PROFILES["fluidstack"].connection(world.fluidstack, world.folder)
        world.asking = {f"{name}_endpoint": world.emulator.endpoint, "infra": [name], **SMALL}
        for variable, value in world.emulator.credentials(world.folder).items():
            monkeypatch.setenv(variable, value)
        yield world


def in_use(world, **params):
    return [driver.name for driver in world.drivers(**params)]


def test_keys_alone_bring_no_cloud_into_use(world, home):
    (home / ".aws").mkdir()
    (home / ".aws/config").write_text("not a config file")
    assert (world.succeed(**SMALL)["cluster"]["cloud"], in_use(world)) == ("fluidstack", ["fluidstack"])
    assert in_use(world, infra=["*"], aws_regions=[], aws_profile=" ") == ["fluidstack"]
    assert registry.OPT_IN[world.name].unused_credentials().startswith("the variable")


def test_each_way_of_asking(world, monkeypatch):
    name, both = world.name, ["fluidstack", world.name]
    assert in_use(world, clouds=name.upper()) == [name]
    assert in_use(world, infra=f"{name}/us-east-1") == both
    assert in_use(world, alternatives=[{"infra": "fluidstack"}, {"infra": [name]}]) == both
    assert in_use(world, **{f"{name}_enabled": True}) == both
    monkeypatch.setenv(f"GPUFLEET_{name.upper()}_ENDPOINT", world.emulator.endpoint)
    assert in_use(world) == both
    monkeypatch.setenv(f"GPUFLEET_{name.upper()}_ENABLED", "No")
    assert (in_use(world), in_use(world, infra=name)) == (["fluidstack"], both)


def test_plain_runs_see_what_was_rented_there_and_rent_nothing_new(world):
    launch = world.succeed(ttl="1h", **world.asking)
    assert f"GPUFLEET_{world.name.upper()}_ENABLED=true" in launch["warnings"]
    assert [(one["name"], one["cloud"]) for one in world.clusters()] == [("train", world.name)]
    assert (world.succeed(count=2)["cluster"]["cloud"], world.nodes()) == (world.name, 2)
    world.emulator.requests.clear()
    assert {one["cloud"] for one in world.offers(**SMALL)["offers"]} == {"fluidstack"}
    world.succeed(name="other", **SMALL)
    assert world.emulator.requests == []
    world.clock.sleep(7200)
    assert [one["name"] for one in world.reap()["expired"]] == ["train"]
    assert (world.emulator.billing(), world.emulator.extras(), in_use(world)) == ([], [], ["fluidstack"])


def test_a_cluster_that_has_vanished_there_is_not_rented_there_again_unasked(world):
    world.succeed(**world.asking)
    PROFILES[world.name].preempt(world.emulator, world.billing()[0])
    world.fluidstack.stock.clear()
    assert "opt-in" in world.fail("capacity", **SMALL)["msg"]
    assert world.nodes() == 0


def test_a_launch_that_dies_at_its_first_write_is_still_found(world):
    def die():
        raise KeyboardInterrupt

    with world.at_a_pause(die), pytest.raises(KeyboardInterrupt):
        world.succeed(**world.asking)
    assert (len(world.succeed(state="absent")["removed"]), world.extras()) == (1, [])
    assert in_use(world) == ["fluidstack"]


def test_a_plan_and_a_launch_that_left_nothing_leave_no_note(world):
    world.succeed(check=True, **world.asking)
    world.once_before(world.name, PROFILES[world.name].create, lambda: PROFILES[world.name].sell_out(world.emulator))
    world.fail("capacity", **world.asking)
    assert in_use(world) == ["fluidstack"]


def test_lost_keys_fail_the_runs_that_concern_the_cluster_and_no_others(world, monkeypatch):
    world.succeed(**world.asking)
    for variable in world.emulator.credentials(world.folder):
        monkeypatch.delenv(variable)
    assert "this machine has rented there" in world.fail("auth", state="absent")["msg"]
    with pytest.raises(FleetError, match="no credentials"):
        world.clusters()
    world.succeed(name="other", **SMALL)
    assert world.clusters(clouds="fluidstack")


def test_the_note_of_a_cluster_that_another_machine_deleted_goes_in_time(world, monkeypatch):
    world.succeed(**world.asking)
    with monkeypatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(world.folder))
        world.succeed(state="absent", **world.asking)
    assert (world.clusters(), in_use(world)) == ([], ["fluidstack", world.name])
    world.clock.sleep(3600)
    assert (world.clusters(), in_use(world)) == ([], ["fluidstack"])


def test_a_note_holds_no_secret_and_a_damaged_one_still_counts(world, home):
    world.succeed(**world.asking | PROFILES[world.name].connection(world.emulator, world.folder))
    (note,) = home.glob(".local/state/gpufleet/launched/*/*")
    assert world.emulator.api_key not in note.read_text()
    note.write_text("{")
    assert in_use(world) == ["fluidstack", world.name]


@pytest.mark.parametrize("world", ["aws"], indirect=True)
def test_plain_runs_use_the_launchs_profile_and_regions(world, home, monkeypatch):
    key = world.emulator.identity.own_key
    (home / ".aws").mkdir()
    (home / ".aws/credentials").write_text(f"[gpu]\naws_access_key_id={key.id}\naws_secret_access_key={key.secret}")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "for-s3-alone")
    world.emulator.use_real_size()
    world.emulator.denied = lambda _, region: region == "sa-east-1"
    for name, region in (("a", "us-east-1"), ("b", "eu-west-1")):
        world.succeed(name=name, aws_profile="gpu", aws_regions=[region], **world.asking)
    assert [one["region"] for one in world.clusters()] == ["us-east-1", "eu-west-1"]


@pytest.mark.parametrize("world", ["aws"], indirect=True)
def test_a_note_is_kept_while_another_account_is_read_or_a_disk_is_left(world):
    world.succeed(volumes=[{"name": "data", "path": "/data", "size": 10}], **world.asking)
    world.clock.sleep(7200)
    assert "do not show it" in world.succeed(state="absent", aws_regions="us-west-2")["warnings"]
    assert world.succeed(state="absent")["volumes_left"]
    world.succeed(state="absent", delete_volumes=True)
    assert (world.extras(), in_use(world)) == ([], ["fluidstack"])


@pytest.mark.parametrize("world", ["aws"], indirect=True)
def test_keys_for_s3_alone_do_not_fail_a_task_that_lists_aws_among_others(world, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_EC2", world.emulator.endpoint)
    world.emulator.denied = lambda *_: True
    result = world.succeed(alternatives=[{"infra": "aws"}, {"infra": "fluidstack"}], **SMALL)
    assert (result["cluster"]["cloud"], "aws is left out" in result["warnings"]) == ("fluidstack", True)
    world.fail("auth", name="other", infra="aws", **SMALL)
