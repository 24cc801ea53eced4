import copy

import pytest
from awx_site import CLOUDS, apply
from checkout import copy_checkout
from mock_awx.store import Store


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    return copy_checkout(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="session")
def _five_clouds(repository):
    store = Store(repository)
    apply(store, awx_clouds=CLOUDS, awx_image="registry.example/gpufleet:1")
    return store


@pytest.fixture(scope="session")
def _two_clouds(_five_clouds):
    store = copy.deepcopy(_five_clouds)
    apply(store, awx_clouds="fluidstack,hyperbolic", awx_extra_vars={"cluster_engine": "none"})
    return store


@pytest.fixture
def five_clouds(_five_clouds):
    """AWX after the playbook's first run."""
    return copy.deepcopy(_five_clouds)


@pytest.fixture
def two_clouds(_two_clouds):
    """The same after a run that drops three clouds, and presets an answer."""
    return copy.deepcopy(_two_clouds)
