"""What the Ray modules share: where things live on a node."""

from __future__ import annotations

import pwd
from pathlib import Path

FOLDER = Path("/opt/gpufleet/ray")
VENV = FOLDER / "venv"
SERVICE = "gpufleet-ray"


def token_file(user: pwd.struct_passwd) -> Path:
    """Where Ray looks by itself."""
    return Path(user.pw_dir) / ".ray/auth_token"
