"""Clusters that SkyPilot made. They are only ever shown: the reconciler's listings never hold them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .cluster import Unit
from .marks import Mark, new_launch_id

_CLUSTER = r"[a-z][a-z0-9-]{0,62}"


def mark_from_labels(labels: Mapping[str, Any] | None, created_at: float | None = None) -> Mark | None:
    """For GCP, OCI and AWS. Ray's own launcher writes the `ray-` labels too, so one of SkyPilot's must be there."""
    found = labels or {}
    cluster = found.get("skypilot-cluster-name") or found.get("ray-cluster-name")
    if not ("skypilot-cluster-name" in found or "skypilot-head-node" in found):
        return None
    if not (isinstance(cluster, str) and re.fullmatch(_CLUSTER, cluster)):
        return None
    return _mark(cluster, found.get("skypilot-head-node") == "1" or found.get("ray-node-type") == "head", created_at)


def mark_from_name(name: object, created_at: float | None = None) -> Mark | None:
    """For Cudo, FluidStack and Lambda, where anybody's `db-head` looks the same."""
    match = re.fullmatch(rf"({_CLUSTER})-(head|worker)", name) if isinstance(name, str) else None
    return _mark(match[1], match[2] == "head", created_at) if match else None


def _mark(cluster: str, is_head: bool, created_at: float | None) -> Mark:
    # The time keeps a node's id from being reused where the cloud reuses its own.
    return Mark(cluster, f"{new_launch_id(created_at or 0)[:6]}sk", rank=0 if is_head else 1)


def ranked(units: Sequence[Unit]) -> list[Unit]:
    """SkyPilot stores no rank. Its oldest head comes first, and then the rest by age and id."""
    clusters: dict[str, list[Unit]] = defaultdict(list)
    for unit in sorted(units, key=lambda unit: (unit.mark.rank, unit.seniority)):
        clusters[unit.mark.cluster].append(unit)
    result = []
    for members in clusters.values():
        rank = members[0].mark.rank
        for unit in members:
            result.append(replace(unit, mark=replace(unit.mark, rank=rank)))
            rank += len(unit.hosts)
    return result
