"""AWX's notification templates, from `awx_notifications`. Their secrets are entered in AWX."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.base import values
from ...module_utils.base.errors import invalid, printable
from ...module_utils.base.values import Json
from .choices import Choices, names_in
from .site import Site
from .step import Step

# By our name for each: AWX's, and the field that holds its secret.
KINDS = {"webhook": ("webhook", "password"), "slack": ("slack", "token"), "mail": ("email", "password")}
EXISTING = "existing"
KEEP_SECRET = "$encrypted$"
_MAIL = {"port": 587, "username": "", "use_tls": True, "use_ssl": False, "timeout": 30}
_MAIL_NEEDS = ("host", "sender", "recipients")


class Notifications:
    def __init__(self, choices: Choices, site: Site) -> None:
        given = {str(key).lower(): one for key, one in choices.notifications.items() if not values.is_blank(one)}
        for key in given:
            values.choice("awx_notifications", key, (*KINDS, EXISTING))
        self._choices, self._site = choices, site
        self._settings = {key: _settings(key, one) for key, one in given.items() if key in KINDS}
        self._names = [*map(choices.named, self._settings), *names_in(given.get(EXISTING))]

    def steps(self) -> Iterator[Step]:
        for name, (kind, secret) in KINDS.items():
            present, wanted = self._site.find("notification_templates", name), self._settings.get(name)
            stored = present["notification_configuration"] if present else {}
            if present and wanted is None:
                yield Step.of(self._choices, "notification_template", {"name": name}, state="absent")
            # awx.awx takes one with a secret for changed every time.
            elif wanted is not None and any(stored.get(key) != one for key, one in wanted.items()):
                usual = {"headers": {}, "http_method": "POST"} if name == "webhook" else {}
                settings = usual | stored | wanted | {secret: KEEP_SECRET if stored.get(secret) else ""}
                entry = {"name": name, "notification_type": kind, "notification_configuration": settings}
                is_asked_for = not present and (name == "slack" or wanted.get("username"))
                note = f"Enter its {secret} in AWX." if is_asked_for else None
                yield replace(Step.of(self._choices, "notification_template", entry), note=note)

    def options(self, endpoint: str, entry: Json) -> dict[str, list[str]]:
        """For the module of that entry. It replaces each list, so those attached by hand are in it."""
        row, options = self._site.find(endpoint, entry["name"]), {}
        ours = set(map(self._choices.named, KINDS))
        for option in (f"notification_templates_{event}" for event in entry.get("notify", ()) if self._names):
            theirs = [
                one for one in self._site.below(endpoint, row, option) if one["name"] not in {*ours, *self._names}
            ]
            options[option] = [*self._names, *(str(one["id"]) for one in theirs), *entry.get(option, ())]
        return options


def _settings(name: str, given: Any) -> Json:
    if name == "slack":
        if isinstance(given, Mapping):
            raise invalid("awx_notifications: slack takes a list of channels", "Enter the token in AWX.")
        return {"channels": names_in(given)}
    return {"url": _url(given)} if name == "webhook" else _mail(given)


def _url(given: object) -> str:
    """Never quoted: the address may be all that it takes to post there."""
    try:
        parts = urlsplit(str(given).strip())
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise invalid("awx_notifications: webhook must be an http or https address")
    return str(given).strip()


def _mail(given: object) -> Json:
    if not isinstance(given, Mapping) or not all(map(given.get, _MAIL_NEEDS)):
        raise invalid(f"awx_notifications: mail needs {', '.join(_MAIL_NEEDS)}")
    if unknown := sorted(given.keys() - {*_MAIL, *_MAIL_NEEDS}):
        raise invalid(f"awx_notifications: mail has no field {printable(unknown[0])}", "Enter a password in AWX.")
    mail = _MAIL | dict(given)
    use_ssl = values.boolean("awx_notifications: use_ssl", mail["use_ssl"])
    return mail | {
        "recipients": names_in(mail["recipients"]),
        "port": values.whole_number("awx_notifications: port", mail["port"], 1, 65535),
        "timeout": values.whole_number("awx_notifications: timeout", mail["timeout"], 1, 120),
        "use_tls": values.boolean("awx_notifications: use_tls", given.get("use_tls", not use_ssl)),
        "use_ssl": use_ssl,
    }
