"""The awx playbook, with the real awx.awx modules, against the mock API."""

import copy
import json

import pytest
import yaml
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.awx.choices import Choices
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.awx.plan import plan
from awx_site import CLOUDS, PROJECT_URL, apply
from mock_awx import rules
from mock_awx.store import LINKS, Store
from shell import ROOT, changed_counts

pytestmark = pytest.mark.xdist_group("awx")
OBJECTS = yaml.safe_load((ROOT / "extensions/awx/objects.yml").read_text())


def names(objects):
    return {one["name"].removeprefix("gpufleet ") for one in objects}


def graph(store):
    nodes = store.all("workflow_job_template_nodes")
    return {
        (node["identifier"], kind.removesuffix("_nodes"), child["identifier"])
        for node in nodes
        for kind in LINKS
        for child in store.linked(node, kind)
    }


def steps(**given):
    return plan(OBJECTS, Choices.parse({"clouds": "cudo", "project_url": PROJECT_URL, **given}))


def test_a_second_run_writes_nothing_and_keeps_the_secrets_entered_since(five_clouds):
    five_clouds.one("credentials", "gpufleet hyperbolic")["inputs"] = {"api_key": "entered-in-awx"}
    output, writes = apply(five_clouds, awx_clouds=CLOUDS, awx_image="registry.example/gpufleet:1")
    assert (writes, changed_counts(output), "WARNING" in output) == ([], {"localhost": 0}, False)
    assert five_clouds.one("credentials", "gpufleet hyperbolic")["inputs"] == {"api_key": "entered-in-awx"}


def test_what_a_first_run_makes(five_clouds):
    store = five_clouds
    assert names(store.all("credential_types", managed=False)) == {"OCI", "Cudo", "FluidStack", "Hyperbolic"}
    assert store.type_of(store.one("credentials", "gpufleet gcp"))["managed"]
    image = store.one("execution_environments", "gpufleet environment")["id"]
    for cloud in CLOUDS:
        source = store.one("inventory_sources", f"gpufleet nodes on {cloud}")
        assert store.objects[source["credential"]]["name"] == f"gpufleet {cloud}"
        assert (source["execution_environment"], source["overwrite"], source["overwrite_vars"]) == (image, True, True)
    templates = store.all("job_templates")
    assert names(filter(store.questions, templates)) >= {
        "up",
        "run",
        "status",
        "health",
        "extend",
        "stop",
        "down",
        "reap",
    }
    for template in templates:
        assert names(store.linked(template, "credentials")) == {"ssh", *CLOUDS}
        assert template["execution_environment"] == image
        assert store.all("inventory_sources", inventory=template["inventory"]) == []


def test_dropped_clouds_leave_the_workflow_the_inventory_and_the_templates(two_clouds):
    store, syncs = two_clouds, ("sync fluidstack", "sync hyperbolic")
    assert graph(store) == {
        ("price", "success", "approve"),
        ("approve", "success", "up"),
        *(("up", "success", sync) for sync in syncs),
        *((node, "failure", "rollback") for node in ("up", *syncs)),
        ("rollback", "success", "failed"),
    }
    assert len(store.all("workflow_job_template_nodes")) == 7
    assert names(store.all("inventory_sources")) == {"nodes on fluidstack", "nodes on hyperbolic"}
    reap = store.one("job_templates", "gpufleet reap")
    assert names(store.linked(reap, "credentials")) == {"ssh", "fluidstack", "hyperbolic"}
    assert json.loads(reap["extra_vars"])["cluster_clouds"] == ["fluidstack", "hyperbolic"]
    assert names(store.all("credentials")) == {"ssh", *CLOUDS}


def test_check_mode_on_a_new_awx_lists_everything_and_writes_nothing(repository):
    output, writes = apply(Store(repository), "--check", awx_clouds="cudo")
    assert writes == []
    for step in steps():
        assert (str(step) in output) is not step.removes


