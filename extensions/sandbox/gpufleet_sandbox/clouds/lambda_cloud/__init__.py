"""Lambda's Cloud API 1.10.0, with the additions of November 2026: pages, `first_healthy` and new tags."""

from .emulator import Lambda

EMULATOR = Lambda
