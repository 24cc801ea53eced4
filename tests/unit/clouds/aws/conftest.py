import contextlib

import pytest
from emulated import OneCloud


@pytest.fixture
def aws():
    with contextlib.closing(OneCloud("aws")) as emulated:
        yield emulated
