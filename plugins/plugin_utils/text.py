"""Keeping a cloud's strings away from Jinja, on every supported ansible-core."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import ansible.template

if hasattr(ansible.template, "trust_as_template"):

    def _mark(text: str, could_be_template: bool) -> object:
        # From 2.19 strings are inert unless trusted, and ansible-inventory prints the inert ones as objects.
        return text if could_be_template else ansible.template.trust_as_template(text)

else:
    from ansible.utils.unsafe_proxy import wrap_var

    def _mark(text: str, could_be_template: bool) -> object:
        return wrap_var(text) if could_be_template else text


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
    return _mark(text, "{" in text or text.startswith("#jinja2"))
