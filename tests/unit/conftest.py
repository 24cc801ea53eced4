import contextlib
import os

import pytest
from emulated import EmulatedClouds, OneCloud
from gpufleet_sandbox.environment import CREDENTIAL_PREFIXES
from profiles import PROFILES


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(CREDENTIAL_PREFIXES):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def emulated():
    with contextlib.closing(EmulatedClouds()) as emulated:
        yield emulated


@pytest.fixture(params=PROFILES)
def on(request):
    """One cloud, for the tests that every cloud must pass."""
    with contextlib.closing(OneCloud(request.param)) as emulated:
        yield emulated
