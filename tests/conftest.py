import os
import sys
import tempfile
from pathlib import Path

import network_guard
import pytest
from hypothesis import settings

GUARD = Path(__file__).parent / "support/guard"
NO_SPECS = "Not checked against the vendor's spec: GPUFLEET_TEST_SPECS names no folder of the vendors' API files"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def guard_log():
    with tempfile.NamedTemporaryFile() as log, pytest.MonkeyPatch.context() as patch:
        patch.setenv(network_guard.LOG_VARIABLE, log.name)
        patch.setenv("PYTHONPATH", str(GUARD))
        patch.delenv(
            "PYTHONDONTWRITEBYTECODE", raising=False
        )  # Hundreds of commands would each compile the collection.
        patch.setenv("PATH", f"{GUARD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}")
        network_guard.install()
        yield Path(log.name)


@pytest.fixture(autouse=True)
def _no_outside_connection(guard_log):
    yield
    refused = guard_log.read_text().split()
    guard_log.write_text("")
    assert not refused, "a connection left loopback and the sandbox"


@pytest.fixture(scope="session")
def specs():
    return Path(os.environ.get("GPUFLEET_TEST_SPECS") or pytest.skip(NO_SPECS))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and NO_SPECS not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"With CI=true a skip is a failure: {report.longrepr}"
    return report
