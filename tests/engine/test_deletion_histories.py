"""Random histories of jobs, extensions, slow terminations and the reaper, in which no work may be lost.

They are played against the release too, to show that they find the four ways in which it lost work.
"""

import contextlib
import importlib
import os
from dataclasses import dataclass
from functools import partial

import pytest
import release
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from profiles import PROFILES
from sweep import Death
from world import OneCloud, ids, public_key

HISTORIES = int(os.environ.get("GPUFLEET_TEST_HISTORIES", "8"))
UNDER_A_JOB = "deleted after one job, under another"
BY_AN_OLD_DATE = "deleted by the date of an earlier cluster"
NO_LONGER_IDLE = "deleted as idle after work had begun"
EXTENDED = "deleted after its expiry had moved"
names = st.sampled_from("ab")


class Today:
    """What the playbooks do, in this process. `ask` stands for SSH."""

    def __init__(self, on):
        self.on = on

    def load(self, name):
        return importlib.import_module(f"ansible_collections.gpufleet.cloud.plugins.{name}")

    def drivers(self):
        return self.load("module_utils.clouds.registry").connect(self.on.connection, self.on.clock)

    def converge(self, *reason, **params):
        params = {"state": "present", "ssh_public_keys": public_key(), "gcp_enforce_ttl": False, **params}
        request = self.load("module_utils.request").parse_lifecycle(params, self.on.clock.now())
        run = self.load("module_utils.engine.run").Run(request, self.on.clock, False, lambda _: None, *reason)
        result = self.load("module_utils.engine.operations").converge(run, self.drivers())
        assert "internal error" not in result.get("msg", ""), result["msg"]
        return result

    def reap(self, ask):
        reaping = self.load("module_utils.engine.reaping")
        with pytest.MonkeyPatch.context() as patch:
            # Side by side, one teardown's pause could fall between another's check and its request.
            patch.setattr(reaping, "CLUSTERS_AT_ONCE", 1)
            staying = reaping.Reaper(self.on.clock, False, lambda _: None).reap(self.drivers())["clusters"]
        answers = ask([node["id"] for cluster in staying for node in cluster["nodes"]])
        for cluster in staying:
            self.end_if_idle(cluster, answers, ask)

    def end_if_idle(self, cluster, answers, ask):
        if self.load("module_utils.engine.idleness").judge(cluster, answers).action:
            reason = self.load("module_utils.engine.reasons").Idle(ask, "down")
            self.converge(reason, name=cluster["name"], state="absent")

    def end_job(self, name, launch_id, ask):
        reason = self.load("module_utils.engine.reasons").JobEnded(ask, launch_id, False, (), ())
        self.converge(reason, name=name, state="absent", only_launch=launch_id)


class Released(Today):
    load = staticmethod(release.module)

    def end_if_idle(self, cluster, answers, ask):
        idleness = self.load("plugin_utils.idleness")
        for order in idleness.orders(cluster, "down") if idleness.judge(cluster, answers).action else ():
            self.converge(**order)

    def end_job(self, name, launch_id, ask):
        if not self.load("action.job_outcome")._reason_to_keep({"state": "succeeded"}, []):  # noqa: SLF001
            self.converge(name=name, state="absent", only_launch=launch_id)


@dataclass
class Cluster:
    """As its user knows it."""

    record: object
    node_id: str
    expires_at: float
    has_idle_timeout: bool
    is_busy: bool = False
    loss: str = BY_AN_OLD_DATE  # What it would mean if it went now.


