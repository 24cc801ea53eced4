"""The engine and the emulators in one process, talking real HTTP, on a clock that never waits."""

import base64
import re
import threading
import time

from ansible_collections.gpufleet.cloud.plugins.module_utils.clock import Clock
from ansible_collections.gpufleet.cloud.plugins.module_utils.clouds import registry
from ansible_collections.gpufleet.cloud.plugins.module_utils.engine import operations
from ansible_collections.gpufleet.cloud.plugins.module_utils.engine.run import Run
from ansible_collections.gpufleet.cloud.plugins.module_utils.request import parse_lifecycle, parse_wishes
from gpufleet_sandbox.clouds.base import Record
from gpufleet_sandbox.clouds.server import Fault
from gpufleet_sandbox.nodes.base import Nodes
from gpufleet_sandbox.sandbox import EMULATORS

CLOUDS = [emulator.name for emulator in EMULATORS]
# The requests that faults aim at.
CREATE = r"^POST (/instances|/v2/on-demand/rentals)$"
LIST = r"^GET (/instances|/v2/on-demand/rentals/active)$"
DELETE = r"^DELETE /instances/|/terminate$"
OFFERS = r"configurations$|rental-options$"
SAVE_KEY = r"^POST .*ssh.keys$"


def public_key(seed=1):
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([seed]) * 32
    return f"ssh-ed25519 {base64.b64encode(blob).decode()}"


def writes(emulator):
    return [f"{request.method} {request.path}" for request in emulator.requests if request.method != "GET"]


def sent(emulator, pattern):
    return [request for request in emulator.requests if re.search(pattern, f"{request.method} {request.path}")]


def ids(result):
    return [node["id"] for node in result["cluster"]["nodes"]]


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


class World:
    def __init__(self):
        self.clock = FastClock()
        nodes = Nodes()
        self.clouds = {emulator.name: emulator(nodes, self.clock.now) for emulator in EMULATORS}
        self.fluidstack, self.hyperbolic = self.clouds["fluidstack"], self.clouds["hyperbolic"]
        self.connection = {}
        for name, cloud in self.clouds.items():
            self.connection |= {f"{name}_endpoint": cloud.url, f"{name}_api_key": cloud.api_key}

    def close(self):
        for cloud in self.clouds.values():
            cloud.close()

    def drivers(self, **params):
        return registry.connect(self.connection | params, self.clock)

    def converge(self, check=False, launch_id=None, **params):
        params = {"name": "train", "state": "present", "ssh_public_keys": public_key(), **params}
        lines = []
        run = Run(parse_lifecycle(params, self.clock.now()), self.clock, check, lines.append)
        run.launch_id = launch_id or run.launch_id
        result = operations.converge(run, self.drivers(**params))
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

    def clusters(self, name=None, **params):
        return operations.describe(self.drivers(**params), name)["clusters"]

    def offers(self, **params):
        return operations.list_offers(self.drivers(**params), parse_wishes(params, self.clock.now()))

    def billing(self):
        return [record for cloud in self.clouds.values() for record in cloud.billing()]

    def fault(self, cloud, on, **details):
        self.clouds[cloud].faults.append(Fault(on, **details))

    def once_before(self, cloud, pattern, action, skip=0):
        """Run `action` while a matching request waits."""
        trigger = Fault(pattern, skip=skip)
        self.clouds[cloud].before_request = lambda request: trigger.strikes(request) and action()

    def copy_record(self, cloud, record, name):
        """A machine like `record` that somebody else made."""
        emulator = self.clouds[cloud]
        copy = Record(f"copy-{len(emulator.records)}", name, record.status, record.pool, record.gpus, 0, record.order)
        copy.machines, copy.started_at = record.machines, record.started_at
        emulator.records[copy.id] = copy
        return copy
