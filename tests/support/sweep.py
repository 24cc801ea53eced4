"""Injects a fault at every request of every operation in turn, and judges the outcome by the emulator's own ledger.

One pass takes a cluster through its whole life and fails request number N of each operation on the way, so that
each operation sets the stage for the next.
"""

import contextlib
import copy
import re
from dataclasses import dataclass

import pytest
from emulated import ids
from gpufleet_sandbox.clouds.server import Fault

FAULTS = {
    "429": {"status": 429},
    "5xx-before": {"status": 503},
    "5xx-after": {"status": 502, "after_write": True},
    "dropped-reply": {"kind": "drop", "after_write": True},
    "html": {"kind": "html", "after_write": True},
    "death": {"kind": "drop", "after_write": True},
}


class Death(BaseException):
    """No handler of the reconciler's catches it, as none would catch SIGKILL."""


@dataclass(frozen=True)
class Stage:
    name: str
    options: dict
    nodes: int
    is_stopped: bool = False
    undone_by: str | None = None  # Such a pair can be left out of a pass without changing what follows.


def life(on):
    grow = Stage("grow", {"count": 3}, 3, undone_by="shrink")
    stop = Stage("stop", {"state": "stopped"}, 2, is_stopped=True, undone_by="resume")
    return [
        Stage("launch", {**on.spec, "count": 2, "ttl": "30d"}, 2),
        *([grow, Stage("shrink", {"count": 2, "allow_shrink": True}, 2)] if on.profile.resizes else []),
        Stage("replace", {}, 2, undone_by="replace"),
        *([stop, Stage("resume", {}, 2)] if on.can.stop else []),
        Stage("teardown", {"state": "absent"}, 0),
    ]


class Sweep:
    def __init__(self, on, fault, each_route_once=False):
        self.on, self.fault, self.stages, self.each_route_once = on, fault, life(on), each_route_once
        on.emulator.boot_seconds = on.emulator.change_seconds = 0.4
        on.profile.prepare_sweep(on.emulator)
        on.up(name="train-2", count=1)
        on.profile.add_strangers(on.emulator, on.billing()[0])
        self.neighbours = {record.id: record.status for record in on.billing()}
        self.neighbours_extras = on.extras()
        # The ledger as it stands when a run returns, before any more time passes.
        on.after_run = lambda: setattr(self, "ledger", (list(map(copy.copy, on.billing())), on.extras()))
        self.injected, self.node_ids = 0, []
        self.extras_after, self.positions, self.routes = {}, {}, set()

    def run(self):
        """Returns the number of faults injected."""
        for stage in self.stages:
            self.on.emulator.requests.clear()
            self.node_ids = ids(self.on.succeed(**self._options(stage)))
            self.positions[stage.name] = self._positions_to_fail(self.on.emulator.requests)
            self.extras_after[stage.name] = len(self.on.extras())
            self._check(stage, "no fault")
        for position in sorted(set().union(*self.positions.values())):
            self._one_pass(position, {name for name, positions in self.positions.items() if position in positions})
        return self.injected

    def _positions_to_fail(self, requests):
        positions = set()
        for position, request in enumerate(requests):
            route = (request.method, re.sub(r"/[^/]*[0-9][^/]*", "/*", request.path))
            # A read has no before and after.
            is_pointless = self.fault == "5xx-after" and self.on.profile.is_read(request)
            if not (is_pointless or (self.each_route_once and route in self.routes)):
                positions.add(position)
            self.routes.add(route)
        return positions

    def _one_pass(self, position, due):
        pairs = [{stage.name, stage.undone_by} for stage in self.stages if stage.undone_by]
        left_out = {name for pair in pairs if not pair & due for name in pair}
        for stage in self.stages:
            if stage.name in left_out:
                continue
            options, where = self._options(stage), f"{self.fault} at request {position} of {stage.name}"
            if stage.name in due:
                where = self._faulty_run(stage, options, position, where)
            result = self.on.converge(**options)
            assert not result.get("failed"), f"the run after {where}: {result['msg']}"
            assert not (stage.name in due and self.fault != "death" and result["changed"]), f"{where}: left work"
            self.node_ids = ids(result)
            self._check(stage, where)
        # Listings would otherwise grow with every pass.
        for record in list(self.on.emulator.records.values()):
            if record.status == self.on.emulator.gone:
                self.on.profile.forget(self.on.emulator, record)

    def _options(self, stage):
        if stage.name != "replace":
            return stage.options
        return {"replace": self.node_ids[-1:] if self.on.profile.resizes else self.node_ids, **self.stages[0].options}

    def _faulty_run(self, stage, options, position, where):
        emulator, fault = self.on.emulator, Fault("", skip=position, **FAULTS[self.fault])
        emulator.requests.clear()
        emulator.faults[:] = [fault]
        result = self._run_until_death(options, fault) if self.fault == "death" else self.on.converge(**options)
        emulator.faults.clear()
        if fault.times == 0:
            self.injected += 1
            where += f" ({emulator.requests[position].method} {emulator.requests[position].path})"
        if self.fault != "death":
            assert not result.get("failed"), f"{where}: {result['msg']}"
            self._check(stage, where)
        return where

    def _run_until_death(self, options, fault):
        """After the fatal request nothing more reaches the cloud, and the run ends at its next pause."""
        emulator, sleep = self.on.emulator, self.on.clock.sleep

        def cut_off(_):
            if fault.times == 0 and len(emulator.faults) == 1:
                emulator.faults.append(Fault("", kind="drop", times=10**6))

        def pause(seconds):
            if fault.times == 0:
                raise Death
            sleep(seconds)

        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Death):
            patch.setattr(emulator, "before_request", cut_off)
            patch.setattr(self.on.clock, "sleep", pause)
            self.on.converge(**options)
        sleep(1)

    def _check(self, stage, where):
        on, (records, extras) = self.on, self.ledger
        ours = [record for record in records if record.id not in self.neighbours]
        others = {record.id: record.status for record in records if record.id in self.neighbours}
        assert others == self.neighbours, f"{where}: a neighbour was touched"
        ranks = sorted(on.profile.first_rank(record) + offset for record in ours for offset in range(record.size))
        assert ranks == list(range(stage.nodes)), f"{where}: the ledger has the ranks {ranks}"
        wanted = on.emulator.stopped if stage.is_stopped else on.emulator.running
        assert all(record.status == wanted for record in ours), f"{where}: not all are {wanted}"
        assert set(self.neighbours_extras) <= set(extras), f"{where}: a neighbour's resource is gone"
        assert len(extras) == self.extras_after[stage.name], f"{where}: the resources are {extras}"
        assert stage.nodes or sorted(extras) == sorted(self.neighbours_extras), f"{where}: {extras} are left"