class Histories(RuleBasedStateMachine):
    def __init__(self, cloud, product, losses):
        super().__init__()
        self.on = OneCloud(cloud)
        self.on.connection["gcp_enforce_ttl"] = False
        self.product, self.losses, self.clusters = product(self.on), losses, {}

    def teardown(self):
        self.on.close()

    def is_going(self, cluster):
        self.on.billing()
        return self.on.emulator.gone in (cluster.record.status, *(status for _, status in cluster.record.upcoming))

    def may_go(self, cluster):
        return cluster.expires_at <= self.on.clock.now() or (cluster.has_idle_timeout and not cluster.is_busy)

    def ask(self, node_ids):
        return {
            one.node_id: {
                "running": [{"id": "theirs", "nodes": 1}] * one.is_busy,
                "policy": {"timeout": 60, "action": "down"} if one.has_idle_timeout else None,
                "is_idle": not one.is_busy,
                "busy_with": ["job"] * one.is_busy,
                "idle_seconds": 60,
                "problem": None,
                "node_id": one.node_id,
            }
            for one in self.clusters.values()
            if one.node_id in node_ids and not self.is_going(one)
        }

    def standing(self, name):
        cluster = self.clusters.get(name)
        return cluster if cluster and not self.is_going(cluster) else None

    def launch(self, name, ttl=None, has_idle_timeout=False):
        if self.standing(name):
            return None
        self.on.clock.sleep(1)
        before, began = {record.id for record in self.on.billing()}, self.on.clock.now()
        result = self.product.converge(name=name, ttl=ttl, **self.on.profile.wishes)
        # Where the cloud has no status for "being deleted", a launch finds the old node and makes none.
        if result.get("failed") or not result["created"]:
            return None
        (record,) = (record for record in self.on.billing() if record.id not in before)
        expires_at = began + 3600 if ttl else float("inf")
        self.clusters[name] = Cluster(record, ids(result)[0], expires_at, has_idle_timeout)
        return result

    def work(self, name, loss):
        if cluster := self.standing(name):
            cluster.is_busy, cluster.loss = True, loss

    def extend(self, name):
        cluster, began = self.standing(name), self.on.clock.now()
        if cluster and not self.product.converge(name=name, state="extended", ttl="30d").get("failed"):
            cluster.expires_at, cluster.loss = began + 30 * 86400, EXTENDED

    @contextlib.contextmanager
    def trouble(self, is_flaky, meanwhile, skip):
        """The cloud may refuse deletes for a while, and something happens during one of the pauses."""

        def happen():
            meanwhile()
            self.on.emulator.faults.clear()

        if is_flaky:
            self.on.spoil(self.on.profile.delete, times=7)
        with self.on.at_a_pause(happen, skip), contextlib.suppress(Death):
            yield
        self.on.emulator.faults.clear()

    @initialize(seconds=st.sampled_from([600, 1]))
    def terminations_take(self, seconds):
        self.on.emulator.boot_seconds, self.on.emulator.change_seconds = 1, seconds

    @rule(name=names, kind=st.sampled_from(["dated", "watched", "plain"]))
    def somebody_rents(self, name, kind):
        self.launch(name, "1h" if kind == "dated" else None, has_idle_timeout=kind == "watched")
        if kind == "dated":
            self.on.clock.sleep(7200)

    @rule(name=names, is_flaky=st.booleans(), is_shared=st.sampled_from(["no", "before", "during"]))
    def a_run_rents_for_one_job(self, name, is_flaky, is_shared):
        if launch := self.launch(name):
            cluster, share = self.clusters[name], partial(self.work, name, UNDER_A_JOB)
            if is_shared == "before":
                share()
            with self.trouble(is_flaky, share if is_shared == "during" else lambda: None, skip=0):
                self.product.end_job(name, launch["launch_id"], self.ask)
            if not cluster.is_busy:
                assert self.is_going(self.clusters.pop(name)), "the nodes of a job that had ended were kept"

    @rule(name=names)
    def work_ends(self, name):
        if cluster := self.standing(name):
            cluster.is_busy = False

    @rule(
        name=names,
        event=st.sampled_from(["work", "extend", "death", "nothing"]),
        is_flaky=st.booleans(),
        skip=st.integers(0, 2),
    )
    def the_reaper_runs(self, name, event, is_flaky, skip):
        def die():
            raise Death

        events = {"work": partial(self.work, name, NO_LONGER_IDLE), "extend": partial(self.extend, name), "death": die}
        due = [cluster for cluster in self.clusters.values() if self.may_go(cluster)]
        with self.trouble(is_flaky, events.get(event, lambda: None), skip):
            self.product.reap(self.ask)
        if event == "nothing":
            assert all(map(self.is_going, due)), "the reaper left what was due"
        if event == "death":
            # Its user finds the cluster on its way out and starts again, and cron runs the reaper anew.
            self.no_work_is_lost()
            self.launch(name)
            self.product.reap(self.ask)

    @invariant()
    def no_work_is_lost(self):
        for name, cluster in list(self.clusters.items()):
            if self.is_going(cluster):
                del self.clusters[name]
                assert self.may_go(cluster) or cluster.loss not in self.losses, cluster.loss


def play(cloud, product, losses, histories):
    quick = settings(
        max_examples=histories,
        stateful_step_count=12,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(lambda: Histories(cloud, product, losses), settings=quick)


@pytest.mark.parametrize("cloud", PROFILES)
def test_no_history_loses_work(cloud):
    play(cloud, Today, (UNDER_A_JOB, BY_AN_OLD_DATE, NO_LONGER_IDLE, EXTENDED), HISTORIES)


@pytest.mark.parametrize("loss", [UNDER_A_JOB, BY_AN_OLD_DATE, NO_LONGER_IDLE, EXTENDED])
def test_the_histories_find_how_the_release_lost_work(loss):
    with pytest.raises(AssertionError, match=loss):
        play("hyperbolic", Released, (loss,), 300)
