"""The user's own SSH settings. A host's variables beat those of its groups, so ours would hide them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from .. import compat
from .hosts import InventoryHost

ARGUMENTS = "ansible_ssh_common_args"
# Each with the option that sets ours.
_HIDDEN = {
    "ansible_user": "ssh_user",
    "ansible_port": None,
    "ansible_ssh_private_key_file": "ssh_private_key_file",
}
_YIELDING = "serveraliveinterval"


def options_in(arguments: str) -> list[tuple[str, str]]:
    """The names and values of an ssh command line's -o and -J."""
    words = iter(shlex.split(arguments))
    flagged = [(word[1], word[2:] or next(words, "")) for word in words if word.startswith(("-o", "-J"))]
    texts = (text if flag == "o" else f"ProxyJump={text}" for flag, text in flagged)
    return [(match[1], match[2]) for text in texts if (match := re.fullmatch(r"\s*(\w+)[\s=]+(.*)", text))]


class UserSettings:
    def __init__(self, loader: Any, templar: Any, folders: Iterable[Path], of_all: Mapping[str, Any]) -> None:
        """`folders` may hold group_vars, and `of_all` is what else is known of the group `all`."""
        self._read: Callable[[str], dict[str, Any]] = cache(partial(compat.group_variables, loader, list(folders)))
        self._templar = templar
        self._of_all = {ARGUMENTS: compat.ssh_setting("ssh_common_args"), **of_all}
        self._found: dict[tuple[str, ...], dict[str, str]] = {}
        self.warnings: dict[str, None] = {}

    def apply(self, hosts: Sequence[InventoryHost]) -> list[InventoryHost]:
        return [self._apply(host, self._of(tuple(host.groups))) for host in hosts]

    def _of(self, groups: tuple[str, ...]) -> dict[str, str]:
        if groups not in self._found:
            variables = dict(self._of_all)
            for group in ("all", *sorted(groups)):
                variables |= self._read(group)
            self._found[groups] = {}
            for name in (name for name in (ARGUMENTS, *_HIDDEN) if variables.get(name)):
                try:
                    text = str(compat.template_with(self._templar, variables[name], variables))
                    self._found[groups][name] = shlex.join(shlex.split(text)) if name == ARGUMENTS else text
                except (AnsibleError, ValueError):
                    self.warnings[f"Your {name} is overridden for rented nodes: it cannot be worked out yet."] = None
        return self._found[groups]

    def _apply(self, host: InventoryHost, own: dict[str, str]) -> InventoryHost:
        for name, option in _HIDDEN.items():
            if name in own and name in host.variables and own[name] != str(host.variables[name]):
                advice = f" The option {option} sets it." if option else ""
                self.warnings[f"Your {name} is overridden for rented nodes, which need their own.{advice}"] = None
        if ARGUMENTS not in own:
            return host
        theirs = {name.lower(): (name, value) for name, value in options_in(own[ARGUMENTS])}
        ours = [
            one for one in options_in(host.variables[ARGUMENTS]) if one[0].lower() not in theirs.keys() & {_YIELDING}
        ]
        taken = {name.lower(): value for name, value in ours}
        taken |= {"proxyjump": ""} if "proxycommand" in taken else {}
        if lost := [name for key, (name, value) in theirs.items() if taken.get(key, value) != value]:
            self.warnings[f"Of your {ARGUMENTS}, {', '.join(lost)} is overridden for rented nodes."] = None
        # ssh takes the first value of each.
        arguments = [*(f"-o {shlex.quote(f'{name}={value}')}" for name, value in ours), own[ARGUMENTS]]
        return replace(host, variables={**host.variables, ARGUMENTS: " ".join(arguments)})
