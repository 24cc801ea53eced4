"""Our node-side code as one program, for a node that has none of it installed."""

from __future__ import annotations

import base64
import inspect
import json
import sys
import zlib
from collections.abc import Callable
from functools import cache
from types import ModuleType

_PACKAGES = tuple(f"{__name__.rsplit('.', 2)[0]}.{package}." for package in ("base", "model", "node"))
# It gives the sources as well, since some files install their own text on the node.
_PROGRAM = """
import base64, importlib.machinery, json, sys, zlib
if sys.version_info < (3, 9):
    sys.exit("%s is Python %d.%d, and 3.9 or later is needed" % (sys.executable, *sys.version_info[:2]))
SOURCES = json.loads(zlib.decompress(base64.b64decode({sources!r})))

class Importer:
    def find_spec(self, name, *_):
        is_package = name not in SOURCES and any(one.startswith(name + ".") for one in SOURCES)
        if is_package or name in SOURCES:
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)
    def create_module(self, spec):
        return None
    def get_source(self, name):
        return SOURCES.get(name, "")
    def exec_module(self, module):
        module.__file__ = "/nonexistent/%s.py" % module.__name__
        exec(compile(self.get_source(module.__name__), module.__file__, "exec"), vars(module))

sys.meta_path.insert(0, Importer())
result = importlib.import_module({module!r}).{function}(*{arguments!r})
"""


def program(function: Callable[..., object], *arguments: object, modules: tuple[ModuleType, ...] = ()) -> str:
    """It leaves the function's value in `result`. Whatever that and `modules` import has been loaded here with them."""
    loaded = [one for name, one in list(sys.modules.items()) if name.startswith(_PACKAGES)]
    sources = _packed((*(one for one in loaded if not hasattr(one, "__path__")), *modules))
    return _PROGRAM.format(sources=sources, module=function.__module__, function=function.__name__, arguments=arguments)


@cache  # A recovery asks every few seconds, all night.
def _packed(modules: tuple[ModuleType, ...]) -> str:
    sources = {module.__name__: inspect.getsource(module) for module in modules}
    return base64.b64encode(zlib.compress(json.dumps(sources).encode(), 1)).decode()
