"""The ids that we give things. Cudo allows 30 characters, so a digest stands for the rest of a name.

An id proves nothing: the mark does. This is stored data all the same; see docs/clouds/cudo.md.
"""

from __future__ import annotations

import hashlib
import re

from ...model.cluster import Place
from ...model.marks import Mark

MAX_LENGTH = 30
_STEM_LENGTH = 13


def vm(mark: Mark, attempt: int) -> str:
    """A deleted VM's id may stay taken for a while, so each attempt of a launch has its own."""
    return f"{_stem(mark.cluster)}-{mark.launch_id}{_digest(4, mark.cluster, attempt)}-{mark.rank}"


def could_be_node_of(cluster: str, vm_id: str) -> bool:
    return bool(re.fullmatch(rf"{_stem(cluster)}-[0-9a-z]{{12}}-[0-9]+", vm_id))


def group(cluster: str, place: Place) -> str:
    return f"{_stem(cluster)}-fw-{_digest(12, cluster, place.region)}"


def network(cluster: str, place: Place) -> str:
    return f"{_stem(cluster)}-net-{_digest(12, cluster, place.region)}"


def tag(kind: str, thing_id: str) -> str:
    return f"gpufleet-tag-{_digest(16, kind, thing_id)}"


def _stem(cluster: str) -> str:
    return cluster[:_STEM_LENGTH].rstrip("-")


def _digest(length: int, *parts: object) -> str:
    return hashlib.sha256("/".join(map(str, parts)).encode()).hexdigest()[:length]
