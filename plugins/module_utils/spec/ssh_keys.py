"""Finding and checking the public keys that new nodes will accept."""

from __future__ import annotations

import base64
import binascii
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import FleetError, invalid, printable
from ..base.text_files import read_text

USUAL_FILES = ("~/.ssh/id_ed25519.pub", "~/.ssh/id_ecdsa.pub", "~/.ssh/id_rsa.pub")
_KEY_LINE = re.compile(r"((?:ssh|ecdsa|sk)-[a-z0-9@.-]+)\s+([A-Za-z0-9+/]+=*)(\s.*)?")
# The last two are the first bytes of OpenSSH's and of DER private keys, for a key pasted without its header.
_PRIVATE = re.compile(r"PRIVATE KEY|PuTTY-User-Key-File|b3BlbnNzaC1rZXktdjE|^\s*MI[GHI][A-Za-z0-9+/]{40}")


@dataclass(frozen=True)
class PublicKey:
    """As text it lacks its comment, which does not identify a key, and often names a person."""

    kind: str
    body: str
    comment: str = field(default="", compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.body}"

    @property
    def fingerprint(self) -> str:
        """As ssh-keygen -l shows it."""
        return f"SHA256:{base64.b64encode(hashlib.sha256(base64.b64decode(self.body)).digest()).decode().rstrip('=')}"

    @property
    def saved_name(self) -> str:
        return f"gpufleet-{hashlib.sha256(base64.b64decode(self.body)).hexdigest()[:16]}"


def holds_private_key(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(holds_private_key, value))
    return bool(_PRIVATE.search(str(value)))


def parse_line(line: object) -> PublicKey | None:
    match = _KEY_LINE.fullmatch(str(line).strip("\ufeff \t\r\n"))
    if not match:
        return None
    try:
        fields = _wire_fields(base64.b64decode(match[2], validate=True))
    except binascii.Error:
        return None
    is_whole = len(fields) > 1 and fields[0] == match[1].encode()
    return PublicKey(match[1], match[2], printable(match[3] or "")) if is_whole else None


def _wire_fields(blob: bytes) -> list[bytes]:
    """The length-prefixed fields of a key, or none if it was cut short."""
    fields = []
    while blob:
        end = 4 + int.from_bytes(blob[:4], "big")
        if end > len(blob):
            return []
        fields.append(blob[4:end])
        blob = blob[end:]
    return fields


def is_key_text(entry: str) -> bool:
    """As against a path."""
    return "\n" in entry or bool(re.match(r"(ssh|ecdsa|sk)-\S+\s", entry))


def load(value: object) -> tuple[PublicKey, ...]:
    """The keys that the user gave, as text or as paths."""
    if holds_private_key(value):
        raise _private_key_error("the value")
    entries = [str(entry).strip("\ufeff \t\r\n") for entry in (value if isinstance(value, (list, tuple)) else [value])]
    keys: list[PublicKey] = []
    for entry in filter(None, entries):
        keys += _parse_text(entry, "the value") if is_key_text(entry) else _read_file(entry)
    return tuple(dict.fromkeys(keys))


def cloud_config(keys: Iterable[PublicKey]) -> str:
    """User data with which cloud-init gives the keys to the image's usual user."""
    return f"#cloud-config\n{json.dumps({'ssh_authorized_keys': list(map(str, keys))})}\n"


def find_default() -> PublicKey:
    """The first of the usual key files, else the agent's first key: AWX keeps its key there alone."""
    for path in USUAL_FILES:
        if os.path.isfile(os.path.expanduser(path)):
            return _read_file(path)[0]
    for line in agent_lines():
        if (key := parse_line(line)) and "-cert-" not in key.kind:
            return key
    raise invalid(
        f"ssh_public_keys: no key was given, and none is in {', '.join(USUAL_FILES)} or the SSH agent",
        "Make one with 'ssh-keygen -t ed25519'.",
    )


def with_private_half() -> set[PublicKey]:
    """The keys with which this machine can log in, as far as the agent and ~/.ssh tell."""
    pairs = [path for path in Path(os.path.expanduser("~/.ssh")).glob("*.pub") if path.with_suffix("").is_file()]
    lines = [*agent_lines(), *(path.read_text(errors="replace") for path in pairs if os.access(path, os.R_OK))]
    return set(filter(None, map(parse_line, lines)))


def agent_lines() -> list[str]:
    try:
        return subprocess.run(
            ["ssh-add", "-L"], capture_output=True, text=True, timeout=10, check=False
        ).stdout.splitlines()
    except (OSError, subprocess.TimeoutExpired):
        return []


def _read_file(path: str) -> list[PublicKey]:
    try:
        content = read_text(path, errors="replace")  # A key's comment may be in any code page.
    except (OSError, ValueError):
        # Text that is no path may be a secret pasted by mistake.
        shown = f"'{printable(path)}'" if re.search(r"^[~/.]|\.pub$", path) else "an entry"
        raise invalid(
            f"ssh_public_keys: {shown} is neither a public key nor a readable file",
            "Give a line like 'ssh-ed25519 AAAA...', or the path of a .pub file.",
        ) from None
    if "\0" in content:
        raise invalid(f"ssh_public_keys: {printable(path)} is not UTF-8 text", "Save the file as UTF-8, not UTF-16.")
    if holds_private_key(content):
        raise _private_key_error(printable(path))
    return _parse_text(content, printable(path))


def _parse_text(content: str, source: str) -> list[PublicKey]:
    hint = "Expected a whole key on each line, like 'ssh-ed25519 AAAA...'."
    keys = []
    for number, line in enumerate(content.splitlines(), start=1):
        if key := parse_line(line):
            keys.append(key)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise invalid(f"ssh_public_keys: line {number} of {source} is not an OpenSSH public key", hint)
    if not keys:
        raise invalid(f"ssh_public_keys: {source} holds no key", hint)
    return keys


def _private_key_error(source: str) -> FleetError:
    return invalid(
        f"ssh_public_keys: {source} holds a private key, which was not sent anywhere",
        "Give the public half, usually the file ending in .pub.",
    )
