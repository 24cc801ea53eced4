"""Atlas credentials, projects and regions, and the choice between FluidStack's two APIs."""

import contextlib
import json

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.clock import iso_time
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError, Kind
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.fluidstack import access
from ansible_collections.gpufleet.cloud.plugins.module_utils.http.transport import Transport
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.accounts import describe_accounts
from emulated import FastClock, OneCloud

CLIENT = {"ATLAS_CLIENT_ID": "id", "ATLAS_CLIENT_SECRET": "secret"}
NO_CLIENT = {"fluidstack_client_id": None, "fluidstack_client_secret": None}


@pytest.fixture
def on():
    with contextlib.closing(OneCloud("atlas")) as emulated:
        emulated.spec = {"count": 1, "accelerators": "A100:1"}
        yield emulated


@pytest.fixture
def connect(monkeypatch, home):
    def connect(**given):
        (home / ".fluidstack").mkdir(exist_ok=True)
        for name, value in given.items():
            if name.isupper():
                monkeypatch.setenv(name, value)
            elif name.endswith("_file"):
                (home / ".fluidstack" / name.removesuffix("_file")).write_text(f"{value}\n")
        return access.connect(given, FastClock())

    return connect


def hosts(on):
    return {request.headers["host"].partition(".")[0] for request in on.emulator.requests}


@pytest.mark.parametrize(
    ("given", "api", "source"),
    [
        (CLIENT, "Atlas", "ATLAS_CLIENT_SECRET"),
        ({**CLIENT, "ATLAS_API_TOKEN": "t"}, "Atlas", "ATLAS_CLIENT_SECRET"),
        ({**CLIENT, "GPUFLEET_FLUIDSTACK_TOKEN": "t"}, "Atlas", "GPUFLEET_FLUIDSTACK_TOKEN"),
        ({"ATLAS_CLIENT_ID": "id", "fluidstack_token": "t"}, "Atlas", "option fluidstack_token"),
        ({"ATLAS_API_TOKEN": "t", "ATLAS_CLIENT_ID": ""}, "Atlas", "ATLAS_API_TOKEN"),
        ({"token_file": "t"}, "Atlas", "~/.fluidstack/token"),
        ({"token_file": "t", "api_key_file": "k"}, "Atlas", "~/.fluidstack/token"),
        ({**CLIENT, "fluidstack_api_key": "k"}, "Atlas", "ATLAS_CLIENT_SECRET"),
        ({"token_file": "t", "FLUIDSTACK_API_KEY": "k", "fluidstack_api": "atlas"}, "Atlas", "~/.fluidstack/token"),
        ({"FLUIDSTACK_API_KEY": "k"}, "Platform", "FLUIDSTACK_API_KEY"),
        ({"token_file": "t", "FLUIDSTACK_API_KEY": "k"}, "Platform", "FLUIDSTACK_API_KEY"),
        ({**CLIENT, "api_key_file": "k", "fluidstack_api": "Platform"}, "Platform", "~/.fluidstack/api_key"),
    ],
)
def test_which_api_is_spoken_and_with_what(connect, given, api, source):
    driver = connect(**given)
    assert (type(driver).__name__, driver.login.source.endswith(source)) == (f"FluidStack{api}", True)


def test_what_goes_unused_is_warned_of(connect):
    assert connect(ATLAS_PROJECT_ID="alone") is None
    assert "fluidstack_project" in connect(fluidstack_api_key="k", fluidstack_project="p").warnings[0]
    assert "are not seen" in connect(fluidstack_api_key="k", **CLIENT).warnings[0]
    assert connect(fluidstack_api_key="k", fluidstack_api="atlas").warnings == []


@pytest.mark.parametrize(
    ("given", "kind", "hint"),
    [
        ({"ATLAS_CLIENT_ID": "id", "FLUIDSTACK_API_KEY": "k"}, Kind.AUTH, "ATLAS_CLIENT_SECRET"),
        ({"fluidstack_client_secret": "s"}, Kind.AUTH, "ATLAS_CLIENT_ID"),
        ({"fluidstack_token": "two words"}, Kind.AUTH, "spaces"),
        ({**CLIENT, "fluidstack_api": "v1"}, Kind.INVALID, "atlas, platform"),
        ({**CLIENT, "fluidstack_regions": ["a.example/"]}, Kind.INVALID, "not the name of a region"),
        ({**CLIENT, "ATLAS_REGION_URL": "http://sandbox.atlas.example"}, Kind.INVALID, "ATLAS_REGION_URL: plain http"),
    ],
)
def test_settings_that_are_not_in_order(connect, given, kind, hint):
    with pytest.raises(FleetError, match=hint) as caught:
        connect(**given)
    assert caught.value.kind is kind


def test_the_cache_key_follows_whatever_changes_the_listing(connect):
    changes = [{}, {"fluidstack_token": "u"}, {"fluidstack_project": "p"}, {"fluidstack_regions": ["r"]}]
    assert len({connect(**{"fluidstack_token": "t", **change}).fingerprint for change in [*changes, {}]}) == 4


def test_tokens_are_renewed_before_they_run_out(on):
    on.emulator.issuer.lifetime, on.emulator.boot_seconds, on.emulator.exchanges = 600, 1500, []
    on.up()
    assert 4 <= len(on.sent(on.profile.token)) <= 5
    assert max(reply.status for _, reply in on.emulator.exchanges) == 201


