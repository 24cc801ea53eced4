"""Which cases of a test `make test` runs, and which wait for `make test-long`."""

import pytest


def long_but(*short, of):
    assert set(short) <= set(of)
    return [pytest.param(case, marks=() if case in short else pytest.mark.long) for case in of]
