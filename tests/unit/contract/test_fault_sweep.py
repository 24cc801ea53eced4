"""The fault sweep on every cloud, and proof that it can fail."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.aws import wire
from ansible_collections.gpufleet.cloud.plugins.module_utils.driver import Driver
from ansible_collections.gpufleet.cloud.plugins.module_utils.http import transport
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import changes
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.launch import races
from profiles import PROFILES
from sweep import FAULTS, Sweep

# The requests of a cluster's life, the writes among them, and the distinct routes.
REQUESTS = {
    "gcp": (135, 28, 26),
    "oci": (119, 22, 27),
    "cudo": (73, 23, 15),
    "atlas": (102, 19, 12),
    "fluidstack": (75, 12, 8),
    "hyperbolic": (21, 4, 6),
    "aws": (80, 17, 22),
    "lambda": (41, 14, 11),
}


@pytest.mark.long
@pytest.mark.parametrize("fault", FAULTS)
def test_every_request_survives(on, fault):
    requests, writes, _ = REQUESTS[on.emulator.name]
    assert Sweep(on, fault).run() == (writes if fault == "5xx-after" else requests)


def test_every_route_survives_a_lost_reply(on):
    assert Sweep(on, "dropped-reply", each_route_once=True).run() == REQUESTS[on.emulator.name][2]


def resend_creates_blindly(patch, _):
    call = transport.Transport.call

    def without_retry_token(self, *args, **options):
        (options.get("headers") or {}).pop("opc-retry-token", None)
        (options.get("form") or {}).pop("ClientToken", None)
        return call(self, *args, **options)

    def create(self, action, path, body, read, **_):
        return self.call(action, "POST", path, lambda reply, _: read(reply), body=body)

    patch.setattr(transport.Transport, "call", without_retry_token)
    patch.setattr(transport.Transport, "create", create)
    patch.setattr(races, "standing", lambda *_: races.Standing(False, [], [], False))


def take_a_garbled_list_for_an_empty_one(patch, cloud):
    parse, no_instances = wire.parse, {"DescribeInstancesResponse": {"reservationSet": ""}}
    patch.setattr(wire, "parse", lambda text: no_instances if b"<html>" in text else parse(text))
    lists = {"gcp": {"kind": "compute#instanceAggregatedList"}, "cudo": {"VMs": []}, "lambda": {"data": []}}
    empty = lists.get(cloud, [])
    patch.setattr(
        transport, "json", SimpleNamespace(loads=lambda text: empty if b"<html>" in text else json.loads(text))
    )


def trust_a_delete(patch, _):
    def apply_and_wait(self, units):
        self._send(units)
        self._waiter.run.last_seen[self._waiter.driver.name] = []

    patch.setattr(changes._PendingChange, "apply_and_wait", apply_and_wait)  # noqa: SLF001


def match_names_by_prefix(patch, _):
    def loosely(units):
        return lambda self, name: [unit for unit in units(self, None) if unit.mark.cluster.startswith(name or "")]

    for driver in Driver.__subclasses__():
        patch.setattr(driver, "units", loosely(driver.units))


def never_retry(patch, _):
    patch.setattr(transport, "THROTTLE_PATIENCE", 0)


DAMAGES = {
    resend_creates_blindly: "dropped-reply",
    take_a_garbled_list_for_an_empty_one: "html",
    trust_a_delete: "5xx-before",
    match_names_by_prefix: "429",
    never_retry: "429",
}
# These clouds refuse a second VM of one name, so there a blind resend is no damage.
HARMLESS = {("gcp", resend_creates_blindly), ("cudo", resend_creates_blindly)}


@pytest.mark.parametrize(
    ("on", "damage"),
    [
        pytest.param(cloud, damage, marks=() if cloud == "fluidstack" else pytest.mark.long)
        for cloud in PROFILES
        for damage in DAMAGES
        if (cloud, damage) not in HARMLESS
    ],
    indirect=["on"],
)
def test_a_damaged_reconciler_is_caught(on, monkeypatch, damage):
    sweep = Sweep(on, DAMAGES[damage])
    damage(monkeypatch, on.emulator.name)
    with pytest.raises(AssertionError) as caught:
        sweep.run()
    assert "internal error" not in str(caught.value)
