"""Our node-side code as one program, for a node that has none of it installed."""

from __future__ import annotations

import base64
import importlib.util
import inspect
import re
import sys
import zlib
from collections.abc import Callable
from functools import cache
from types import ModuleType

_IMPORT = re.compile(r"(?m)^ *from (\.[\w.]*) import (\([^)]*\)|.*)")
# It gives the sources as well, since some files install their own text on the node.
_PROGRAM = """
import binascii, importlib.machinery, sys, zlib
if sys.version_info < (3, 9):
    sys.exit("%s is Python %d.%d, and 3.9 or later is needed" % (sys.executable, *sys.version_info[:2]))
SOURCES = {sources!r}

class Importer:
    def find_spec(self, name, *_):
        is_package = name not in SOURCES and any(one.startswith(name + ".") for one in SOURCES)
        if is_package or name in SOURCES:
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)
    def create_module(self, spec):
        return None
    def get_source(self, name):
        return zlib.decompress(binascii.a2b_base64(SOURCES[name])).decode() if name in SOURCES else ""
    def exec_module(self, module):
        module.__file__ = "/nonexistent/%s.py" % module.__name__
        exec(compile(self.get_source(module.__name__), module.__file__, "exec"), vars(module))

sys.meta_path.insert(0, Importer())
result = importlib.import_module({module!r}).{function}(*{arguments!r})
"""


def program(function: Callable[..., object], *arguments: object, modules: tuple[ModuleType, ...] = ()) -> str:
    """It leaves the function's value in `result`, and can import `modules` too."""
    sources: dict[str, str] = {}
    waiting = [function.__module__, *(module.__name__ for module in modules)]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return _PROGRAM.format(sources=sources, module=function.__module__, function=function.__name__, arguments=arguments)


@cache  # A recovery asks every few seconds, all night.
def _read(name: str) -> tuple[str, list[str]]:
    """A loaded module's packed source, and the modules of ours that it imports."""
    source, named = inspect.getsource(sys.modules[name]), []
    for relative, names in _IMPORT.findall(source):
        base = importlib.util.resolve_name(relative, name.rpartition(".")[0])
        named += [base, *(f"{base}.{one}" for one in re.findall(r"\w+", names))]
    imported = [one for one in named if one in sys.modules and not hasattr(sys.modules[one], "__path__")]
    return base64.b64encode(zlib.compress(source.encode(), 1)).decode(), imported
