"""Variables that are true or false, in any of Ansible's spellings."""

from __future__ import annotations

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.errors import invalid, printable


def as_switch(value: object) -> bool | None:
    """None for a value that is neither."""
    try:
        return bool(boolean(str(value)))
    except TypeError:
        return None


def switch(name: str, value: object) -> bool:
    state = as_switch(value)
    if state is None:
        raise invalid(f"{name}: '{printable(value)}' is neither true nor false")
    return state
