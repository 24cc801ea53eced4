"""The emulators. Each module or package here, but for the two that they share, names one as EMULATOR."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..nodes.base import Nodes
from .base import Emulator

# A module cannot be called `lambda`.
_MODULES = {
    module.name.removesuffix("_cloud"): module.name
    for module in pkgutil.iter_modules(__path__)
    if module.name not in ("base", "server")
}
NAMES = tuple(_MODULES)
# A cloud has one endpoint, so FluidStack is either Platform or Atlas.
ALL_CLOUDS = tuple(name for name in NAMES if name != "atlas")
DEFAULT_NAMES = tuple(name for name in ALL_CLOUDS if name not in ("aws", "lambda"))


def emulator_class(name: str) -> Any:
    return import_module(f"{__name__}.{_MODULES[name]}").EMULATOR


def start_emulator(name: str, nodes: Nodes, now: Callable[[], float]) -> Emulator:
    emulator: Emulator = emulator_class(name)(nodes, now)
    return emulator
