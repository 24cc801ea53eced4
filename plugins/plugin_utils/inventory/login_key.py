"""The public half of the key that Ansible will log in with, so that new nodes accept that very key."""

from __future__ import annotations

import os
import subprocess

from .. import compat


def public_half(private_key_file: str | None) -> str | None:
    """A path or a key. None where no key file was chosen, or it is locked and has no .pub beside it."""
    path = os.path.expanduser(str(private_key_file or compat.private_key_file()).strip())
    if not os.path.isfile(path):
        return None
    if os.path.isfile(f"{path}.pub"):
        return f"{path}.pub"
    return derive_public_key(path)


def derive_public_key(path: str) -> str | None:
    """None unless the private key opens without a passphrase."""
    derive = ["ssh-keygen", "-y", "-P", "", "-f", path]
    return subprocess.run(derive, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False).stdout or None
