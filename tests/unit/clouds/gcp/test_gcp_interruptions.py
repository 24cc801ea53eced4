"""Runs that die or race, on the launches that the fault sweep's plain cluster does not cover."""

import contextlib

import pytest
from emulated import ids
from emulated_gcp import CREATE, IOWA_A, checked_gcp, in_zone
from gpufleet_sandbox.clouds.server import Fault
from sweep import Death

gcp = pytest.fixture(checked_gcp, name="gcp")
WRITE = r"^(POST|PUT|DELETE) /(compute|v2)/"
LAUNCHES = {
    "flex-start": {"accelerators": "H200:8", "gcp_flex_start": True, "network_tier": "best"},
    "disks": {"volumes": [{"name": "data", "path": "/data", "size": 50, "auto_delete": True}]},
    "queued-tpu": {"accelerators": "tpu-v5p-16", "gcp_queued_resource": True},
}


def dies(gcp, position, **options):
    """Whether the run got as far as that write, which lands and is the last to reach the cloud."""
    emulator, sleep = gcp.emulator, gcp.clock.sleep
    fault = Fault(WRITE, kind="drop", after_write=True, skip=position)

    def cut_off(_):
        if fault.times == 0:
            emulator.faults.append(Fault("", kind="drop"))

    def pause(seconds):
        if fault.times == 0:
            raise Death
        sleep(seconds)

    emulator.faults[:] = [fault]
    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Death):
        patch.setattr(emulator, "before_request", cut_off)
        patch.setattr(gcp.clock, "sleep", pause)
        gcp.converge(**options)
    emulator.faults.clear()
    sleep(1)
    return fault.times == 0


@pytest.mark.parametrize("launch", LAUNCHES.values(), ids=LAUNCHES)
def test_a_launch_or_a_teardown_may_die_at_any_write(gcp, launch):
    gcp.spec |= {"infra": in_zone(IOWA_A), **launch}
    gcp.emulator.boot_seconds = gcp.emulator.change_seconds = gcp.emulator.queue_seconds = 0.4
    position, has_died = 0, True
    while has_died:
        has_died = dies(gcp, position, **gcp.spec)
        assert (gcp.up()["cluster"]["state"], gcp.nodes()) == ("up", 2), position
        has_died |= dies(gcp, position, state="absent")
        gcp.down()
        gcp.clock.sleep(5)
        assert (gcp.nodes(), gcp.extras()) == (0, []), position
        gcp.emulator.exchanges.clear()
        position += 1
    assert position > 4


@pytest.mark.parametrize(
    "launch", [{}, LAUNCHES["flex-start"], LAUNCHES["queued-tpu"]], ids=["vms", "flex-start", "tpu"]
)
def test_of_two_runs_at_once_one_cluster_stays_with_its_rules(gcp, launch):
    gcp.spec |= launch
    rival = {}
    gcp.once_before("gcp", CREATE, lambda: rival.update(gcp.up(launch_id="00000000")))
    assert ids(gcp.up(launch_id="00000100")) == ids(rival)
    assert (gcp.nodes(), gcp.up()["changed"]) == (2, False)
    gcp.down()
    assert (gcp.nodes(), gcp.extras()) == (0, [])
