"""Random histories of jobs, extensions, slow terminations and the reaper, in which no work may be lost.

They are played against the release too, to show that they find the four ways in which it lost work.
"""

import contextlib
import importlib
import os
import random
from dataclasses import dataclass
from functools import partial

import pytest
import release
from emulated import OneCloud, ids, public_key
from profiles import PROFILES
from sweep import Death
from tiers import long_but

HISTORIES = int(os.environ.get("GPUFLEET_TEST_HISTORIES", "8"))
STEPS = 14
MOVED = {
    "module_utils.clouds.registry": "entry.registry",
    "module_utils.request": "spec.request",
    **{f"module_utils.engine.{name}": f"reconciler.{name}" for name in ("run", "operations", "reaping")},
    **{f"module_utils.engine.{name}": f"reconciler.deletion.{name}" for name in ("idleness", "reasons")},
}
UNDER_A_JOB = "deleted after one job, under another"
BY_AN_OLD_DATE = "deleted by the date of an earlier cluster"
NO_LONGER_IDLE = "deleted as idle after work had begun"
EXTENDED = "deleted after its expiry had moved"


class Today:
    """What the playbooks do, in this process. `ask` stands for SSH."""

    def __init__(self, on):
        self.on = on

    def load(self, name):
        """By its name in the release."""
        return importlib.import_module(f"ansible_collections.gpufleet.cloud.plugins.module_utils.{MOVED[name]}")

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
        reason = self.load("module_utils.engine.reasons").JobEnded(ask, [launch_id], False, (), ())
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


class History:
    def __init__(self, on, product, losses, seed):
        self.on, self.pick = on, random.Random(seed).choice
        on.emulator.boot_seconds, on.emulator.change_seconds = 1, self.pick([1, 600])
        self.on.connection["gcp_enforce_ttl"] = False
        self.product, self.losses, self.clusters = product(self.on), losses, {}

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
        result = self.product.converge(name=name, ttl=ttl, **self.on.profile.spec)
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
    def trouble(self, meanwhile):
        """The cloud may refuse deletes for a while, and something happens during one of the pauses."""

        def happen():
            meanwhile()
            self.on.emulator.faults.clear()

        self.on.inject_fault(self.on.profile.delete, times=self.pick([0, 2, 7]))
        with self.on.at_a_pause(happen, skip=self.pick(range(3))), contextlib.suppress(Death):
            yield
        self.on.emulator.faults.clear()

    def somebody_rents(self, name):
        kind = self.pick(["dated", "watched"])
        self.launch(name, "1h" if kind == "dated" else None, has_idle_timeout=kind == "watched")
        self.on.clock.sleep(self.pick([0, 7200, 7200]))

    def a_run_rents_for_one_job(self, name):
        if launch := self.launch(name):
            cluster, share = self.clusters[name], partial(self.work, name, UNDER_A_JOB)
            when = self.pick(["never", "before", "during"])
            if when == "before":
                share()
            with self.trouble(share if when == "during" else lambda: None):
                self.product.end_job(name, launch["launch_id"], self.ask)
            if not cluster.is_busy:
                assert self.is_going(self.clusters.pop(name)), "the nodes of a job that had ended were kept"

    def its_user_takes_it_down(self, name):
        if self.clusters.pop(name, None):
            self.product.converge(name=name, state="absent", wait_timeout=5)

    def the_reaper_runs(self, name):
        def die():
            raise Death

        events = {"work": partial(self.work, name, NO_LONGER_IDLE), "extend": partial(self.extend, name), "death": die}
        event, due = self.pick([*events, "nothing"]), list(filter(self.may_go, self.clusters.values()))
        with self.trouble(events.get(event, lambda: None)):
            self.product.reap(self.ask)
        if event == "nothing":
            assert all(map(self.is_going, due)), "the reaper left what was due"
        if event == "death":
            # Its user finds the cluster on its way out and starts again, and cron runs the reaper anew.
            self.check()
            self.launch(name)
            self.product.reap(self.ask)

    def check(self):
        for name, cluster in list(self.clusters.items()):
            if self.is_going(cluster):
                del self.clusters[name]
                assert self.may_go(cluster) or cluster.loss not in self.losses, cluster.loss

    def play(self):
        common = [self.somebody_rents, self.the_reaper_runs]
        for _ in range(STEPS):
            self.pick([*common * 3, self.a_run_rents_for_one_job, self.its_user_takes_it_down])(self.pick("ab"))
            self.check()


def play(cloud, product, losses, histories):
    for seed in range(histories):
        print("history", seed)
        with contextlib.closing(OneCloud(cloud)) as on:
            History(on, product, losses, seed).play()


@pytest.mark.parametrize("cloud", long_but("hyperbolic", of=PROFILES))
def test_no_history_loses_work(cloud):
    play(cloud, Today, (UNDER_A_JOB, BY_AN_OLD_DATE, NO_LONGER_IDLE, EXTENDED), HISTORIES)


@pytest.mark.long
@pytest.mark.parametrize("loss", [UNDER_A_JOB, BY_AN_OLD_DATE, NO_LONGER_IDLE, EXTENDED])
def test_the_histories_find_how_the_release_lost_work(loss):
    with pytest.raises(AssertionError, match=loss):
        play("hyperbolic", Released, (loss,), 100)
