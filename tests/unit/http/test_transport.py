import socket
import threading
import time
from email.utils import formatdate

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError, OutcomeUnknownError
from ansible_collections.gpufleet.cloud.plugins.module_utils.http import paging, transport
from emulated import CREATE, LIST, sent
from gpufleet_sandbox.clouds.server import Reply, Service


def client(emulated, url=None):
    cloud = emulated.fluidstack
    api = transport.Api(
        "cloud",
        url or cloud.url,
        transport.with_header("api-key", cloud.api_key),
        (cloud.api_key,),
        lambda status, body: transport.ApiError(transport.usual_kind(status), body["message"]),
    )
    return transport.Transport(api, emulated.clock)


def list_instances(emulated, url=None):
    return client(emulated, url).get("list", "/instances", list)


def test_connections_are_reused(emulated):
    emulated.succeed(clouds=["fluidstack"], accelerators="L40")
    assert len(emulated.fluidstack.requests) > 5
    assert len({request.client_port for request in emulated.fluidstack.requests}) == 1


def test_backoff_grows_with_jitter_and_ends(emulated):
    emulated.fault("fluidstack", LIST, status=503, times=99)
    for _ in range(2):
        with pytest.raises(FleetError, match=r"cloud: could not list: Injected fault \(HTTP 503\)\. Check"):
            list_instances(emulated)
    first, second = emulated.clock.sleeps[:4], emulated.clock.sleeps[4:]
    assert len(emulated.fluidstack.requests) == 10
    assert first == sorted(first) != second == sorted(second)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(emulated, as_date):
    header = formatdate(emulated.clock.now() + 42, usegmt=True) if as_date else "42"
    emulated.fault("fluidstack", LIST, status=429, retry_after=header)
    assert list_instances(emulated) == []
    assert 42 <= sum(emulated.clock.sleeps) < 44


def test_throttling_is_outwaited_for_over_a_minute_but_not_for_ever(emulated):
    emulated.fault("fluidstack", LIST, status=429, times=999)
    with pytest.raises(FleetError, match="429"):
        list_instances(emulated)
    assert 60 < sum(emulated.clock.sleeps) <= 120


def test_a_create_that_times_out_is_not_resent(emulated, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUTS", (1, 0.05))
    emulated.fault("fluidstack", CREATE, kind="delay", seconds=0.3)
    with pytest.raises(OutcomeUnknownError):
        client(emulated).create("create", "/instances", {}, dict)
    assert len(sent(emulated.fluidstack, CREATE)) == 1


def test_a_create_whose_connection_never_opened_is_retried_and_known_not_to_exist(emulated):
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(FleetError, match="no connection") as caught:
            client(emulated, f"http://127.0.0.1:{closed_port.getsockname()[1]}").create(
                "create", "/instances", {}, dict
            )
    assert not isinstance(caught.value, OutcomeUnknownError)
    assert len(emulated.clock.sleeps) == 4


def test_a_redirect_is_not_followed(emulated):
    redirector = Service(
        {"GET /instances": lambda _: Reply(307, {}, {"Location": f"{emulated.fluidstack.url}/instances"})}
    )
    with pytest.raises(FleetError, match="307"):
        list_instances(emulated, redirector.url)
    redirector.close()
    assert emulated.fluidstack.requests == []


def test_netrc_and_proxies_leave_a_loopback_endpoint_alone(emulated, home, monkeypatch):
    (home / ".netrc").write_text("machine 127.0.0.1 login someone password else\n")
    monkeypatch.setenv("http_proxy", emulated.fluidstack.url)
    monkeypatch.delenv("no_proxy", raising=False)
    assert emulated.clusters(clouds=["hyperbolic"]) == []
    assert emulated.fluidstack.requests == []


def test_a_clouds_error_text_cannot_steer_the_terminal(emulated):
    emulated.fault("fluidstack", LIST, status=400, body={"message": "bad\x1b[2J\nthing" + "x" * 9999})
    with pytest.raises(FleetError, match=r"bad \[2J thing") as caught:
        list_instances(emulated)
    assert len(str(caught.value)) < 500


def test_fewer_requests_go_out_at_once_after_a_429(emulated):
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

    emulated.fluidstack.before_request = count
    emulated.fault("fluidstack", "POST /instances", status=429, skip=20, times=6)
    emulated.succeed(accelerators="L40", count=64)
    assert 4 < max(peaks[:22]) <= 16
    assert max(peaks[44:52]) <= 4


def test_a_reply_past_the_limit_fails_the_read_at_once(emulated, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_MIB", 1)
    emulated.fault("fluidstack", "GET /instances", status=200, body=b"[" + b" " * (2 << 20) + b"]", times=9)
    assert "larger than 1 MiB" in emulated.fail("unavailable", state="absent")["msg"]
    assert len(emulated.fluidstack.requests) == 1


@pytest.mark.parametrize(
    ("next_token", "problem"), [(lambda _: "same", "repeats"), (lambda last: f"{last}+", "runs past")]
)
def test_a_list_without_an_end_is_refused(next_token, problem):
    with pytest.raises(FleetError, match=problem):
        paging.follow_tokens("gcp", "list nodes", lambda token: ([], next_token(token)))
