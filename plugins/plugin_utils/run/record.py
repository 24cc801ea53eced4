"""What one `run` of a job knows so far, and the step that follows from it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from enum import Enum
from typing import Any

from ...module_utils.base.values import Json
from .outcome import Outcome


class NextStep(Enum):
    PLAN = "plan"
    RECOVER = "recover"  # The job has a record outside the cluster, or is to get one.
    LAUNCH = "launch"
    FIND = "find"
    PREPARE = "prepare"  # The nodes are prepared as up does, and then the job starts.
    DIRECT = "direct"  # One task runs the job on nodes that are there already, if it can reach them.
    LOG_IN = "log_in"  # The nodes are used as they are.
    ATTACH = "attach"  # To a job that exists.
    SUM_UP = "sum_up"  # There are no nodes to go to.
    TEAR_DOWN = "tear_down"
    REPORT = "report"


@dataclass(frozen=True)
class Plan:
    run_id: str
    cluster_name: str
    action: str
    launch: bool
    down_after: bool
    fetches: bool
    recovery: Json | None = None  # The policy. Empty for an action that only has records to consult.
    switches: Json = field(default_factory=dict)  # Options that bring in the opt-in clouds which the job names.


@dataclass(frozen=True)
class Record:
    """Each field after `check_mode` is None until its step has been taken."""

    check_mode: bool = False
    plan: Plan | None = None
    recovery: Json | None = None  # With a `job`, it has dealt with the job. Without, the run goes on as for any job.
    launch: Json | None = None  # The cluster module's result, also where it failed.
    cluster: Json | None = None
    group: str | None = None  # The inventory group of the cluster's nodes. Empty where check mode has none.
    is_direct: bool | None = None
    failure: str | None = None  # What went wrong before the nodes were reached.
    outcome: Outcome | None = None
    teardown: Json | None = None

    @classmethod
    def load(cls, stored: Json) -> Record:
        given = {field.name: stored[field.name] for field in fields(cls) if stored.get(field.name) is not None}
        nested = {name: kind(**given[name]) for name, kind in (("plan", Plan), ("outcome", Outcome)) if name in given}
        return cls(**{**given, **nested})

    def dump(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def down_after(self) -> bool:
        return bool(self.plan and self.plan.down_after)

    @property
    def has_rented(self) -> bool:
        """A launch that failed may have left nodes too."""
        launch = self.launch or {}
        left = [node for node in launch.get("still_billing", []) if node["launch_id"] == launch["launch_id"]]
        return bool(launch.get("created") or left)


def next_step(record: Record) -> NextStep:
    if record.outcome:
        tears_down = record.down_after and record.has_rented and not record.check_mode
        return NextStep.TEAR_DOWN if tears_down and record.teardown is None else NextStep.REPORT
    if record.failure or record.group == "" or "job" in (record.recovery or {}):
        return NextStep.SUM_UP
    if record.plan is None:
        return NextStep.PLAN
    if record.plan.recovery is not None and record.recovery is None:
        return NextStep.RECOVER
    if record.group is None:
        return NextStep.LAUNCH if record.plan.launch else NextStep.FIND
    if record.plan.launch:
        return NextStep.PREPARE
    if record.is_direct is None:
        return NextStep.DIRECT
    return NextStep.LOG_IN if record.plan.action == "run" else NextStep.ATTACH
