"""The fault sweep on every cloud, and proof that it can fail. With -s it prints its counts."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds.fluidstack.platform import FluidStackPlatform
from ansible_collections.gpufleet.cloud.plugins.module_utils.http import transport
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import changes
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.launch import races
from sweep import FAULTS, Sweep


@pytest.mark.parametrize("fault", FAULTS)
def test_every_request_survives(on, fault):
    sweep = Sweep(on, fault)
    injected = sweep.run()
    print(f"\nsweep: {on.emulator.name} {fault} {injected}")
    assert injected >= len(sweep.stages)


def resend_creates_blindly(patch):
    def create(self, action, path, body, read, **_):
        return self.call(action, "POST", path, lambda reply, _: read(reply), body=body)

    patch.setattr(transport.Transport, "create", create)
    patch.setattr(races, "standing", lambda *_: races.Standing(False, [], [], False))


def take_a_garbled_list_for_an_empty_one(patch):
    patch.setattr(transport, "json", SimpleNamespace(loads=lambda text: [] if b"<html>" in text else json.loads(text)))


def trust_a_delete(patch):
    def apply_and_wait(self, units):
        self._send(units)
        self._waiter.run.last_seen[self._waiter.driver.name] = []

    patch.setattr(changes._PendingChange, "apply_and_wait", apply_and_wait)  # noqa: SLF001


def match_names_by_prefix(patch):
    units = FluidStackPlatform.units

    def loosely(self, cluster):
        return [unit for unit in units(self, None) if unit.mark.cluster.startswith(cluster or "")]

    patch.setattr(FluidStackPlatform, "units", loosely)


def never_retry(patch):
    patch.setattr(transport, "THROTTLE_PATIENCE", 0)


@pytest.mark.parametrize("on", ["fluidstack"], indirect=True)
@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (resend_creates_blindly, "dropped-reply"),
        (take_a_garbled_list_for_an_empty_one, "html"),
        (trust_a_delete, "5xx-before"),
        (match_names_by_prefix, "429"),
        (never_retry, "429"),
    ],
)
def test_a_damaged_engine_is_caught(on, monkeypatch, damage, fault):
    sweep = Sweep(on, fault)
    damage(monkeypatch)
    with pytest.raises(AssertionError) as caught:
        sweep.run()
    assert "internal error" not in str(caught.value)
