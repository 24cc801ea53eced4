"""The container that a job asks for, and the login for its registry."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from .resources import CONTAINER
from .task_config import container_options
from .validation import ValidationErrors

USER, PASSWORD, SERVER = (f"SKYPILOT_DOCKER_{part}" for part in ("USERNAME", "PASSWORD", "SERVER"))
_IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@+-]{0,400}", re.ASCII)


@dataclass(frozen=True)
class Image:
    image: str
    options: list[str]
    login: dict[str, str] | None = field(repr=False)


def choose(
    of_task: str | None,
    options: list[str],
    given: Mapping[str, Any],
    variables: Mapping[str, str],
    errors: ValidationErrors,
) -> Image | None:
    """`given` are the job_ variables, and `variables` the job's environment."""
    name = str(given.get("image", of_task) or "").strip().removeprefix(CONTAINER).removeprefix("//")
    if name.lower() in ("", "none", "false"):
        return None
    server = re.sub(r"^https?://", "", variables.get(SERVER, "").strip()).rstrip("/")
    # As in SkyPilot, the server's name may be left out of the image's.
    if server and not name.startswith(f"{server}/"):
        name = f"{server}/{name}"
    if not _IMAGE.fullmatch(name):
        raise invalid(f"'{printable(name)}' is not the name of a container image", "Write it like ubuntu:24.04.")
    user = values.text(given.get("registry_user")) or variables.get(USER)
    password = values.text(given.get("registry_password")) or variables.get(PASSWORD)
    if bool(user) != bool(password):
        raise invalid(
            f"a registry's login needs both job_registry_user and job_registry_password, or {USER} and {PASSWORD}"
        )
    own = given.get("container_options")
    if own:
        options = container_options("job_container_options", own if isinstance(own, list) else [own], errors)
    return Image(name, options, {"user": user, "password": password} if user and password else None)
