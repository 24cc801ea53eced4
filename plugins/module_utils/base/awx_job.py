"""Advice for a reader who has AWX's templates and forms, and no shell."""

from __future__ import annotations

import os

# Set by our actions in a job of AWX, for themselves and the modules that they start. It holds the site's prefix.
VARIABLE = "_GPUFLEET_AWX_JOB"
OWN_VARIABLE = "_GPUFLEET_AWX_OWN"  # Set where the user may act on their own clusters only.


def is_running() -> bool:
    return VARIABLE in os.environ


def named(name: str) -> str:
    """As the site calls that template or credential, in quotes."""
    return repr(f"{os.environ[VARIABLE]} {name}".strip())


def template(name: str) -> str:
    """The one of that name which this job's user may launch."""
    return named(f"{name} own" if OWN_VARIABLE in os.environ else name)
