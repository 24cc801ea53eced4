"""Other releases of ansible-core and Python, and environments that lack a cloud's packages."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import tools
from gpufleet_sandbox.clouds import ALL_CLOUDS, DEFAULT_NAMES
from shell import ROOT, open_shell

# Those that lean on what changes between releases: templating, action plugins, warnings, caches and no_log.
ON_OTHER_CORES = {
    "test_modules.py": [
        "test_check_and_diff",
        "test_module_defaults_environment_async_and_a_listed_localhost",
        "test_a_private_key_shows_at_no_verbosity",
        "test_a_failure_reports_its_kind_and_what_still_bills",
    ],
    "test_inventory.py": [
        "test_hosts_groups_and_variables",
        "test_options_and_constructed_groups",
        "test_one_unreadable_cloud_fails_the_source_and_adds_no_host",
        "test_a_clouds_text_is_never_a_template",
    ],
}


@pytest.fixture(params=["oldest", "newest"])
def programs(request):
    return tools.ansible_core(request.param) or pytest.skip("no Python here runs ansible-core 2.16")


@pytest.mark.long
def test_the_module_and_inventory_tests(programs, tmp_path):
    """GPUFLEET_TEST_ALL_ON_OTHER_CORES=1 runs the two files whole."""
    chosen = [f"tests/integration/records/{file}::{test}" for file, tests in ON_OTHER_CORES.items() for test in tests]
    if os.environ.get("GPUFLEET_TEST_ALL_ON_OTHER_CORES"):
        chosen = [f"tests/integration/records/{file}" for file in ON_OTHER_CORES]
    command = [sys.executable, "-m", "pytest", "--quiet", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", *chosen]
    environment = os.environ | {"GPUFLEET_TEST_ANSIBLE": str(programs)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_cloud_logs_in(programs, monkeypatch):
    monkeypatch.setenv("GPUFLEET_TEST_ANSIBLE", str(programs))
    with open_shell("records", ALL_CLOUDS) as shell:
        assert f"executable location = {programs}/ansible" in shell.run("ansible", "--version")
        assert "WARNING]: Deprec" not in shell.playbook("check", cluster_clouds=ALL_CLOUDS)


def python_without(folder, top_level):
    """This environment, less one package."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name != top_level and entry.suffix != ".pth":
            (packages / entry.name).symlink_to(entry)
    return folder / "bin/python"


@pytest.mark.parametrize(("cloud", "module", "package"), [("gcp", "google", "google-auth"), ("oci", "oci", "oci")])
def test_a_cloud_without_its_package_says_what_to_install_and_the_others_work(cloud, module, package, tmp_path):
    python, others = python_without(tmp_path, module), sorted(set(DEFAULT_NAMES) - {cloud})
    tasks = [
        {"gpufleet.cloud.offer_info": {"accelerators": "H100:8"}, "register": "market"},
        {"gpufleet.cloud.cluster": {"name": "a", "accelerators": "L40", "clouds": others, "infra": ["fluidstack"]}},
        {f"gpufleet.cloud.{cloud}_instances": {"name": "b"}, "register": "refused", "ignore_errors": True},
        {"copy": {"content": "{{ [market, refused] | to_json }}", "dest": str(tmp_path / "seen.json")}},
    ]
    with open_shell("records", DEFAULT_NAMES) as shell:
        play = shell.write("play.yml", [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
        shell.run(python, "-m", "ansible", "playbook", play)
        assert (len(shell.billing()), shell.clouds[cloud].requests) == (1, [])
    market, refused = json.loads((tmp_path / "seen.json").read_text())
    advice = f"{python} -m pip install {package}"
    assert sorted({offer["cloud"] for offer in market["offers"]}) == others
    assert [f"package {package} is missing" in entry["reason"] for entry in market["ruled_out"]] == [True]
    assert advice in refused["msg"]
