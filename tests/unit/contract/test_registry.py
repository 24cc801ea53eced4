"""A cloud declares itself in the registry. Each list that cannot derive from it is held to it here."""

import re
import runpy

import pytest
import yaml
from ansible_collections.gpufleet.cloud.plugins.doc_fragments import common
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry.registry import CLOUDS, OPT_IN
from gpufleet_sandbox.clouds import ALL_CLOUDS, DEFAULT_NAMES, NAMES
from gpufleet_sandbox.environment import CREDENTIAL_PREFIXES
from profiles import PROFILES
from shell import ROOT


def read(path):
    return yaml.safe_load((ROOT / path).read_text())


def stems(pattern):
    return {path.stem for path in ROOT.glob(pattern)}


def with_instances(names):
    return {name.removesuffix("_instances") for name in names if name.endswith("_instances")}


def documented_choices():
    option = yaml.safe_load(common.ModuleDocFragment.CLOUDS)["options"]["clouds"]
    return re.findall(r"V\((\w+)\)", option["description"][0])


LISTS = {
    "drivers": lambda: {
        path.parent.name.removesuffix("_cloud") for path in ROOT.glob("plugins/module_utils/clouds/*/access.py")
    },
    "modules": lambda: with_instances(stems("plugins/modules/*.py")),
    "doc fragments": lambda: stems("plugins/doc_fragments/*.py") - {"common", "connection"},
    "the option clouds": documented_choices,
    "action group": lambda: with_instances(read("meta/runtime.yml")["action_groups"]["all"]),
    "routing": lambda: with_instances(read("meta/runtime.yml")["plugin_routing"]["modules"]),
    "AWX credential types": lambda: set(read("extensions/awx/objects.yml")["credential_types"]) - {"ssh"},
    "docs": lambda: stems("docs/clouds/*.md"),
    "capability tables": lambda: runpy.run_path(ROOT / "scripts/capability_tables.py")["PAGES"],
    "emulators": lambda: ALL_CLOUDS,
}


@pytest.mark.parametrize("name", LISTS)
def test_the_list_names_every_cloud(name):
    assert set(LISTS[name]()) == set(CLOUDS)


def test_the_sandbox_starts_without_the_opt_in_clouds():
    assert set(DEFAULT_NAMES) == set(CLOUDS) - set(OPT_IN) == {"gcp", "oci", "cudo", "fluidstack", "hyperbolic"}


def test_every_emulator_has_a_profile():
    assert set(PROFILES) == set(NAMES)


def test_the_requirements_are_those_of_all_clouds():
    packages = {package for cloud in CLOUDS.values() for package in cloud.PACKAGES.values()}
    assert set((ROOT / "requirements.txt").read_text().split()) == packages


@pytest.mark.parametrize("cloud", CLOUDS)
def test_the_sandbox_hides_the_variables_that_a_clouds_code_names(cloud):
    code = "".join(path.read_text() for path in ROOT.glob(f"plugins/module_utils/clouds/{cloud}*/*.py"))
    secrets = [
        word for word in re.findall(r'"([A-Z]+_[A-Z_]+)"', code) if re.fullmatch(CLOUDS[cloud].SECRET_VARIABLES, word)
    ]
    assert secrets
    assert [name for name in secrets if not name.startswith(CREDENTIAL_PREFIXES)] == []
