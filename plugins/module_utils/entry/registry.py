"""The clouds that exist. A driver, with its libraries, is imported only when its cloud has credentials."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Protocol

from ..base import awx_job, values
from ..base.clock import Clock
from ..base.errors import FleetError, Kind, listed
from ..clouds.aws import access as aws
from ..clouds.cudo import access as cudo
from ..clouds.fluidstack import access as fluidstack
from ..clouds.gcp import access as gcp
from ..clouds.hyperbolic import access as hyperbolic
from ..clouds.lambda_cloud import access as lambda_cloud
from ..clouds.oci import access as oci
from ..driver import Driver, Unreachable
from ..http import debug_log
from ..reconciler import launch_notes
from ..spec import settings
from . import opt_in
from .found_credentials import excusable_errors


class Access(Protocol):
    """A cloud's `access` module."""

    OPTIONS: dict[str, dict[str, Any]]
    HOW_TO_LOG_IN: str
    PACKAGES: dict[str, str]  # What it needs from pip, by the name under which each is imported.
    SECRET_VARIABLES: str  # A regular expression for the environment variables that may hold its credentials.
    SHARED_VARIABLES: str | None  # One for those among them that people set for other work too.
    PLAIN_VARIABLES: str  # One for the vendor's variables that hold no secret: they name a file, an account or a place.

    def secret_paths(self, params: Mapping[str, Any]) -> list[str | None]:
        """The files and folders that may hold its credentials, whether they exist or not. Raises nothing."""

    def connect(self, params: Mapping[str, Any], clock: Clock) -> Driver | None:
        """None when there are no credentials. Sends no request."""


class OptInAccess(Access, Protocol):
    def unused_credentials(self) -> str | None:
        """Where the vendor's own credentials lie on this machine, if anywhere. Reads none of them."""


OPT_IN: dict[str, OptInAccess] = {"aws": aws, "lambda": lambda_cloud}
CLOUDS: dict[str, Access] = {
    "gcp": gcp,
    "oci": oci,
    "cudo": cudo,
    "fluidstack": fluidstack,
    "hyperbolic": hyperbolic,
    **OPT_IN,
}


def connection_options() -> dict[str, dict[str, Any]]:
    of_clouds = {name: spec for cloud in CLOUDS.values() for name, spec in cloud.OPTIONS.items()}
    return of_clouds | {"debug_log": {"type": "str"}}


def cloud_name(option: str, value: object) -> str:
    return values.choice(option, value, tuple(CLOUDS))


def dormant(params: Mapping[str, Any], cluster: str | None = None) -> list[str]:
    """The opt-in clouds that a run for that cluster, or for all, does not use."""
    is_narrowed = values.items(params.get("clouds"))
    return [
        name
        for name in OPT_IN
        if not opt_in.is_chosen(name, params) and (is_narrowed or not launch_notes.read(name, cluster))
    ]


def connect(
    params: Mapping[str, Any], clock: Clock, cluster: str | None = None, *, tolerant: bool = False
) -> list[Driver]:
    """The clouds named in `clouds`, each of which needs credentials, or else all that have them.

    Credentials that are not in order are an error at once. If `tolerant`, they are one when that cloud is read, so
    that a teardown clears the other clouds first. A missing library always waits until then, and so do
    credentials that were merely found, if there is another cloud.

    `cluster` is the one that the run concerns: None for all, and "" for none.
    """
    drivers = connect_all(params, clock, cluster)
    if not values.items(params.get("clouds")):
        drivers = [one for one in drivers if not isinstance(one, Unreachable) or one.has_credentials]
    if not drivers:
        hints = [f"For {name}: {cloud.HOW_TO_LOG_IN}" for name, cloud in CLOUDS.items()]
        opting_in = f"Name {' or '.join(OPT_IN)} in clouds or infra to use it."
        raise FleetError(Kind.AUTH, listed("no cloud has credentials.", hints), opting_in)
    has_another = not all(isinstance(driver, Unreachable) for driver in drivers)
    for driver in drivers:
        may_wait = tolerant or (has_another and driver.is_excusable)
        if isinstance(driver, Unreachable) and not may_wait and driver.error.kind is not Kind.UNSUPPORTED:
            raise driver.error
    return drivers


def connect_for_budget(params: Mapping[str, Any], clock: Clock) -> list[Driver]:
    """The clouds in use for any cluster, and those in `budget_clouds`."""
    in_use = connect(params, clock, tolerant=True)
    named = {cloud_name("budget_clouds", word) for word in values.items(params.get("budget_clouds"))}
    more = sorted(named - {driver.name for driver in in_use})
    return in_use + (connect_all({**params, "clouds": more}, clock) if more else [])


def connect_all(params: Mapping[str, Any], clock: Clock, cluster: str | None = None) -> list[Driver]:
    """A driver for each cloud in `clouds`, or else for every cloud in use, whether it can be reached or not."""
    named = dict.fromkeys(cloud_name("clouds", word) for word in values.items(params.get("clouds")))
    problem, unused = debug_log.start(settings.setting(params, "debug_log")), dormant(params, cluster)
    drivers = []
    for name in (name for name in named or CLOUDS if name not in unused):
        access, notes = CLOUDS[name], launch_notes.read(name, cluster)
        is_only_remembered = name in OPT_IN and not opt_in.is_chosen(name, params)
        is_as_noted = notes and (cluster or is_only_remembered)
        driver = _connect_one(name, opt_in.with_noted_options(params, notes) if is_as_noted else params, clock)
        driver.is_only_remembered = is_only_remembered
        if not notes:
            patterns = access.SECRET_VARIABLES, access.SHARED_VARIABLES
            driver.is_excusable = excusable_errors(name, params, *patterns, is_opt_in=name in OPT_IN)
        elif isinstance(driver, Unreachable):
            # Skipping it for want of credentials would hide what was rented there.
            driver.has_credentials, driver.error = True, launch_notes.explained(driver, driver.error)
        driver.warnings.extend(filter(None, [problem]))
        drivers.append(driver)
    return drivers


def _connect_one(name: str, params: Mapping[str, Any], clock: Clock) -> Driver:
    try:
        driver = CLOUDS[name].connect(params, clock)
    except ImportError as error:
        module = str(error.name).partition(".")[0]
        package = CLOUDS[name].PACKAGES.get(module, module)
        packages = " ".join(dict.fromkeys([package, *CLOUDS[name].PACKAGES.values()]))
        next_step = f"Run '{sys.executable} -m pip install {packages}', or leave {name} out with the option clouds."
        return Unreachable(name, FleetError(Kind.UNSUPPORTED, f"the Python package {package} is missing", next_step))
    except FleetError as error:
        return Unreachable(name, _with_advice(name, error))
    missing = FleetError(Kind.AUTH, "no credentials were found", CLOUDS[name].HOW_TO_LOG_IN)
    return driver or Unreachable(name, _with_advice(name, missing), has_credentials=False)


def _with_advice(name: str, error: FleetError) -> FleetError:
    if awx_job.is_running() and error.kind is Kind.AUTH:
        return error.reworded(error.problem, f"Fill in the credential {awx_job.named(name)}.")
    return error
