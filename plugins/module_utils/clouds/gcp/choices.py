"""GCP's own options for a launch."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...base import values
from ...base.errors import invalid, printable
from ...spec import settings
from .names import last, path_of

_NAME = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
_PROJECT = r"projects/[a-z][a-z0-9.:-]*"
_FORMS = {
    "network": (rf"({_PROJECT}/global/networks/)?{_NAME}", "a name, or projects/P/global/networks/N"),
    "subnet": (rf"({_PROJECT}/regions/{_NAME}/subnetworks/)?{_NAME}", "a name, or projects/P/regions/R/subnetworks/N"),
    "node_service_account": (r"default|[\w.-]+@[\w.-]+", "an email address, or default"),
    "reservations": (rf"({_PROJECT}/reservations/)?{_NAME}", "a name, or projects/P/reservations/N"),
}
_SWITCHES = ("public_ip", "manage_firewall", "os_login", "enforce_ttl", "flex_start", "queued_resource")


@dataclass(frozen=True)
class Choices:
    """Each is the option of that name, less `gcp_`. None means left out."""

    network: str | None = None
    subnet: str | None = None
    node_service_account: str | None = None
    reservations: tuple[str, ...] | None = None
    public_ip: bool | None = None
    manage_firewall: bool | None = None
    os_login: bool | None = None
    enforce_ttl: bool | None = None
    flex_start: bool | None = None
    queued_resource: bool | None = None

    def over(self, stored: Mapping[str, Any]) -> Choices:
        """With what is left out taken from a node's stored choices, or else the default."""
        kept = parse({f"gcp_{name}": value for name, value in stored.items()}, variables=False) if stored else Choices()
        layers = (_DEFAULTS, kept, self)
        filled = Choices(**{name: one for layer in layers for name, one in asdict(layer).items() if one is not None})
        # A cluster never leaves its network, and the stored paths say more than a name does.
        return replace(filled, network=kept.network or filled.network, subnet=kept.subnet or filled.subnet)

    def mismatch(self, stored: Mapping[str, Any]) -> str | None:
        for name, wanted in asdict(self).items():
            actual = stored.get(name)
            if wanted is not None and stored and name != "reservations" and wanted not in (actual, last(actual)):
                return f"it was launched with gcp_{name} {_shown(actual)}, not {_shown(wanted)}"
        return None


_DEFAULTS = Choices(public_ip=True, manage_firewall=True, enforce_ttl=True, flex_start=False, queued_resource=False)


def parse(params: Mapping[str, Any], *, variables: bool = True) -> Choices:
    def given(name: str) -> Any:
        value = params.get(f"gcp_{name}")
        return settings.setting({}, f"gcp_{name}") if variables and values.is_blank(value) else value

    found = {name: given(name) for name in (*_FORMS, *_SWITCHES)}
    parsed: dict[str, Any] = {}
    for name, value in found.items():
        if value is None:
            continue
        if name in _SWITCHES:
            parsed[name] = settings.switch({f"gcp_{name}": value}, f"gcp_{name}")
        elif name == "reservations":
            parsed[name] = tuple(_checked(name, one) for one in values.items(value))
        else:
            parsed[name] = _checked(name, value)
    return Choices(**parsed)


def _checked(name: str, value: object) -> str:
    (form, in_words), text = _FORMS[name], path_of(str(value).strip())
    if not re.fullmatch(form, text):
        raise invalid(f"gcp_{name}: '{printable(value)}' is not {in_words}")
    return text


def _shown(value: object) -> str:
    return printable(value).lower()
