"""Cudo Compute's REST API, v1. Refusals that the vendor does not publish, such as for no credit, are ours."""

from .emulator import Cudo

EMULATOR = Cudo
