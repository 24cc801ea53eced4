import pytest
from gpufleet_sandbox.clouds import DEFAULT_NAMES
from shell import open_shell


@pytest.fixture
def records():
    with open_shell("records") as shell:
        yield shell


@pytest.fixture
def every_cloud():
    with open_shell("records", DEFAULT_NAMES) as shell:
        yield shell


@pytest.fixture
def light():
    with open_shell("light") as shell:
        yield shell


@pytest.fixture
def full():
    with open_shell("full") as shell:
        yield shell
