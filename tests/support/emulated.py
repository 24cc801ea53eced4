"""The reconciler and the emulators in one process, talking real HTTP, on a clock that never waits."""

import base64
import contextlib
import inspect
import itertools
import re
import tempfile
import threading
import time
from pathlib import Path

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.clock import Clock
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler import listing, operations
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.reaping import Reaper
from ansible_collections.gpufleet.cloud.plugins.module_utils.reconciler.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import (
    parse_guards,
    parse_lifecycle,
    parse_spec,
)
from gpufleet_sandbox.clouds import start_emulator
from gpufleet_sandbox.clouds.server import Fault
from gpufleet_sandbox.nodes.base import Nodes
from profiles import PROFILES
from profiles.base import copy_record

# The two clouds that the reconciler's own tests use, and the requests to them that faults aim at.
CLOUDS = ["fluidstack", "hyperbolic"]
CREATE, LIST, DELETE, OFFERS, SAVE_KEY = (
    "|".join(getattr(PROFILES[name], request) for name in CLOUDS)
    for request in ("create", "list", "delete", "offers", "save_key")
)


def public_key(seed=1):
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([seed]) * 32
    return f"ssh-ed25519 {base64.b64encode(blob).decode()}"


def writes(emulator):
    lines = [f"{request.method} {request.path}" for request in emulator.requests if request.method != "GET"]
    return [line for line in lines if not re.search(PROFILES[emulator.name].token or "^$", line)]


def sent(emulator, pattern):
    return [request for request in emulator.requests if re.search(pattern, f"{request.method} {request.path}")]


def ids(result):
    return [node["id"] for node in result["cluster"]["nodes"]]


def only_on(names):
    return pytest.mark.parametrize("on", names, indirect=True)


class FastClock(Clock):
    def __init__(self):
        self.moment = float(int(time.time()))
        self.sleeps = []
        self._lock = threading.Lock()

    def now(self):
        return self.moment

    def sleep(self, seconds):
        with self._lock:
            self.sleeps.append(seconds)
            self.moment += seconds


class EmulatedClouds:
    def __init__(self, names=CLOUDS):
        self.clock = FastClock()
        self._folder = tempfile.TemporaryDirectory()
        self.folder, nodes = Path(self._folder.name), Nodes()
        self.clouds = {name: start_emulator(name, nodes, self.clock.now) for name in names}
        self.fluidstack, self.hyperbolic = self.clouds.get("fluidstack"), self.clouds.get("hyperbolic")
        self.after_run = lambda: None
        self.connection = {}
        for name, emulator in self.clouds.items():
            self.connection |= PROFILES[name].connection(emulator, self.folder)

    def close(self):
        for cloud in self.clouds.values():
            cloud.close()
        self._folder.cleanup()

    def drivers(self, **params):
        return registry.connect(
            self.connection | params, self.clock, params.get("name"), tolerant=params.get("state") == "absent"
        )

    def converge(self, check=False, launch_id=None, reason=None, **params):
        params = {"name": "train", "state": "present", "ssh_public_keys": public_key(), **params}
        lines = []
        run = Run(parse_lifecycle(params, self.clock.now()), self.clock, check, lines.append, reason)
        run.launch_id = launch_id or run.launch_id
        run.budget_drivers = lambda: registry.connect_for_budget(self.connection | params, self.clock)
        result = operations.converge(run, self.drivers(**params))
        self.after_run()
        self.clock.sleep(1)  # The next run's launch id must sort later.
        return {**result, "warnings": " ".join(run.warnings), "progress": lines}

    def succeed(self, **params):
        result = self.converge(**params)
        assert not result.get("failed"), result["msg"]
        return result

    def fail(self, kind, **params):
        result = self.converge(**params)
        assert result.get("error_kind") == kind, result.get("msg", "it succeeded")
        assert "internal error" not in result["msg"]
        return result

    def describe(self, name=None, include_skypilot=False, **params):
        return listing.describe(
            self.drivers(name=name, **params), name, self.clock.now(), include_skypilot=include_skypilot
        )

    def clusters(self, name=None, **params):
        return self.describe(name, **params)["clusters"]

    def reap(self, check=False, **params):
        reaper = Reaper(self.clock, check, lambda _: None, params.get("name"), parse_guards(params))
        return {**reaper.reap(self.drivers(state="absent", **params)), "warnings": " ".join(reaper.warnings)}

    def offers(self, **params):
        return listing.list_offers(self.drivers(**{**params, "name": ""}), parse_spec(params, self.clock.now()))

    def billing(self):
        return [record for cloud in self.clouds.values() for record in cloud.billing()]

    def nodes(self):
        return sum(record.size for record in self.billing())

    def extras(self):
        return [extra for cloud in self.clouds.values() for extra in cloud.extras()]

    def fault(self, cloud, on, **details):
        self.clouds[cloud].faults.append(Fault(on, **details))

    def once_before(self, cloud, pattern, action, skip=0):
        """Run `action` while a matching request waits."""
        trigger = Fault(pattern, skip=skip)
        self.clouds[cloud].before_request = lambda request: trigger.strikes(request) and action()

    @contextlib.contextmanager
    def at_a_pause(self, action, skip=0, once=lambda: True):
        """Run `action` once, while a run waits: between two polls, or before a retry."""
        sleep, pauses = self.clock.sleep, itertools.count()

        def pause(seconds):
            is_pacing = inspect.currentframe().f_back.f_globals["__name__"].endswith(".pace")
            if not is_pacing and once() and next(pauses) == skip:
                action()
            sleep(seconds)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self.clock, "sleep", pause)
            yield

    def copy_record(self, cloud, record, name):
        return copy_record(self.clouds[cloud], record, name)


class OneCloud(EmulatedClouds):
    """A world of one cloud, whose usual cluster is three nodes of eight H100s."""

    def __init__(self, name):
        super().__init__([name])
        self.profile, self.emulator = PROFILES[name], self.clouds[name]
        self.name = self.profile.cloud
        self.can = self.drivers()[0].capabilities
        self.spec = {"count": 3, **self.profile.spec}

    def up(self, **params):
        return self.succeed(**self.spec | params)

    def up_fails(self, kind, **params):
        return self.fail(kind, **self.spec | params)

    def down(self, **params):
        return self.succeed(state="absent", **params)

    def down_fails(self, kind, **params):
        return self.fail(kind, state="absent", **params)

    def inject_fault(self, on, **details):
        self.fault(self.emulator.name, on, **details)

    def sent(self, pattern):
        return sent(self.emulator, pattern)

    def writes(self):
        return writes(self.emulator)
