"""Whether each cloud's credentials work, and whose they are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from enum import Enum

from ..base.clock import iso_time
from ..base.errors import FleetError
from ..base.parallel import map_keeping_errors
from ..base.values import Json
from ..driver import Capabilities, Driver, Unreachable
from . import sightings
from .all_clouds import check_account

_RECONCILER_SETTINGS = ("batch_size", "concurrency", "seconds_between_creates", "lists_late", "why_not")


def describe_accounts(drivers: Sequence[Driver], expected: Mapping[str, str]) -> list[Json]:
    def read(driver: Driver) -> tuple[str, ...]:
        identities = driver.identities()
        driver.verify_login()
        check_account(driver, expected)
        return identities

    answers = map_keeping_errors(read, drivers, len(drivers))
    is_any_ready = not all(isinstance(answer, FleetError) for answer in answers)
    return [_account(driver, answer, is_any_ready) for driver, answer in zip(drivers, answers, strict=True)]


def _account(driver: Driver, answer: tuple[str, ...] | FleetError, is_any_ready: bool) -> Json:
    error, identities = (answer, ()) if isinstance(answer, FleetError) else (None, answer)
    login = None if isinstance(driver, Unreachable) else driver.login
    has_credentials = not isinstance(driver, Unreachable) or driver.has_credentials
    return {
        "cloud": driver.name,
        "ready": error is None,
        "has_credentials": has_credentials,
        "is_passed_over": bool(error and has_credentials and is_any_ready and sightings.may_excuse(driver, error)),
        "account": next(iter(identities), None),
        "identities": list(identities),
        "source": login and login.source,
        "expires": bool(login and login.expires),
        "expires_at": iso_time(login.expires_at) if login and login.expires_at else None,
        "capabilities": login and capabilities(driver.capabilities),
        "problem": error and error.problem,
        "next_step": error and error.next_step,
        "error_kind": error and error.kind.value,
    }


def capabilities(can: Capabilities) -> Json:
    declared = {field.name: getattr(can, field.name) for field in fields(can) if field.name not in _RECONCILER_SETTINGS}
    return {
        name: value.value if isinstance(value, Enum) else list(value) if isinstance(value, tuple) else value
        for name, value in declared.items()
    }


def expiry_warnings(accounts: Sequence[Json]) -> list[str]:
    return [
        f"{account['cloud']}: the credentials from {account['source']} will expire"
        f"{' at ' + account['expires_at'] if account['expires_at'] else ''}. "
        "After that, neither down nor a scheduled reap can remove anything with them."
        for account in accounts
        if account["expires"] and account["ready"]
    ]
