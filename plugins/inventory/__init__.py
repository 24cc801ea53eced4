from __future__ import annotations

from ..plugin_utils import bytecode

bytecode.keep()
