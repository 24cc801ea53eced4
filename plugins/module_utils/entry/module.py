"""The step from AnsibleModule to the reconciler and back, which all cloud modules share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..base import values
from ..base.clock import Clock
from ..base.errors import FleetError, invalid
from ..driver import Driver
from ..model import marks
from ..reconciler import capacity, operations
from ..reconciler.deletion.guard import Reason
from ..reconciler.run import Run
from ..spec import ssh_keys
from ..spec.request import parse_lifecycle
from . import compat, lifeline, progress, registry
from .options import argument_spec


@dataclass
class Call:
    """What a module's own code gets to work with."""

    params: Mapping[str, Any]
    check_mode: bool
    clock: Clock = field(default_factory=Clock)
    warnings: list[str] = field(default_factory=list)
    drivers: list[Driver] = field(default_factory=list)

    def connect(self, cluster: str | None = None, *, tolerant: bool = False) -> list[Driver]:
        self.drivers = registry.connect(self.params, self.clock, cluster, tolerant=tolerant)
        return self.drivers

    def warn(self, messages: Iterable[str]) -> None:
        self.warnings += messages

    def cluster_name(self, option: str) -> str | None:
        return values.text(self.params[option]) and values.cluster_name(self.params[option])


def run_lifecycle(cloud: str | None = None) -> None:
    """The whole of a lifecycle module: for one cloud, or for whichever fits."""
    converge_module(f"{cloud}_instances" if cloud else "cluster", cloud)


def converge_module(
    name: str, cloud: str | None = None, read_reason: Callable[[Mapping[str, Any]], Reason | None] = lambda _: None
) -> None:
    module = _make_module(name)
    clock, params = Clock(), dict(module.params)
    try:
        if cloud:
            params |= {"clouds": [cloud], "infra": [_infra(cloud, params)]}
        run = Run(parse_lifecycle(params, clock.now()), clock, module.check_mode, progress.write, read_reason(params))
    except FleetError as error:
        _finish(module, {**operations.failure(error), "still_billing": []})
        return
    run.launch_id = os.environ.get(marks.LAUNCH_ID_VARIABLE) or run.launch_id
    # A module for one cloud is no way round a budget.
    counted = params | ({"clouds": None} if cloud and not params["budget_clouds"] else {})
    run.budget_drivers = partial(registry.connect_for_budget, counted, clock)
    connect = partial(registry.connect, params, clock, run.request.name, tolerant=run.request.state != "present")
    result = capacity.converge_patiently(run, connect)
    for warning in run.warnings:
        module.warn(warning)
    if not compat.wants_diff(module):
        result.pop("diff", None)
    _finish(module, result)


def run_module(name: str, work: Callable[[Call], dict[str, Any]]) -> None:
    """The whole of any other cloud module."""
    module = _make_module(name)
    call = Call(module.params, module.check_mode)
    result = perform(call, work)
    for warning in call.warnings:
        module.warn(warning)
    _finish(module, result)


def perform(call: Call, work: Callable[[Call], dict[str, Any]]) -> dict[str, Any]:
    try:
        result = work(call)
    except Exception as error:  # noqa: BLE001 - a user gets a message, never a traceback
        result = operations.failure(error)
    call.warnings = list(dict.fromkeys([*call.warnings, *(one for driver in call.drivers for one in driver.warnings)]))
    return result


def _infra(cloud: str, params: Mapping[str, Any]) -> str:
    region, zone = (values.text(params[option]) or "*" for option in ("region", "zone"))
    if set(region + zone) & set("/,"):
        raise invalid("region and zone each take one name", "The cluster module's infra option takes several.")
    return f"{cloud}/{region}/{zone}"


def _make_module(module_name: str) -> AnsibleModule:
    spec = argument_spec(module_name)
    # Ansible logs and echoes arguments before any code of ours runs, so a secret given by mistake is hidden here.
    for name, value in compat.raw_arguments().items():
        is_url_with_password = name.endswith("_endpoint") and "@" in str(value)
        if name in spec and (is_url_with_password or ssh_keys.holds_private_key(value)):
            spec[name] = {**spec[name], "no_log": True}
    lifeline.end_with_reader()
    return AnsibleModule(argument_spec=spec, supports_check_mode=True)


def _finish(module: AnsibleModule, result: dict[str, Any]) -> None:
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
