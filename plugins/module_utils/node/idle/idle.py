"""The idle policy that a node stores, the service of its probe, and the verdict that follows from both."""

from __future__ import annotations

import hashlib
import inspect
import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...base import values
from ...base.values import Json
from ..system import stored
from ..system.machine import MANAGED, Machine, NodeError, polls, read, run, service_state
from . import activity

POLICY = Path("/etc/gpufleet/idle.json")
POLICY_FORMAT = 1
PROBE = Path("/opt/gpufleet/idle_probe.py")
SERVICE = "gpufleet-idle"
ACTIONS = ("down", "stop")
NEVER = ("never", "none")
UNIT = """\
[Unit]
Description=Idle probe (gpufleet.cloud)
StartLimitIntervalSec=0

[Service]
ExecStart={python} -I {probe} {interval:g} {settings}
RuntimeDirectory={folder}
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
"""


def parse(timeout: object, action: object) -> Json:
    """Only what was given. A timeout of None turns the policy off."""
    given: Json = {}
    if not values.is_blank(timeout):
        is_off = values.as_boolean(timeout) is False or str(timeout).strip().lower() in NEVER
        given["timeout"] = None if is_off else max(1, round(values.duration("node_idle_timeout", timeout)))
    if not values.is_blank(action):
        given["action"] = values.choice("node_idle_action", action, ACTIONS)
    return given


def read_policy(node_id: str | None = None) -> Json:
    """Empty if none was ever set for this node."""
    policy = stored.unless_inherited(stored.load(POLICY, POLICY_FORMAT), node_id)
    return {key: value for key, value in policy.items() if key != "format"}


def install(machine: Machine, settings: Mapping[str, Any], node_id: str | None) -> None:
    if not settings and not POLICY.exists():
        return
    policy = {"timeout": None, "action": ACTIONS[0], **settings, "node_id": node_id or read_policy().get("node_id")}
    stored.save(machine, POLICY, {"format": POLICY_FORMAT, **policy})
    if policy["timeout"]:
        _run_probe(machine, policy)
    elif service_state(SERVICE)["UnitFileState"] == "enabled" and machine.change("stop the idle probe"):
        run("systemctl", "disable", "--now", SERVICE)


def _run_probe(machine: Machine, policy: Mapping[str, Any]) -> None:
    source = f"# {MANAGED}\n{inspect.getsource(activity)}"
    machine.write(PROBE, source)
    # On the command line, where the next run can see what the live process was started with.
    settings = hashlib.sha256(f"{source}{policy['timeout']}{policy['action']}".encode()).hexdigest()[:16]
    unit = UNIT.format(
        python=os.path.realpath(sys.executable),
        probe=PROBE,
        interval=min(10, max(0.5, policy["timeout"] / 10)),
        settings=settings,
        folder=activity.RECORD.parent.name,
    )
    machine.install_service(SERVICE, unit)
    is_current = settings in (read(Path(f"/proc/{service_state(SERVICE)['MainPID']}/cmdline")) or "")
    if not is_current and machine.change("start the idle probe"):
        run("systemctl", "restart", SERVICE)
        if not any(activity.RECORD.exists() for __ in polls(activity.STALE_SECONDS, pause=0.1)):
            raise NodeError(f"the idle probe does not start. See 'journalctl -u {SERVICE}'.")


def verdict() -> Json:
    """Whatever is in doubt is not idle, and `problem` says why."""
    result: Json = {"is_idle": False, "idle_seconds": 0, "busy_with": []}
    result |= dict.fromkeys(("policy", "node_id", "last_activity", "problem"))
    try:
        policy = read_policy()
        if not policy.get("timeout"):
            return result
        result["node_id"] = policy.get("node_id")
        result["policy"] = {"timeout": int(policy["timeout"]), "action": ACTIONS[ACTIONS.index(policy["action"])]}
        return {**result, **_judge(result["policy"]["timeout"])}
    except (NodeError, OSError) as error:
        return {**result, "busy_with": ["unknown"], "problem": str(error)}
    except (ValueError, TypeError, KeyError, AttributeError):
        problem = f"{activity.RECORD if result['policy'] else POLICY} is damaged."
        return {**result, "busy_with": ["unknown"], "problem": problem}


def _judge(timeout: int) -> Json:
    record, now = stored.load(activity.RECORD, activity.RECORD_FORMAT), activity.uptime()
    if not record or not 0 <= now - record["looked_at"] <= activity.STALE_SECONDS:
        raise NodeError(f"the idle probe is not running. See 'journalctl -u {SERVICE}'.")
    idle_seconds, busy_with = record["looked_at"] - record["active_at"], record["busy_with"]
    active_at = record["active_at"]
    # Work may have begun since the probe's last look, and a short job may have ended too.
    job_ages = [time.time() - stamp / 1e9 for stamp in activity.job_stamps().values()]
    if recent := [age for age in job_ages if 0 <= age < idle_seconds]:
        idle_seconds, active_at = min(recent), now - min(recent)
    if idle_seconds >= timeout and (busy_with := activity.look_closely()):
        idle_seconds, active_at = 0, now
    return {
        "is_idle": idle_seconds >= timeout,
        "idle_seconds": int(idle_seconds),
        "busy_with": busy_with,
        "last_activity": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - (now - active_at))),
    }
