"""Entry point of `python extensions/sandbox`."""

import sys

try:
    from gpufleet_sandbox.cli import main
except ModuleNotFoundError as missing:
    sys.exit(f"sandbox: {missing}. Run: {sys.executable} -m pip install -r {sys.path[0]}/requirements.txt")

sys.exit(main())
