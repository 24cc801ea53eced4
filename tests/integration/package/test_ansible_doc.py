"""ansible-doc's pages, and their examples. test_modules.py runs those of the cloud modules."""

import json
import re

import pytest
import yaml
from shell import ROOT, open_shell

FOLDERS = {"module": "modules", "inventory": "inventory", "lookup": "lookup", "callback": "callback"}
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
CLOUD_MODULES = yaml.safe_load((ROOT / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]


def plugins(kind):
    if kind == "role":
        return ROLES
    folder = ROOT / "plugins" / FOLDERS[kind]
    return sorted(".".join(path.relative_to(folder).with_suffix("").parts) for path in folder.rglob("*.py"))


def examples(shell, kind, names):
    output = shell.run("ansible-doc", "--json", "--type", kind, *(f"gpufleet.cloud.{name}" for name in names))
    return [yaml.safe_load(page["examples"]) for page in json.JSONDecoder().raw_decode(output)[0].values()]


def role_example(role):
    specs = yaml.safe_load((ROOT / f"roles/{role}/meta/argument_specs.yml").read_text())
    return yaml.safe_load(specs["argument_specs"]["main"]["examples"])


@pytest.fixture(scope="module")
def shell():
    with open_shell("light") as shell:
        yield shell


def test_no_kind_of_plugin_is_overlooked():
    without_pages = {"action", "doc_fragments", "module_utils", "plugin_utils", "__pycache__"}
    assert {path.name for path in (ROOT / "plugins").iterdir()} - without_pages == set(FOLDERS.values())


@pytest.mark.parametrize("kind", [*FOLDERS, "role"])
def test_every_page_renders(shell, kind):
    names = [f"gpufleet.cloud.{name}" for name in plugins(kind)]
    output = shell.run("ansible-doc", "--type", kind, *names, env={"PAGER": "cat"})
    headings = [line.lower() for line in output.splitlines() if line.startswith("> ")]
    assert [name for name in names if not any(re.search(rf"{name}\b", line) for line in headings)] == []
    assert "[WARNING]" not in output


def test_the_examples_of_the_cluster_role_the_inventory_and_the_job_role_run(shell):
    shell.playbook(shell.write("rent.yml", role_example("cluster")))
    (source,) = examples(shell, "inventory", ["nodes"])
    groups = shell.inventory(**source)
    assert any(name.startswith("region_") and group == groups["cluster_train"] for name, group in groups.items())
    output = shell.playbook(shell.write("job.yml", role_example("job")), "-i", shell.inventory_file(**source))
    assert all(f"rank {rank} of 2" in output for rank in (0, 1))


def test_the_examples_that_need_root_on_the_nodes_parse(shell):
    """They apply a role or a playbook with its defaults, as Molecule and the tests on full nodes do."""
    plays = [play for role in ROLES for play in role_example(role)]
    for example in examples(shell, "module", set(plugins("module")) - set(CLOUD_MODULES)):
        is_play = "ansible.builtin.import_playbook" in example[0]
        plays += example if is_play else [{"hosts": "gpufleet", "tasks": example}]
    shell.playbook(shell.write("examples.yml", plays), "--syntax-check")
