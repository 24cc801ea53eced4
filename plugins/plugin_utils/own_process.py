"""Running one of our functions in a new Python. A fork of Ansible's cannot use the network safely on macOS."""

from __future__ import annotations

import sys
from pathlib import Path

# The folder that holds ansible_collections. Not resolved: in a clone, the way there leads through a link.
COLLECTIONS = Path(__file__).parents[5]


def command(module: str) -> list[str]:
    """Calls its `main`. The first entry of the path would be the user's folder, whose files could hide a library."""
    return [
        sys.executable,
        "-c",
        f"import sys; sys.path[0] = sys.argv[1]; import {module} as m; m.main()",
        str(COLLECTIONS),
    ]
