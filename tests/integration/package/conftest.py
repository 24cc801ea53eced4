import subprocess

import pytest
from checkout import copy_checkout


def _run(*command, cwd):
    subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=True)


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = copy_checkout(tmp_path_factory.mktemp("clone"))
    identity = ("-c", "user.name=tests", "-c", "user.email=tests@gpufleet.example", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "--all"), (*identity, "commit", "--no-verify", "--message", "Everything")):
        _run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def tarball(clone, tmp_path_factory):
    """Built among the litter of a checkout that has been worked in."""
    for litter in (
        ".venv/x",
        ".cache/x",
        "context/x",
        "old.tar.gz",
        "tests/__pycache__/x.pyc",
        "plugins/__pycache__/x",
    ):
        (clone / litter).parent.mkdir(exist_ok=True)
        (clone / litter).touch()
    output = tmp_path_factory.mktemp("built")
    _run("ansible-galaxy", "collection", "build", "--output-path", output, cwd=clone)
    (built,) = output.iterdir()
    return built
