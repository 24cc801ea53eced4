"""An instance's tags: the mark, the user's labels, and what no listing shows. This is stored data."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...base.errors import printable
from ...http import replies
from ...http.replies import Row
from ...model import marks
from ...model.volumes import Volume
from ...spec.request import Request

IMAGE, VOLUME = f"{marks.LABEL_PREFIX}image", f"{marks.LABEL_PREFIX}volume-"
OF_LAMBDA = "lambda-ai-"
MAX_VALUE_LENGTH = 128
_KEY = re.compile(r"[a-z][a-z0-9:-]{1,54}")


def of(row: Row) -> dict[str, str]:
    return {str(tag.get("key")): str(tag.get("value")) for tag in replies.as_dicts(row.get("tags"))}


def is_lambdas(key: str) -> bool:
    return key.startswith(OF_LAMBDA)


def as_body(tags: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in tags.items()]


def asked_for(request: Request) -> dict[str, str]:
    return {**request.labels, **({marks.OWNER_LABEL: request.owner} if request.owner else {})}


def for_launch(request: Request) -> dict[str, str]:
    mounts = {f"{VOLUME}{number}": f"{one.name} {one.mode} {one.path}" for number, one in enumerate(request.volumes)}
    return asked_for(request) | mounts | ({IMAGE: request.image} if request.image else {})


def volumes_in(tags: Mapping[str, str]) -> list[Volume]:
    entries = (value.split() for key, value in sorted(tags.items()) if key.startswith(VOLUME))
    return [Volume(printable(one[0]), printable(one[2]), mode=printable(one[1])) for one in entries if len(one) == 3]


def unsupported_reason(request: Request) -> str | None:
    for key, value in for_launch(request).items():
        if is_lambdas(key):
            return f"labels: keys such as '{printable(key)}' are Lambda's own"
        if not _KEY.fullmatch(key):
            return f"labels: the key '{printable(key)}' must be 2 to 55 lower-case letters, digits, hyphens and colons"
        if len(value) > MAX_VALUE_LENGTH:
            return f"'{printable(value)}' must fit a tag, which has {MAX_VALUE_LENGTH} characters"
    return None
