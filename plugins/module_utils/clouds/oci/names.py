"""An instance's name, which holds its cluster's size. This is stored data.

Tags are too few for it, and the name is all that can change on a preemptible instance.
"""

from __future__ import annotations

from ...model import marks
from ...model.cluster import node_name

MAX_HOST_NAME = 63


def display_name(mark: marks.Mark, size: int | None) -> str:
    plain = f"{node_name(mark.cluster, mark.rank)}-{mark.launch_id}"
    # The name becomes the host name. Judged by the longest, so that all nodes of a cluster are alike.
    has_room = len(f"{node_name(mark.cluster, 999)}-{mark.launch_id}-of1000") <= MAX_HOST_NAME
    return f"{plain}-of{size}" if size and has_room else plain


def size_in(name: object, mark: marks.Mark) -> int | None:
    """None once somebody has renamed the instance."""
    start, __, size = str(name).rpartition("-of")
    return marks.read_size(size) if start == display_name(mark, None) else None
