"""`node_authorized_keys` and `node_revoked_keys`, as people give them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from ...module_utils.base import values
from ...module_utils.base.errors import FleetError, invalid
from ...module_utils.spec import ssh_keys
from ...module_utils.spec.ssh_keys import PublicKey
from ..action import Action
from ..awx import launcher

MAX_KEYS = 500
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")


@dataclass(frozen=True)
class Wanted:
    added: tuple[PublicKey, ...]
    revoked: frozenset[str]  # Fingerprints.

    @classmethod
    def read(cls, action: Action) -> Wanted:
        given = action.given("node_", ["authorized_keys", "revoked_keys"])
        # Whoever answers a survey must not get to name the job's files.
        reads_files = launcher.SCOPE not in action.task_vars
        return cls.parse(given.get("authorized_keys"), given.get("revoked_keys"), reads_files=reads_files)

    @classmethod
    def parse(cls, authorized: object, revoked: object, *, reads_files: bool = True) -> Wanted:
        added, leaving = _load("node_authorized_keys", _entries(authorized), reads_files), _entries(revoked)
        fingerprints = {entry for entry in leaving if _FINGERPRINT.fullmatch(entry)}
        keys = _load("node_revoked_keys", [entry for entry in leaving if entry not in fingerprints], reads_files)
        fingerprints |= {key.fingerprint for key in keys}
        if both := sorted(fingerprints & {key.fingerprint for key in added}):
            raise invalid(f"the key {both[0]} is in both node_authorized_keys and node_revoked_keys")
        return cls(added, frozenset(fingerprints))


def _entries(value: object) -> list[str]:
    """Paths and fingerprints may be separated by commas. A key's comment may hold one."""
    entries = []
    for entry in () if values.is_blank(value) else value if isinstance(value, (list, tuple)) else [value]:
        text = (values.text(entry) or "").strip("\ufeff")
        is_one = (
            ssh_keys.is_key_text(text) or ssh_keys.holds_private_key(text) or os.path.exists(os.path.expanduser(text))
        )
        entries += [text] if is_one else values.items(text)
    return entries


def _load(option: str, entries: list[str], reads_files: bool) -> tuple[PublicKey, ...]:
    if any(re.fullmatch(r"(ssh|ecdsa|sk)-[a-z0-9@-]+", one) and not os.path.exists(one) for one in entries):
        next_step = f"Ansible splits -e at spaces. Give the key's file, or write -e '{option}=\"ssh-ed25519 AAAA...\"'."
        raise invalid(f"{option}: a key ends after its type", next_step)
    if not (reads_files or all(map(ssh_keys.is_key_text, entries)) or ssh_keys.holds_private_key(entries)):
        raise invalid(f"{option}: that is not a public key", "Paste the whole line of your .pub file.")
    try:
        keys = ssh_keys.load(entries)
    except FleetError as error:
        raise error.reworded(error.problem.replace("ssh_public_keys", option, 1), error.next_step) from None
    if len(keys) > MAX_KEYS:
        raise invalid(f"{option}: {len(keys)} keys are too many", f"The limit is {MAX_KEYS}.")
    return keys
