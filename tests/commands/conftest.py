import pytest
from shell import open_shell


@pytest.fixture
def records():
    with open_shell("records") as shell:
        yield shell


@pytest.fixture
def light():
    with open_shell("light") as shell:
        yield shell


@pytest.fixture
def full():
    with open_shell("full") as shell:
        yield shell