@pytest.mark.parametrize("request_kind", ["/regions$", "^POST .*/instances$"])
def test_a_revoked_token_is_replaced_whether_the_answer_is_401_or_403(on, request_kind):
    on.once_before("atlas", request_kind, on.emulator.issuer.expiries.clear)
    on.up()
    assert (len(on.sent(on.profile.token)), len(on.emulator.records)) == (2, 1)


def test_a_refused_login_during_a_delete_is_no_instance_that_is_gone(on):
    on.up()
    (driver,) = on.drivers()
    (unit,) = driver.units(None)
    on.clock.sleep(3600)
    on.inject_fault(on.profile.token, status=404)
    with pytest.raises(FleetError, match="could not log in"):
        driver.terminate(unit)


def test_a_token_works_until_it_expires_and_says_when_that_is(on):
    token = on.emulator.issuer.issue()
    on.connection |= {**NO_CLIENT, "fluidstack_token": token}
    (account,) = describe_accounts(on.drivers(), {})
    assert (account["ready"], account["expires_at"]) == (True, iso_time(on.emulator.issuer.expiries[token]))
    on.up()
    on.inject_fault(on.profile.list, status=403, body={"message": f"{token} is revoked"})
    assert token not in json.dumps(on.down_fails("auth"))
    on.clock.sleep(3600)
    assert "expired at" in on.down_fails("auth")["msg"]
    assert (on.sent(on.profile.token), on.nodes()) == ([], 1)


def test_a_project_is_named_by_id_or_name_or_is_the_only_one(on):
    assert on.up(fluidstack_project=None)["cluster"]["account"] == on.emulator.project_id
    other = on.emulator.regions["us-east"].add_project("research")
    assert f"research ({other})" in on.down_fails("auth", fluidstack_project=None)["msg"]
    assert "no project reserach" in on.down_fails("auth", fluidstack_project="reserach")["msg"]

    theirs = on.up(fluidstack_project="research", expect_account={"fluidstack": other})
    assert (theirs["cluster"]["region"], theirs["cluster"]["account"], on.nodes()) == ("us-east", other, 2)
    on.down_fails("auth", expect_account={"fluidstack": other})
    assert on.down(fluidstack_project=other.upper())["removed"] == theirs["created"]
    assert on.nodes() == 1

    on.emulator.regions["us-east"].add_project("research")
    assert "several projects" in on.up_fails("auth", fluidstack_project="research")["msg"]


def test_a_project_that_is_being_deleted_is_listed_but_gets_no_new_nodes(on):
    on.up()
    on.emulator.regions["eu-north"].projects[on.emulator.project_id]["state"] = "deleting"
    assert on.up(name="b")["attempts"][0]["region"] == "us-east"
    assert len(on.down()["removed"]) == 1


def test_named_regions_are_the_only_ones_asked(on, monkeypatch):
    on.inject_fault("/regions$", status=401, times=99)
    assert "fluidstack_regions" in on.up_fails("auth")["msg"]
    on.emulator.requests.clear()
    monkeypatch.setenv("GPUFLEET_FLUIDSTACK_REGIONS", "US-East")
    assert (on.up(fluidstack_regions=[""])["cluster"]["region"], hosts(on)) == ("us-east", {"oauth", "us-east"})


def test_the_vendors_region_url_places_new_clusters_and_hides_none(on, monkeypatch):
    on.up(name="old")
    monkeypatch.setenv("ATLAS_REGION_URL", "https://us-east.atlas.fluidstack.io/")
    on.up(name="new")
    on.up(name="asked", infra=["fluidstack/eu-north"])
    on.up(name="old", count=2)
    regions = {cluster["name"]: cluster["region"] for cluster in on.clusters()}
    assert regions == {"old": "eu-north", "new": "us-east", "asked": "eu-north"}
    on.inject_fault("/regions$", status=200, body=[])
    assert len(on.down(name="new")["removed"]) == 1


def test_an_endpoint_of_one_host_serves_one_region(on, monkeypatch):
    body = [{"name": name, "url": f"https://{name}.atlas.fluidstack.io"} for name in on.emulator.regions]
    on.inject_fault("/regions$", status=200, body=body, times=2)
    endpoint = on.emulator.endpoint.format(region="us-east")
    on.connection |= {**NO_CLIENT, "fluidstack_token": on.emulator.issuer.issue(), "fluidstack_endpoint": endpoint}
    assert "{region}" in on.up_fails("invalid")["msg"]
    monkeypatch.setenv("ATLAS_REGION_URL", body[1]["url"])
    assert (on.up()["cluster"]["region"], on.nodes()) == ("us-east", 1)


def test_without_an_endpoint_the_token_goes_to_the_vendors_hosts_alone(connect, monkeypatch):
    asked = set()
    regions = [
        {"name": "EU West", "url": "https://euw.atlas.fluidstack.io/api/v1alpha1"},
        {"name": "plain", "url": "http://other.atlas.fluidstack.io"},
        {"name": "foreign", "url": "https://x.fluidstack.io.example"},
    ]

    def answer(_self, _action, request, read, **_):
        asked.add(request.url.removesuffix("/projects"))
        return read(regions if request.url.endswith("/regions") else [{"id": "1", "name": "default"}], {})

    monkeypatch.setattr(Transport, "_persist", answer)
    assert connect(fluidstack_token="t").identities() == ("1", "default")
    base = "https://{}.atlas.fluidstack.io/api/v1alpha1"
    assert asked == {base.format("api") + "/regions", *map(base.format, ("euw", "plain", "foreign"))}
