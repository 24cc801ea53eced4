"""Random histories of one cluster, judged by the emulator's ledger. GPUFLEET_TEST_HISTORIES=200 runs more."""

import contextlib
import os

import pytest
from emulated import OneCloud, ids
from gpufleet_sandbox.clouds.server import Fault
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from profiles import PROFILES
from sweep import FAULTS, Death
from tiers import long_but

HISTORIES = int(os.environ.get("GPUFLEET_TEST_HISTORIES", "8"))
counts = st.integers(1, 4)
picks = st.integers(0, 3)


class Histories(RuleBasedStateMachine):
    def __init__(self, cloud):
        super().__init__()
        on = self.on = OneCloud(cloud)
        on.emulator.boot_seconds = on.emulator.change_seconds = 1
        on.up(name="train-2", count=1)
        on.profile.add_strangers(on.emulator, on.billing()[0])
        self.neighbours = {record.id: record.status for record in on.billing()}
        self.neighbours_extras = on.extras()
        self.stock = dict(on.emulator.stock)

    def teardown(self):
        with contextlib.closing(self.on):
            self.down()

    def ours(self):
        return [record for record in self.on.billing() if record.id not in self.neighbours]

    def ranks(self):
        return sorted(self.on.profile.first_rank(one) + offset for one in self.ours() for offset in range(one.size))

    def run(self, **params):
        """A run that fails must own up to everything that bills."""
        result = self.on.converge(wait_timeout=300, **params)
        if result.get("failed"):
            assert "internal error" not in result["msg"]
            assert len(result["still_billing"]) >= len(self.ranks()), result["msg"]
        return result

    def spec(self, count):
        return {**self.on.spec, "count": count, "allow_shrink": True}

    def settle(self):
        """No listing is late for ever."""
        self.on.emulator.faults.clear()
        self.on.emulator.before_request = lambda _: None
        self.on.clock.sleep(60)

    def is_healthy(self, count):
        emulator, ranks = self.on.emulator, self.ranks()
        return (
            emulator.stock == self.stock
            and all(record.status in (emulator.running, emulator.stopped) for record in self.ours())
            and len(set(ranks)) == len(ranks)
            and (self.on.profile.resizes or len(ranks) in (0, count))
        )

    @rule(count=counts, fault=st.sampled_from([None, *list(FAULTS)[:-1]]), position=st.integers(0, 25))
    def up(self, count, fault, position):
        must_succeed = self.is_healthy(count)
        before = {record.id for record in self.ours()}
        running = {one.id for one in self.ours() if one.status == self.on.emulator.running}
        keepers = {one.id for one in self.ours() if one.id in running and self.on.profile.first_rank(one) < count}
        if fault:
            self.on.emulator.faults.append(Fault("", skip=position, **FAULTS[fault]))
        result = self.run(**self.spec(count))
        after = {record.id for record in self.ours()}
        assert keepers <= after, "a running node that was wanted is gone"
        if result.get("failed"):
            assert not must_succeed, result["msg"]
            assert after <= before, "a failed launch kept some of its nodes"
        else:
            assert self.ranks() == list(range(count))
        self.settle()

    @rule(count=counts, position=st.integers(0, 25))
    def two_runs_at_once(self, count, position):
        must_succeed, results = self.is_healthy(count), []
        spec = self.spec(count)
        self.on.once_before(
            self.on.emulator.name, "", lambda: results.append(self.on.converge(**spec, wait_timeout=300)), position
        )
        results.append(self.on.converge(**spec, wait_timeout=300))
        self.settle()
        if must_succeed:
            assert not results[-1].get("failed"), results[-1]["msg"]
            assert self.ranks() == list(range(count))

    @rule(count=counts, state=st.sampled_from(["present", "absent"]), pauses=st.integers(0, 3))
    def a_run_dies(self, count, state, pauses):
        sleep, left = self.on.clock.sleep, iter(range(pauses))

        def pause(seconds):
            if next(left, None) is None:
                raise Death
            sleep(seconds)

        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Death):
            patch.setattr(self.on.clock, "sleep", pause)
            self.on.converge(state=state, **self.spec(count))
        self.settle()

    @rule()
    def down(self):
        self.settle()
        self.on.down()
        assert (self.ours(), sorted(self.on.extras())) == ([], sorted(self.neighbours_extras))

    @precondition(lambda self: self.ours())
    @rule(workers_only=st.booleans())
    def stop(self, workers_only):
        before = self.ranks()
        self.run(state="stopped", workers_only=workers_only)
        assert self.ranks() == before

    @precondition(lambda self: self.ours())
    @rule(pick=picks)
    def replace(self, pick):
        nodes = ids({"cluster": self.on.clusters("train")[0]})
        chosen = [nodes[pick % len(nodes)]] if self.on.profile.resizes else nodes
        result = self.run(replace=chosen)
        if not result.get("failed"):
            assert set(nodes) & set(ids(result)) <= set(nodes) - set(chosen)
            assert self.ranks() == list(range(len(ids(result))))
        self.settle()

    @precondition(lambda self: self.ours())
    @rule(pick=picks)
    def the_cloud_takes_a_node(self, pick):
        self.on.profile.preempt(self.on.emulator, self.ours()[pick % len(self.ours())])
        self.settle()

    @precondition(lambda self: self.ours())
    @rule(pick=picks)
    def a_status_turns_unknown(self, pick):
        self.on.emulator.set_status(self.ours()[pick % len(self.ours())], "Hibernating")

    @rule(is_sold_out=st.booleans())
    def stock_changes(self, is_sold_out):
        self.on.emulator.stock = dict(self.stock)
        if is_sold_out:
            self.on.profile.sell_out(self.on.emulator)

    @rule(seconds=st.sampled_from([0, 5, 40]))
    def listings_lag(self, seconds):
        self.on.emulator.listing_lag = seconds
        self.settle()

    @invariant()
    def neighbours_are_untouched(self):
        assert {one.id: one.status for one in self.on.billing() if one.id in self.neighbours} == self.neighbours
        assert set(self.neighbours_extras) <= set(self.on.extras())

    @invariant()
    def nothing_bills_unseen(self):
        assert sum(len(cluster["nodes"]) for cluster in self.on.clusters("train")) == len(self.ranks())


@pytest.mark.parametrize("cloud", long_but("fluidstack", of=PROFILES))
def test_any_history_keeps_the_promises(cloud):
    quick = settings(
        max_examples=HISTORIES,
        stateful_step_count=14,
        suppress_health_check=list(HealthCheck),
        # Launch ids are random, so a history does not replay exactly enough to be shrunk.
        phases=[Phase.generate],
    )
    run_state_machine_as_test(lambda: Histories(cloud), settings=quick)
