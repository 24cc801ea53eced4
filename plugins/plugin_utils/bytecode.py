"""Lets Python keep our compiled code. Ansible's loader compiles a collection anew in each run, which takes 0.3 s."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec

_OURS = tuple(f"{__name__.rsplit('.', 2)[0]}.{package}." for package in ("module_utils", "plugin_utils", "modules"))


class _Finder:
    """For files alone. Packages stay Ansible's, which reads them to pack a module."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (name.startswith(_OURS) and path):
            return None
        file = os.path.join(next(iter(path)), f"{name.rpartition('.')[2]}.py")
        return importlib.util.spec_from_file_location(name, file) if os.path.isfile(file) else None


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """For the imports in the block alone: a plugin must leave Ansible's import system as it found it."""
    sys.meta_path.insert(0, _Finder)
    try:
        yield
    finally:
        sys.meta_path.remove(_Finder)
