"""The job's variables, its output filters, its choice of address, and its coordinator over real sockets."""

import itertools
import json
import socket
import subprocess
import threading

import pytest
import yaml
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.job import address, link, output, store
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.job.coordinator import Coordinator
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.job.following import read_on
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.system.machine import NodeError
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import environment, settings, work
from hypothesis import given, strategies
from shell import ROOT


def test_the_role_documents_every_variable_with_its_default():
    defaults = yaml.safe_load((ROOT / "roles/job/defaults/main.yml").read_text())
    options = yaml.safe_load((ROOT / "roles/job/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    documented = {name: option.get("default") for name, option in options["options"].items()}
    assert documented == {name: None if value == "" else value for name, value in defaults.items()}
    names = {*settings.NAMES, *work.NAMES, "head_group", "worker_group"} - {"launch", "down_after"}
    assert {f"job_{name}": settings.DEFAULTS.get(name) for name in names} == documented | {
        "job_head_group": None,
        "job_worker_group": None,
        **dict.fromkeys(("job_file_mounts", "job_env", "job_secrets")),
    }


def test_settings_take_what_people_type():
    parsed = settings.parse({"action": " Run", "time_limit": "1h30m", "fetch": "out, *.p[ty]", "down_after": "Yes"})
    assert (parsed.time_limit, parsed.fetch, parsed.down_after) == (5400, ("out", "*.p[ty]"), True)
    # One file of variables serves the run that starts a job, and the one that fetches its results.
    both = {"fetch": "out", "detach": True, "launch": True}
    assert [settings.parse({**both, "action": action}).fetch for action in ("run", "fetch")] == [None, ("out",)]
    assert settings.parse({"time_limit": 90, "detach": "false"}).time_limit == 90
    assert [settings.parse(one).fetch for one in ({}, {"fetch": True}, {"action": "fetch"})] == [None, (), ()]


@pytest.mark.parametrize(
    ("variables", "hint"),
    [
        ({"down_after": True, "action": "follow"}, "launches nothing"),
        ({"down_after": "ture"}, "not true or false"),
        ({"id": "../x"}, "job_id"),
        ({"time_limit": 0}, "job_time_limit"),
        ({"time_limit": "soon"}, "like 90m"),
        ({"address": "head"}, "not an IP address"),
    ],
)
def test_bad_settings(variables, hint):
    with pytest.raises(FleetError, match=hint):
        settings.parse(variables)


@pytest.mark.parametrize(
    "typed", [{"A": 1, "B": None}, ["A=1", "B"], '{"A": 1, "B": null}', "A: 1\r\nB:", "# x\nexport A='1'\n\nB"]
)
def test_variables_in_each_form(typed):
    assert environment.parse("job_env", typed) == {"A": "1", "B": None}


@pytest.mark.parametrize("typed", ["A=hunter2 B=hunter2", "hunter2", "hunter2!", ["hunter 2"]])
def test_a_mistyped_secret_is_refused_without_being_shown(typed):
    with pytest.raises(FleetError) as api_error:
        environment.resolve("secrets", environment.parse("job_secrets", typed), [])
    assert "hunter" not in str(api_error.value)


@given(strategies.lists(strategies.integers(0, 80)))
def test_secrets_are_masked_however_the_output_is_cut(cuts):
    masker = output.Masker(["abab", "abab-long", "it's", "line one\nline two\n", ""])
    text = b"a abab abab-long ab + X='it'\\''s' line two, line one\nline two. aba"
    bounds = [0, *sorted(cuts), 80]
    masked = b"".join(masker.feed(text[a:b]) for a, b in itertools.pairwise(bounds))
    assert (masked + masker.feed(b"", is_last=True)).replace(output.MASK, b"*") == b"a * * ab + X='*' *, *. aba"


def test_a_progress_bar_shows_now_and_then(monkeypatch):
    cutter = output.LineCutter()
    assert cutter.feed(b"one\r\n\xff\n\r 1%\r 2% \xc3") == ["one", "\ufffd"]
    assert cutter.feed(b"\xa9") == []
    monkeypatch.setattr(output, "UNFINISHED_LINE_SECONDS", -1)
    assert cutter.feed(b"") == [" 2% é"]


def test_a_reader_that_is_far_behind_skips_whole_lines(tmp_path):
    (tmp_path / "log").write_text("first\nsecond\nthird\nunfini")
    assert read_on(tmp_path / "log", 0, 99)["text"] == "first\nsecond\nthird\n"
    assert read_on(tmp_path / "log", 0, 15) == {"text": "third\n", "offset": 19, "bytes_left_out": 13, "is_last": True}


@pytest.mark.parametrize(
    ("wanted", "record", "private_ip", "public_ip", "expected"),
    [
        (None, {}, "10.1.0.5", "203.0.113.5", ("10.1.0.5", "bond0.100")),
        (None, {}, None, "203.0.113.5", ("203.0.113.5", "bond0")),
        (None, {}, None, None, ("10.0.0.5", "bond0")),
        ("10.1.0.5", {}, "10.0.0.5", None, ("10.1.0.5", "bond0.100")),
        (None, {"address": "100.64.0.1", "interface": "wg"}, "10.0.0.5", None, ("100.64.0.1", "wg")),
        (None, {"address": "10.9.9.9", "interface": "eth0"}, "10.0.0.5", None, ("10.0.0.5", "bond0")),
    ],
    ids=["private", "behind NAT", "not rented", "override", "node role", "record from an image"],
)
def test_the_interface_follows_the_address(tmp_path, monkeypatch, wanted, record, private_ip, public_ip, expected):
    links = {"docker0": "172.17.0.1", "bond0.100": "10.1.0.5", "bond0": "10.0.0.5", "wg": "100.64.0.1"}
    listing = [{"ifname": name, "addr_info": [{"local": ip, "scope": "global"}]} for name, ip in links.items()]
    routes = [{"dev": "bond0"}]
    script = f"#!/bin/sh\ncase \"$*\" in *route*) echo '{json.dumps(routes)}';; *) echo '{json.dumps(listing)}';; esac"
    (tmp_path / "ip").write_text(script)
    (tmp_path / "ip").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("SSH_CONNECTION", "198.51.100.1 5000 10.0.0.5 22")
    monkeypatch.setattr(address, "read_record", lambda: record)
    assert address.choose(wanted, private_ip, public_ip) == expected


def test_the_master_port_is_one_that_nobody_has():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert address.free_port(port, {port + 1}) > port + 1


def test_strangers_cannot_join_and_a_gang_that_is_not_whole_gives_up():
    listener = link.listen("127.0.0.1")
    port = listener.getsockname()[1]
    plan = {"names": ["a", "b"], "token": "right", "join_seconds": 1.5, "stop_grace": 0, "stages": [{}]}
    coordinator = Coordinator(listener, {**plan, "attempt": 1, "queue": False}, store.Job("a", "job"))
    greetings = ['{"rank": 0, "token": "right"}', '{"rank": 1, "token": "wröng"}', "GET / HTTP/1.1", "[1]", "{}"]
    member, *strangers = (socket.create_connection(("127.0.0.1", port), 30) for _ in greetings)
    for connection, greeting in zip([member, *strangers], greetings, strict=True):
        connection.sendall(f"{greeting}\n".encode())
    thread = threading.Thread(target=coordinator.run)
    thread.start()
    with member:
        assert json.loads(member.recv(999))["verdict"]["reason"] == "The job did not start: b never joined it."
    thread.join()
    for stranger in strangers:
        with stranger:
            assert stranger.recv(999) == b""
    with pytest.raises(NodeError, match=f"could not reach the head at 127.0.0.1, port {port}"):
        link.connect("127.0.0.1", port)


@pytest.mark.parametrize(
    "text",
    [
        "A=0.1  # try 0.2",
        "A=a#b",
        "export A='it # stays' # this goes",
        'A="say \\"hi\\" for \\$5"',
        "A='one\ntwo'\nB=3",
        "B=/data\nA=\"$B/x\"\nC=${B}/y\nD='$B'",
        "A= # nothing",
        "\n# B=2\n\nA=https://example.org/?a=b\n",
    ],
)
def test_values_mean_what_they_do_in_a_shell(text):
    listing = subprocess.check_output(["env", "-i", "bash", "-ac", f"{text}\nenv -0"], text=True)
    by_bash = {
        name: value for name, _, value in (one.partition("=") for one in listing.split("\0")) if name in "ABCD" and name
    }
    assert environment.parse("job_env", text) == by_bash
    assert environment.parse("job_env", "\ufeff" + text.replace("\n", "\r\n")) == by_bash


@pytest.mark.parametrize("typed", ["A,B", "A, B", "[A,B]", ["A,B"], "A B  # both"])
def test_names_may_have_commas(typed):
    assert environment.parse("job_secrets", typed) == {"A": None, "B": None}
