"""Loads what all our actions import."""

from __future__ import annotations

from ..plugin_utils import bytecode

with bytecode.kept():
    from ..plugin_utils import action, output  # noqa: F401
