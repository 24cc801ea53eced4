import socket
import threading
import time
from email.utils import formatdate

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError, OutcomeUnknownError
from ansible_collections.gpufleet.cloud.plugins.module_utils.http import paging, transport
from emulated import CREATE, LIST, sent
from gpufleet_sandbox.clouds.server import Reply, Service


def client(world, url=None):
    cloud = world.fluidstack
    api = transport.Api(
        "cloud",
        url or cloud.url,
        transport.with_header("api-key", cloud.api_key),
        (cloud.api_key,),
        lambda status, body: transport.Refusal(transport.usual_kind(status), body["message"]),
    )
    return transport.Transport(api, world.clock)


def list_instances(world, url=None):
    return client(world, url).get("list", "/instances", list)


def test_connections_are_reused(world):
    world.succeed(clouds=["fluidstack"], accelerators="L40")
    assert len(world.fluidstack.requests) > 5
    assert len({request.client_port for request in world.fluidstack.requests}) == 1


def test_backoff_grows_with_jitter_and_ends(world):
    world.fault("fluidstack", LIST, status=503, times=99)
    for _ in range(2):
        with pytest.raises(FleetError, match=r"cloud: could not list: Injected fault \(HTTP 503\)\. Check"):
            list_instances(world)
    first, second = world.clock.sleeps[:4], world.clock.sleeps[4:]
    assert len(world.fluidstack.requests) == 10
    assert first == sorted(first) != second == sorted(second)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(world, as_date):
    header = formatdate(world.clock.now() + 42, usegmt=True) if as_date else "42"
    world.fault("fluidstack", LIST, status=429, retry_after=header)
    assert list_instances(world) == []
    assert 42 <= sum(world.clock.sleeps) < 44


def test_throttling_is_outwaited_for_over_a_minute_but_not_for_ever(world):
    world.fault("fluidstack", LIST, status=429, times=999)
    with pytest.raises(FleetError, match="429"):
        list_instances(world)
    assert 60 < sum(world.clock.sleeps) <= 120


def test_a_create_that_times_out_is_not_resent(world, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUTS", (1, 0.05))
    world.fault("fluidstack", CREATE, kind="delay", seconds=0.3)
    with pytest.raises(OutcomeUnknownError):
        client(world).create("create", "/instances", {}, dict)
    assert len(sent(world.fluidstack, CREATE)) == 1


def test_a_create_whose_connection_never_opened_is_retried_and_known_not_to_exist(world):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(FleetError, match="no connection") as caught:
            client(world, f"http://127.0.0.1:{closed_port.getsockname()[1]}").create("create", "/instances", {}, dict)
    assert not isinstance(caught.value, OutcomeUnknownError)
    assert len(world.clock.sleeps) == 4


def test_a_redirect_is_not_followed(world):
    redirector = Service(
        {"GET /instances": lambda _: Reply(307, {}, {"Location": f"{world.fluidstack.url}/instances"})}
    )
    with pytest.raises(FleetError, match="307"):
        list_instances(world, redirector.url)
    redirector.close()
    assert world.fluidstack.requests == []


def test_netrc_and_proxies_leave_a_loopback_endpoint_alone(world, home, monkeypatch):
    (home / ".netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("http_proxy", world.fluidstack.url)
    monkeypatch.delenv("no_proxy", raising=False)
    assert world.clusters(clouds=["hyperbolic"]) == []
    assert world.fluidstack.requests == []


def test_a_clouds_error_text_cannot_steer_the_terminal(world):
    world.fault("fluidstack", LIST, status=400, body={"message": "bad\x1b[2J\nthing" + "x" * 9999})
    with pytest.raises(FleetError, match=r"bad \[2J thing") as caught:
        list_instances(world)
    assert len(str(caught.value)) < 500


def test_fewer_requests_go_out_at_once_after_a_429(world):
    under_way, peaks, lock = 0, [], threading.Lock()

    def count(request):
        nonlocal under_way
        if request.method == "POST":
            with lock:
                under_way += 1
                peaks.append(under_way)
            time.sleep(0.03)
            with lock:
                under_way -= 1

    world.fluidstack.before_request = count
    world.fault("fluidstack", "POST /instances", status=429, skip=20, times=6)
    world.succeed(accelerators="L40", count=64)
    assert 4 < max(peaks[:22]) <= 16
    assert max(peaks[44:52]) <= 4


def test_a_reply_past_the_limit_fails_the_read_at_once(world, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_MIB", 1)
    world.fault("fluidstack", "GET /instances", status=200, body=b"[" + b" " * (2 << 20) + b"]", times=9)
    assert "larger than 1 MiB" in world.fail("unavailable", state="absent")["msg"]
    assert len(world.fluidstack.requests) == 1


@pytest.mark.parametrize(
    ("next_token", "problem"), [(lambda _: "same", "repeats"), (lambda last: f"{last}+", "runs past")]
)
def test_a_list_without_an_end_is_refused(next_token, problem):
    with pytest.raises(FleetError, match=problem):
        paging.follow_tokens("gcp", "list nodes", lambda token: ([], next_token(token)))