def test_a_refusal_names_the_object_and_awxs_reason(five_clouds, tmp_path):
    objects = copy.deepcopy(OBJECTS)
    objects["credential_types"]["cudo"]["inputs"]["fields"].append({"id": "more", "type": "string", "label": "More"})
    objects["credential_types"]["cudo"]["injectors"]["env"]["ANSIBLE_FORKS"] = "{{ more }}"
    (tmp_path / "objects.yml").write_text(yaml.safe_dump(objects))
    output, _ = apply(five_clouds, ok=False, awx_clouds="cudo", awx_objects=str(tmp_path / "objects.yml"))
    assert "could not apply the credential type" in output
    assert "ANSIBLE_FORKS is reserved" in output


def test_without_awx_awx_it_says_what_to_install(repository):
    alone = {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"), "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false"}
    assert "collection install awx.awx" in apply(Store(repository), ok=False, env=alone, awx_clouds="cudo")[0]


def test_every_cloud_has_a_credential_type_that_sets_only_its_own_options():
    for cloud, access in registry.CLOUDS.items():
        kind = OBJECTS["credential_types"][cloud]
        fields = {field["id"]: field for field in kind.get("inputs", {}).get("fields", [])}
        for variable, template in kind.get("injectors", {}).get("env", {}).items():
            option = access.OPTIONS[variable.removeprefix("GPUFLEET_").lower()]
            assert not option.get("no_log") or fields[template.strip("{ }")]["secret"]


def test_every_question_sets_a_variable_that_a_role_documents():
    documented = set()
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        documented |= yaml.safe_load(path.read_text())["argument_specs"]["main"]["options"].keys()
    asked = {question.get("variable", key) for key, question in OBJECTS["questions"].items()}
    assert asked - documented == {"cluster_engine"}


def test_presets_become_default_answers_and_reach_the_inventory():
    presets = {"cluster_spot": True, "cluster_ports": [80, 443], "cluster_count": 2, "cluster_ssh_jump_host": "gate"}
    presets["cluster_cudo_network"] = "lab"
    made = {str(step): step.arguments for step in steps(extra_vars=presets, prefix="ml")}
    for template in (made["job template 'ml up'"], made["workflow job template 'ml launch'"]):
        rules.check_survey(template["survey_spec"])
        defaults = {one["variable"]: one["default"] for one in template["survey_spec"]["spec"]}
        assert [defaults[f"cluster_{name}"] for name in ("spot", "ports", "count", "ttl")] == ["yes", "80,443", "2", ""]
    variables = made["inventory source 'ml nodes on cudo'"]["source_vars"]
    assert (variables["GPUFLEET_AWX_SSH_JUMP_HOST"], variables["GPUFLEET_CUDO_NETWORK"]) == ("gate", "lab")


def test_a_credential_that_awx_has_is_used_and_not_made():
    planned = steps(credentials={"cudo": "Research Cudo"})
    assert [step.name for step in planned if step.module == "credential"] == ["gpufleet ssh"]
    attached = {tuple(step.arguments["credentials"]) for step in planned if step.module == "job_template"}
    assert attached == {("gpufleet ssh", "Research Cudo")}


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        ({"clouds": ""}, "awx_clouds is not set"),
        ({"clouds": "aws"}, "not one of gcp"),
        ({"project_url": None}, "awx_project_url is not set"),
        ({"project_url": "https://me:hunter2@git.example/x"}, "holds a password"),
        ({"credentials": {"gcp": "Mine"}}, "not one of ssh, cudo"),
        ({"credentials": {"cudo": {"api_key": "hunter2"}}}, "names of credentials"),
        ({"extra_vars": "cluster_ttl=8h"}, "must be a mapping"),
        ({"extra_vars": {"cluster_hyperbolic_api_key": "hunter2"}}, "Use a credential"),
        ({"extra_vars": {"cluster_cudo_project": "lab"}}, "a field of the credential"),
        ({"extra_vars": {"cluster_name": "train"}}, "the reaper"),
    ],
)
def test_bad_choices(given, hint):
    with pytest.raises(FleetError, match=hint) as api_error:
        steps(**given)
    assert "hunter2" not in str(api_error.value)
