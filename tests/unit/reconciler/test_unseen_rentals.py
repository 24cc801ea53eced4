"""Nothing is rented, or left billing, without the user seeing it."""

import contextlib

import pytest
from emulated import EmulatedClouds, OneCloud, only_on, writes
from emulated_gcp import EmulatedGcp, google_error
from profiles import PROFILES, having

DATA = {"name": "data", "path": "/data", "size": 100}


@pytest.fixture
def gcp():
    with contextlib.closing(EmulatedGcp()) as emulated:
        yield emulated


@pytest.mark.parametrize("cloud", PROFILES)
@pytest.mark.parametrize("seconds_to_go", [0.5, 200])
def test_a_down_during_the_boot_ends_the_launch(cloud, seconds_to_go):
    spare, profile = "fluidstack" if cloud == "hyperbolic" else "hyperbolic", PROFILES[cloud]
    with contextlib.closing(EmulatedClouds([cloud, spare])) as emulated:
        emulated.clouds[cloud].boot_seconds = 100

        def down():
            assert emulated.nodes() == 2
            emulated.clouds[cloud].change_seconds = seconds_to_go
            emulated.converge(state="absent", wait_timeout=10)

        choices = [{"infra": [profile.cloud], **profile.spec}, {"infra": [spare], **PROFILES[spare].spec}]
        with emulated.at_a_pause(down, skip=12):
            result = emulated.fail("conflict", count=2, alternatives=choices, ordered=True)
        assert ("somebody deleted" in result["msg"], len(result["attempts"])) == (True, 1)
        assert (emulated.billing(), emulated.extras(), writes(emulated.clouds[spare])) == ([], [], [])


@pytest.mark.parametrize("fate", ["deleted", "preempted"])
def test_gcp_tells_a_deleted_spot_vm_from_a_preempted_one(gcp, fate):
    def strike():
        gcp.down() if fate == "deleted" else gcp.emulator.instances.preempt(gcp.billing()[0])

    gcp.emulator.boot_seconds = 100
    with gcp.at_a_pause(strike, skip=6):
        result = gcp.converge(**gcp.spec, spot=True)
    outcomes = [attempt["outcome"] for attempt in result["attempts"]]
    assert (outcomes, gcp.nodes()) == ((["conflict"], 0) if fate == "deleted" else (["capacity", "launched"], 2))


@only_on(having("resizes"))
@pytest.mark.parametrize("names_hardware", [False, True])
def test_a_grow_fails_when_the_cluster_expires_during_the_boot(on, names_hardware):
    on.up(count=2, ttl="1h")
    on.clock.sleep(3400)
    on.emulator.boot_seconds = 600
    result = on.fail("invalid", **(on.spec if names_hardware else {}) | {"count": 3})
    assert ("it expired at" in result["msg"], result["created"]) == (True, [])
    assert on.nodes() == (0 if on.profile.expiry_enforced_by == "cloud" else 2)


@only_on(having("resizes"))
def test_a_grow_whose_cluster_is_taken_down_rents_no_new_one(on):
    on.up(count=2)
    on.emulator.boot_seconds = 100
    with on.at_a_pause(on.down, skip=6):
        on.up_fails("conflict")
    assert (on.nodes(), on.extras()) == (0, [])


@only_on(having("has_retry_token"))
def test_a_lost_create_whose_retry_is_refused_is_settled_by_a_listing(on):
    on.emulator.listing_lag = 45
    on.inject_fault(on.profile.create, kind="drop", after_write=True)
    on.inject_fault(on.profile.create, status=403, times=99)
    result = on.converge(**on.spec | {"count": 2})
    assert (len(on.emulator.records) > 0, "nothing is left billing" in result["msg"]) == (True, True)
    assert (on.nodes(), on.extras()) == (0, [])


