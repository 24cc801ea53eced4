"""The clouds that exist. A driver, with its libraries, is imported only when its cloud has credentials."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Protocol

from ..base import values
from ..base.clock import Clock
from ..base.errors import FleetError, Kind
from ..clouds.cudo import access as cudo
from ..clouds.fluidstack import access as fluidstack
from ..clouds.gcp import access as gcp
from ..clouds.hyperbolic import access as hyperbolic
from ..clouds.oci import access as oci
from ..driver import Driver, Unreachable
from ..http import debug_log
from ..spec import settings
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


CLOUDS: dict[str, Access] = {"gcp": gcp, "oci": oci, "cudo": cudo, "fluidstack": fluidstack, "hyperbolic": hyperbolic}


def connection_options() -> dict[str, dict[str, Any]]:
    of_clouds = {name: spec for cloud in CLOUDS.values() for name, spec in cloud.OPTIONS.items()}
    return of_clouds | {"debug_log": {"type": "str"}}


def cloud_name(option: str, value: object) -> str:
    return values.choice(option, value, tuple(CLOUDS))


def connect(params: Mapping[str, Any], clock: Clock, *, tolerant: bool = False) -> list[Driver]:
    """The clouds named in `clouds`, each of which needs credentials, or else all that have them.

    Credentials that are not in order are an error at once. If `tolerant`, they are one when that cloud is read, so
    that a teardown clears the other clouds first. A missing library always waits until then, and so do
    credentials that were merely found, if there is another cloud.
    """
    drivers = connect_all(params, clock)
    if not values.items(params.get("clouds")):
        drivers = [one for one in drivers if not isinstance(one, Unreachable) or one.has_credentials]
    if not drivers:
        hints = " ".join(f"For {name}: {cloud.HOW_TO_LOG_IN}" for name, cloud in CLOUDS.items())
        raise FleetError(Kind.AUTH, "no cloud has credentials", hints)
    has_another = not all(isinstance(driver, Unreachable) for driver in drivers)
    for driver in drivers:
        may_wait = tolerant or (has_another and driver.is_excusable)
        if isinstance(driver, Unreachable) and not may_wait and driver.error.kind is not Kind.UNSUPPORTED:
            raise driver.error
    return drivers


def connect_all(params: Mapping[str, Any], clock: Clock) -> list[Driver]:
    """A driver for each cloud in `clouds`, or else for every cloud, whether it can be reached or not."""
    named = dict.fromkeys(cloud_name("clouds", word) for word in values.items(params.get("clouds")))
    problem = debug_log.start(settings.setting(params, "debug_log"))
    drivers = [_connect_one(name, params, clock) for name in named or CLOUDS]
    for driver in drivers:
        access = CLOUDS[driver.name]
        driver.is_excusable = excusable_errors(driver.name, params, access.SECRET_VARIABLES, access.SHARED_VARIABLES)
        driver.warnings.extend(filter(None, [problem]))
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
        return Unreachable(name, error)
    missing = FleetError(Kind.AUTH, "no credentials were found", CLOUDS[name].HOW_TO_LOG_IN)
    return driver or Unreachable(name, missing, has_credentials=False)
