"""The traffic between both FluidStack drivers and their emulators, held against the vendor's OpenAPI files."""

import contextlib

import openapi
import pytest
import requests
from emulated import OneCloud, ids


@pytest.fixture
def on(request):
    with contextlib.closing(OneCloud(request.param)) as emulated:
        emulated.emulator.exchanges = []
        yield emulated


def live_a_whole_life(on, **spec):
    on.emulator.boot_outcomes = ["fail"]
    on.up_fails("capacity", **spec)
    nodes = ids(on.up(ttl="8h", **spec))
    on.succeed(state="stopped")
    on.succeed(replace=nodes[1:2])
    on.converge(**on.profile.wrong_credentials(on.emulator, on.folder)[0])


def call(method, url, **details):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, **details)


@pytest.mark.parametrize("on", ["atlas"], indirect=True)
def test_atlas(on, specs):
    regional = openapi.load(specs / "fluidstack-atlas.openapi.yaml")
    management = openapi.load(specs / "fluidstack-atlas-management.openapi.yml")
    volumes = [{"name": "scratch", "path": "/scratch", "size": 64, "auto_delete": True}]
    live_a_whole_life(on, volumes=volumes, labels={"team": "ml"}, owner="ada", image="ubuntu24.04")
    on.up_fails("invalid", name="b", image="no-such-image")

    # What the emulator serves and the driver has no use for, and its refusals.
    def answer(method, path, body=None, host="us-east", token=None):
        headers = {"Host": f"{host}.atlas.localhost", "X-PROJECT-ID": on.emulator.project_id}
        headers["Authorization"] = f"Bearer {token or on.emulator.issuer.issue()}"
        return call(method, f"{on.emulator.url}/api/v1alpha1{path}", headers=headers, json=body).status_code

    node = on.billing()[0]
    assert (
        answer("GET", f"/instances/{node.id}") == answer("GET", f"/filesystems/{node.order['filesystems'][0]}") == 200
    )
    assert answer("POST", "/projects", {"name": "research"}) == 201
    assert answer("POST", f"/instances/{node.id}/actions/start") == 409
    assert (answer("GET", "/projects", token="old"), answer("GET", "/regions", host="api", token="old")) == (403, 401)
    on.down()
    assert answer("DELETE", f"/instances/{node.id}") == 404
    on.profile.sell_out(on.emulator)
    assert "out of stock" in on.up_fails("capacity", spot=True)["msg"]
    on.emulator.regions["eu-north"].capabilities.clear()
    on.clusters()

    by_host = {}
    for request, reply in on.emulator.exchanges:
        host = request.headers["host"].partition(".")[0]
        by_host.setdefault("region" if host in on.emulator.regions else host, []).append((request, reply))
    assert by_host.keys() == {"oauth", "api", "region"}
    assert regional.problems(by_host["region"]) == management.problems(by_host["api"]) == []
    assert len(regional.operations(by_host["region"])) == 15
    assert {reply.status for _, reply in by_host["region"]} == {200, 201, 202, 204, 400, 403, 404, 409, 501}


@pytest.mark.parametrize("on", ["fluidstack"], indirect=True)
def test_platform(on, specs):
    spec = openapi.load(specs / "fluidstack-platform.openapi.json")
    live_a_whole_life(on, image="ubuntu_20_04_lts_nvidia")
    for method, path in (("GET", f"instances/{on.billing()[0].id}"), ("DELETE", f"ssh_keys/{min(on.emulator.keys)}")):
        assert call(method, f"{on.emulator.url}/{path}", headers={"api-key": on.emulator.api_key}).ok
    on.down()
    assert spec.problems(on.emulator.exchanges) == []
    assert len(spec.operations(on.emulator.exchanges)) == 11

    # A body that the file refuses is refused by the emulator too, in the file's own form.
    refused = call(
        "POST", f"{on.emulator.url}/instances", headers={"api-key": on.emulator.api_key}, json={"ssh_key": 1}
    )
    request, reply = on.emulator.exchanges[-1]
    assert (refused.status_code, spec.reply_problems(request, reply)) == (422, [])
    assert len(spec.request_problems(request)) == 2