def test_a_create_whose_operation_may_not_be_read_is_settled_by_a_listing(gcp):
    gcp.emulator.listing_lag = 45
    gcp.inject_fault("/zones/.*/operations/", times=99, **google_error(403, "forbidden"))
    assert "nothing is left billing" in gcp.up_fails("auth")["msg"]
    assert (len(gcp.emulator.records), gcp.nodes(), gcp.extras()) == (2, 0, [])


def test_no_promise_is_made_about_a_create_that_never_got_an_answer(on):
    on.once_before(on.emulator.name, on.profile.create, lambda: setattr(on.emulator, "listing_lag", 10**5))
    on.inject_fault(on.profile.create, kind="drop", after_write=True, times=99)
    message = on.converge(**on.spec | {"count": 1})["msg"]
    assert (on.nodes() > 0, "nothing is left" in message) == (True, False)
    assert "check status" in message or "could not be confirmed" in message


@pytest.mark.parametrize(
    ("cloud", "options"),
    [
        ("hyperbolic", {"accelerators": "H100:8"}),
        ("oci", {"accelerators": "V100", "spot": True}),
        ("gcp", {"accelerators": "tpu-v5litepod-16"}),
        ("gcp", {"accelerators": "H100:8", "gcp_flex_start": True}),
    ],
)
def test_nodes_that_cannot_stop_are_ruled_out_for_an_idle_stop(cloud, options):
    with contextlib.closing(OneCloud(cloud)) as on:
        assert "node_idle_action=stop" in on.fail("unsupported", stoppable=True, **options)["msg"]
        assert (on.offers(stoppable=True, **options)["offers"], on.writes()) == ([], [])
        on.succeed(**options)
        assert "node_idle_action=stop" in on.fail("unsupported", stoppable=True)["msg"]


@only_on(["gcp", "cudo", "atlas", "aws"])
def test_down_names_the_data_disks_that_stay_and_deletes_them_on_request(on):
    on.up(name="other", count=1, volumes=[{**DATA, "name": "theirs"}])
    theirs = on.extras()
    on.up(count=1, volumes=[DATA, {**DATA, "name": "tmp", "path": "/scratch", "size": 500, "auto_delete": True}])
    for _ in range(2):
        result = on.down()
        (disk,) = result["volumes_left"]
        assert disk["cloud_id"].rpartition("/")[2] in result["warnings"]
        assert "cluster_delete_volumes=true" in result["warnings"]
    with_disk = on.extras()
    assert (on.down(delete_volumes=True, check=True)["changed"], on.extras()) == (True, with_disk)
    result = on.down(delete_volumes=True)
    assert (result["changed"], result["volumes_left"], on.extras()) == (True, [], theirs)
    assert not on.down(delete_volumes=True)["changed"]


def test_the_way_out_is_said_before_the_first_create(emulated):
    for count in (1, 2):
        emulated.fault("fluidstack", "^POST /instances", status=429)
        result = emulated.succeed(accelerators="L40", count=count)
        create, hint, retry = (
            next(n for n, line in enumerate(result["progress"]) if words in line)
            for words in ("create 1 x", "if this run is interrupted", "nodes running")
        )
        only = f" -e cluster_only_launch={result['launch_id']}" if count == 2 else ""
        assert create < hint < retry
        assert result["progress"][hint].endswith(f"gpufleet.cloud.down -e cluster_name=train{only}")


def test_an_outage_while_an_operation_is_polled_is_retried(gcp):
    gcp.inject_fault("/global/operations/", times=60)
    assert [attempt["outcome"] for attempt in gcp.up()["attempts"]] == ["launched"]
    assert gcp.emulator.faults[0].times == 0


def test_an_outage_after_the_boot_costs_no_nodes(gcp):
    gcp.once_before("gcp", gcp.profile.create, lambda: gcp.inject_fault("^GET .*/firewalls", times=20))
    assert [attempt["outcome"] for attempt in gcp.up()["attempts"]] == ["launched"]
    assert (gcp.emulator.faults[0].times, gcp.sent(gcp.profile.delete)) == (0, [])
