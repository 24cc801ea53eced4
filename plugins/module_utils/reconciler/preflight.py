"""Whether a launch can work, found with reads alone: the launch in check mode, and what each driver can add."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..base.clock import Clock
from ..base.errors import FleetError, Kind
from ..base.parallel import map_keeping_errors
from ..base.values import Json
from ..driver import Driver, Finding, Order
from ..spec import ssh_keys
from ..spec.request import Request
from . import operations, view
from .run import Run

USUAL_FIX = "'ansible-playbook gpufleet.cloud.offers' lists what can be rented; docs/offers.md explains the options."
# Lets the other checks go on where there is no key. Check mode sends it nowhere.
STAND_IN_KEY = ssh_keys.PublicKey("ssh-ed25519", "AAAAC3NzaC1lZDI1NTE5AAAAI" + "A" * 43)


def of_accounts(drivers: Sequence[Driver]) -> Json:
    """Without a launch to judge, nothing blocks. Credentials are for account_info to report."""
    audits = map_keeping_errors(lambda driver: driver.audit(None), drivers, len(drivers))
    found = [replace(finding, blocks=False) for audit in audits if isinstance(audit, list) for finding in audit]
    return {"can_launch": None, "offer": None, "findings": _shown(found)}


def of_launch(
    drivers: Sequence[Driver],
    request: Request,
    clock: Clock,
    login_key: str | None = None,
    budget_drivers: Callable[[], Sequence[Driver]] | None = None,
) -> Json:
    request, of_keys = _check_keys(request, login_key)
    named = [place for variant in request.variants for place in variant.places]
    asked = [one for one in drivers if not named or any(place.is_on(one.name) for place in named)]
    results = zip(asked, map_keeping_errors(lambda one: _audit(one, request), asked, len(asked)), strict=True)
    audits = {driver: found for driver, found in results if isinstance(found, list)}
    notes: list[Finding] = []

    def vet(driver: Driver, order: Order) -> None:
        found = [*audits.get(driver, ()), *driver.audit_order(order)]
        notes.extend(finding for finding in found if not finding.blocks)
        if blocker := next((finding for finding in found if finding.blocks), None):
            raise blocker.error

    run = Run(request, clock, check_mode=True, vet=vet, budget_drivers=budget_drivers or (lambda: drivers))
    failure = operations.reach_state(run, drivers)
    # Where the failover came to its end, its own error only repeats the parts.
    causes = ([*run.refusals, *run.ruled_out] or [failure]) if failure else run.refusals
    found = [*(finding for audit in audits.values() for finding in audit), *(Finding(one, True) for one in causes)]
    found = [*of_keys, *(one if failure else replace(one, blocks=False) for one in found), *notes]
    planned = next((offer for offer, outcome, __ in run.attempts if outcome == "planned"), None)
    return {
        "can_launch": not any(finding.blocks for finding in found),
        "offer": planned and view.offer(planned),
        "findings": _shown(found),
    }


def _audit(driver: Driver, request: Request) -> list[Finding]:
    return [finding for variant in request.variants for finding in driver.audit(variant)]


def _check_keys(request: Request, login_key: str | None) -> tuple[Request, list[Finding]]:
    try:
        keys = request.ssh_public_keys or (ssh_keys.find_default(),)
    except FleetError as error:
        return replace(request, ssh_public_keys=(STAND_IN_KEY,)), [Finding(error, blocks=True)]
    if set(keys) & {*ssh_keys.with_private_half(), *(ssh_keys.load(login_key) if login_key else ())}:
        return request, []
    problem = "no private half of the SSH keys is in ~/.ssh or in the agent, so this machine may be unable to log in"
    return request, [
        Finding(FleetError(Kind.AUTH, problem, "Run 'ssh-add FILE', or set cluster_ssh_private_key_file."))
    ]


def _shown(findings: Sequence[Finding]) -> list[Json]:
    """Each once, and those that block first."""
    rows: dict[tuple[object, ...], Json] = {}
    for finding in sorted(findings, key=lambda one: not one.blocks):
        error = finding.error
        row = {"cloud": error.cloud, "kind": error.kind.value, "problem": error.problem, "blocks": finding.blocks}
        rows.setdefault((error.cloud, error.problem), row | {"fix": error.next_step or USUAL_FIX})
    return list(rows.values())
