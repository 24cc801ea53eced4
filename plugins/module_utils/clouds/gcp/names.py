"""Names, paths and marks on GCP. All of this is stored data; see docs/clouds/gcp.md."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping

from ...driver import Order
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.cluster import Place, Unit
from ...model.marks import LABEL_PREFIX, Mark

CLOUD = "gcp"
MAX_NAME_LENGTH = 40
SKYPILOT_USER = "gcpuser"
CLUSTER_LABEL, RANK_LABEL = f"{LABEL_PREFIX}cluster", f"{LABEL_PREFIX}rank"
_PROJECT_FIELD = f"{LABEL_PREFIX}project"
_MOST_OWN_LABELS = 8  # On a data disk.


def last(path: object) -> str:
    return str(path).rpartition("/")[2]


def path_of(link: object) -> str:
    """A link in a reply is never followed: the same path is asked of our own endpoint."""
    return re.sub(r"^.*?(?=projects/)", "", str(link))


def place_of(zone: str) -> Place:
    return Place(CLOUD, zone.rpartition("-")[0], zone)


def digest(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:6]


def cluster_tag(cluster: str, project: str) -> str:
    """The projects of a shared VPC may each have a cluster of one name."""
    return f"{cluster}-{digest(project)}"


def node_name(mark: Mark) -> str:
    return f"{mark.cluster}-{mark.launch_id}-{mark.rank}"


def node_labels(order: Order) -> dict[str, str]:
    """Without the rank: a bulk insert and a template give all their VMs the same labels."""
    labels = {**order.request.labels, **order.mark(0).labels()}
    del labels[RANK_LABEL]
    if order.request.owner:
        labels[marks.OWNER_LABEL] = marks.owner_as_label(order.request.owner)
    return labels


def machine_labels(order: Order) -> dict[str, str]:
    """Those of a VM or a TPU. A disk has no room for the size."""
    return node_labels(order) | {marks.SIZE_LABEL: str(order.request.count)}


def node_mark(name: object, labels: object) -> Mark | None:
    """The labels and the name must agree, so that a copy which somebody made of a node is not ours."""
    mark = marks.from_labels({**replies.as_dict(labels), RANK_LABEL: str(name).rpartition("-")[2]})
    return mark if mark and node_name(mark) == name else None


def relabelled(unit: Unit, changes: Mapping[str, str]) -> dict[str, str]:
    """A write replaces all labels, so the user's go along."""
    return {key: value for key, value in {**unit.details["labels"], **changes}.items() if key != RANK_LABEL}


def description(mark: Mark, project: str) -> str:
    """The mark of what has no labels."""
    return json.dumps({**mark.labels(), _PROJECT_FIELD: project}, separators=(",", ":"))


def described_mark(row: Row, project: str) -> Mark | None:
    try:
        fields = replies.as_dict(json.loads(row.get("description", "")))
    except (ValueError, TypeError, RecursionError):
        return None
    mark = marks.from_labels(fields) if fields.get(_PROJECT_FIELD) == project else None
    ending = r"-([0-9a-f]{6}-(ssh|peers|ports|deny|net[0-9]|sub[0-9]|data[0-9])|[0-9a-z]{8}-[0-9]+)"
    return mark if mark and re.fullmatch(mark.cluster + ending, row["name"]) else None


def label_problem(labels: Mapping[str, str]) -> str | None:
    for key, value in labels.items():
        if not re.fullmatch(r"[a-z][-_a-z0-9]{0,62}", key) or not re.fullmatch(r"[-_a-z0-9]{0,63}", value):
            return f"labels: {key!a} needs a key and a value of up to 63 lower-case letters, digits, - and _"
    if len(labels) > 64 - _MOST_OWN_LABELS:
        return f"labels: there is room for {64 - _MOST_OWN_LABELS} beside ours"
    return None
