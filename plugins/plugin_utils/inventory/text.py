"""Keeping a cloud's strings away from Jinja, on every supported ansible-core."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from ..compat import as_plain_text


def as_data(value: object) -> object:
    if isinstance(value, str):
        return _text_as_data(value)
    if isinstance(value, Mapping):
        return {key: as_data(member) for key, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_data(member) for member in value]
    return value


@lru_cache(maxsize=256)  # Hosts have most of their values in common.
def _text_as_data(text: str) -> object:
    return as_plain_text(text, "{" in text or text.startswith("#jinja2"))
