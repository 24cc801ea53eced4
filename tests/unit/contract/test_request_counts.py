"""What the work costs in requests. `make bench` has the times."""

import pytest
from emulated import CREATE, DELETE, sent
from profiles import PROFILES


def answer_slowly(emulated, emulator):
    emulator.boot_seconds = 5
    emulator.stock = dict.fromkeys(emulator.stock, 100_000)
    emulator.before_request = lambda request: request.method == "GET" and emulated.clock.sleep(0.2)


def test_launching_32_nodes_on_fluidstack_takes_at_most_50_requests(emulated):
    answer_slowly(emulated, emulated.fluidstack)
    emulated.succeed(clouds="fluidstack", accelerators="H100:8", count=32)
    assert (emulated.nodes(), len(sent(emulated.fluidstack, CREATE))) == (32, 32)
    assert len(emulated.fluidstack.requests) <= 50


def test_a_teardown_deletes_each_node_once(emulated):
    answer_slowly(emulated, emulated.fluidstack)
    emulated.succeed(clouds="fluidstack", accelerators="H100:8", count=32)
    emulated.succeed(clouds="fluidstack", state="absent")
    assert (emulated.nodes(), len(sent(emulated.fluidstack, DELETE))) == (0, 32)


@pytest.mark.parametrize("on", [name for name in PROFILES if name != "hyperbolic"], indirect=True)
def test_ten_times_the_nodes_take_at_most_ten_times_the_requests(on):
    """Hyperbolic is left out: it rents a whole cluster in one request, and has no offer this large."""
    on.emulator.stock = dict.fromkeys(on.emulator.stock, 100_000)

    def requests_for(count):
        counts = []
        for step in (lambda: on.up(count=count), on.clusters, on.down):
            on.emulator.requests.clear()
            step()
            counts.append(len(on.emulator.requests))
        return counts

    for few, many in zip(requests_for(20), requests_for(200), strict=True):
        assert many <= 10 * few
        assert many <= 200 + 3 * few
