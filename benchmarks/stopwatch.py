"""Runs a command, and writes its seconds and peak memory to a file.

A process of its own, because a child's peak memory starts at its parent's, and the benchmark holds the emulators.
"""

import json
import os
import sys
import time
from pathlib import Path


def main(figures_file: str, *command: str) -> int:
    started = time.monotonic()
    __, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    Path(figures_file).write_text(json.dumps({"seconds": time.monotonic() - started, "mib": usage.ru_maxrss / 1024}))
    return os.waitstatus_to_exitcode(status)


sys.exit(main(*sys.argv[1:]))
