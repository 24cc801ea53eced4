"""The clouds that exist. A driver, with its libraries, is imported only when its cloud has credentials."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from .. import values
from ..clock import Clock
from ..driver import Driver
from ..errors import FleetError, Kind
from .fluidstack import access as fluidstack
from .hyperbolic import access as hyperbolic


class Access(Protocol):
    """A cloud's `access` module."""

    OPTIONS: dict[str, dict[str, Any]]
    HOW_TO_LOG_IN: str

    def connect(self, params: Mapping[str, Any], clock: Clock) -> Driver | None:
        """None when there are no credentials. Sends no request."""


CLOUDS: dict[str, Access] = {"fluidstack": fluidstack, "hyperbolic": hyperbolic}


def connection_options() -> dict[str, dict[str, Any]]:
    return {name: spec for cloud in CLOUDS.values() for name, spec in cloud.OPTIONS.items()}


def cloud_name(option: str, value: object) -> str:
    return values.choice(option, value, tuple(CLOUDS))


def connect(params: Mapping[str, Any], clock: Clock) -> list[Driver]:
    """The clouds named in `clouds`, each of which needs credentials, or else all that have them."""
    named = list(dict.fromkeys(cloud_name("clouds", word) for word in values.items(params.get("clouds"))))
    drivers = []
    for name in named or CLOUDS:
        try:
            driver = CLOUDS[name].connect(params, clock)
        except ImportError as error:
            problem, next_step = f"the Python package {error.name} is missing", f"Run: pip install {error.name}"
            raise FleetError(Kind.UNSUPPORTED, problem, next_step, cloud=name) from None
        if driver:
            drivers.append(driver)
        elif named:
            raise FleetError(Kind.AUTH, "no credentials were found", CLOUDS[name].HOW_TO_LOG_IN, cloud=name)
    if not drivers:
        hints = " ".join(f"For {name}: {cloud.HOW_TO_LOG_IN}" for name, cloud in CLOUDS.items())
        raise FleetError(Kind.AUTH, "no cloud has credentials", hints)
    return drivers
