import copy

import pytest
from awx_site import CLOUDS, TEAMS, add_teams, apply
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


@pytest.fixture(scope="session")
def _with_teams(repository):
    store = Store(repository)
    add_teams(store)
    presets = {"cluster_engine": "none", "cluster_ttl": "8h", "cluster_max_owner_hourly_cost": 60}
    notifications = {"webhook": "https://hooks.example/awx"}
    variables = {"awx_extra_vars": presets, "awx_notifications": notifications, "awx_reap_webhook": True, **TEAMS}
    apply(store, awx_clouds="cudo,hyperbolic", **variables)
    return store, variables


@pytest.fixture
def with_teams(_with_teams):
    """A site of one cloud that stores owners and one that does not, and the variables that made it."""
    return copy.deepcopy(_with_teams)
