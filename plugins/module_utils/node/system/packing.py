"""A module argument as one opaque `no_log` string.

Ansible then neither logs nor echoes it, and does not blank out every part of the result that resembles a short secret.
"""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

PACKED: dict[str, Any] = {"type": "str", "no_log": True}


def pack(value: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(value).encode(), 1)).decode()


def unpack(text: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(text)))
