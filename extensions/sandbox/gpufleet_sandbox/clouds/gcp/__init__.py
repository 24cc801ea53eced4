"""Compute Engine v1, Cloud TPU v2, the billing catalogue, OS Login and Google's token service, on one port."""

from .cloud import Gcp

EMULATOR = Gcp
