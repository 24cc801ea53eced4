"""The last release, taken from the repository's history."""

import functools
import importlib
import io
import subprocess
import sys
import tarfile
import types

import tools
from shell import ROOT

COMMIT = "add934d"


def checkout():
    """A command that starts in this folder uses the release, by the ansible.cfg there."""

    def fill(folder):
        done = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=False)
        assert done.returncode == 0, f"the history lacks {COMMIT}: run 'git fetch --unshallow'"
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            archive.extractall(folder, filter="fully_trusted")

    return tools.once(f"release-{COMMIT}", COMMIT, fill)


@functools.cache
def module(name):
    """One of the release's plugins, such as `module_utils.marks`, in this process and beside today's."""
    package = sys.modules.setdefault("released_plugins", types.ModuleType("released_plugins"))
    package.__path__ = [str(checkout() / "plugins")]
    return importlib.import_module(f"released_plugins.{name}")
