"""Free-form tags, which hold our marks and the user's labels."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...base.errors import printable
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...spec.request import Request

MAX_TAGS = 10
MAX_VALUE_LENGTH = 256
MARK_TAGS = len(marks.Mark("", "").labels())
_KEY = re.compile(r"[!-\-/-~]{1,100}")


def tags_of(row: Row) -> dict[str, str]:
    return {key: value for key, value in replies.as_dict(row.get("freeformTags")).items() if isinstance(value, str)}


def mark_of(row: Row) -> marks.Mark | None:
    return marks.from_labels(tags_of(row))


def asked_for(request: Request) -> dict[str, str]:
    return {**request.labels, **({marks.OWNER_LABEL: request.owner} if request.owner else {})}


def merged(tags: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """OCI takes keys that differ in case alone for one."""
    changed = set(map(str.lower, changes))
    return {key: value for key, value in tags.items() if key.lower() not in changed} | dict(changes)


def unsupported_reason(tags: Mapping[str, str]) -> str | None:
    """`tags` may hold the mark or not."""
    own = {key: value for key, value in tags.items() if key not in marks.Mark("", "").labels()}
    if len(own) + MARK_TAGS > MAX_TAGS:
        return f"labels and owner make {len(own)} tags, and our marks leave room for {MAX_TAGS - MARK_TAGS}"
    if len(set(map(str.lower, own))) < len(own):
        return "labels: two keys differ in case alone"
    for key, value in own.items():
        if not _KEY.fullmatch(key):
            return f"labels: the key '{printable(key)}' must be 1 to 100 ASCII characters without dots or spaces"
        if len(value) > MAX_VALUE_LENGTH:
            return f"labels: the value of {key} is longer than {MAX_VALUE_LENGTH} characters"
    return None
