"""The Molecule scenarios, each in a sandbox of its own, so that they can run beside the other tests."""

import pytest
from shell import ROOT, open_shell
from tiers import long_but

SCENARIOS = sorted(path.parent.name for path in ROOT.glob("extensions/molecule/*/molecule.yml"))
CLOUDS = {"clouds": ("gcp", "oci", "cudo", "atlas")}


@pytest.mark.full_nodes
@pytest.mark.parametrize("scenario", long_but("mesh", of=SCENARIOS))
def test_scenario(scenario):
    with open_shell("full", CLOUDS.get(scenario, ("fluidstack", "hyperbolic"))) as shell:
        collections = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}
        shell.run(
            "molecule", "test", "--scenario-name", scenario, cwd=ROOT / "extensions", env=collections, timeout=1200
        )
        assert any(cloud.records for cloud in shell.clouds.values())
        assert (shell.billing(), [extra for cloud in shell.clouds.values() for extra in cloud.extras()]) == ([], [])
