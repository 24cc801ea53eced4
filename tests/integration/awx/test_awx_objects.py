"""The awx playbook, with the real awx.awx modules, against the mock API."""

import copy
import json
import shutil

import pytest
import tools
import yaml
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from ansible_collections.gpufleet.cloud.plugins.plugin_utils import misspellings
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.awx.choices import Choices
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.awx.plan import plan
from awx_site import CLOUDS, PROJECT_URL, apply
from checkout import copy_checkout
from mock_awx import rules
from mock_awx.jobs import Jobs
from mock_awx.store import LINKS, Store
from shell import ROOT, changed_counts

pytestmark = pytest.mark.xdist_group("awx")
RECOVERY = ("job_recovery", "job_max_total_cost", "job_max_total_time")
MAIL = {"host": "mx.example", "sender": "awx@example.com", "recipients": "ops@example.com"}
OBJECTS = yaml.safe_load((ROOT / "extensions/awx/objects.yml").read_text())


def names(objects):
    return {one["name"].removeprefix("gpufleet ") for one in objects}


def graph(store):
    launch = store.one("workflow_job_templates", "gpufleet launch")
    nodes = store.all("workflow_job_template_nodes", workflow_job_template=launch["id"])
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
    assert names(store.all("credential_types", managed=False)) == {"GCP", "OCI", "Cudo", "FluidStack", "Hyperbolic"}
    assert not any(store.type_of(one)["inputs"].get("required") for one in store.all("credentials"))
    store.default_timeout = 3600
    limits = {one["name"]: store.timeout_of(one) for one in store.all("job_templates")}
    assert [limits[f"gpufleet {name}"] for name in ("up", "run", "rent and run", "down")] == [None, None, None, 3600]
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


def test_dropped_clouds_leave_the_inventory_and_the_templates(two_clouds):
    store = two_clouds
    assert graph(store) == {
        ("price", "success", "approve"),
        ("approve", "success", "up"),
        ("up", "failure", "rollback"),
        ("rollback", "success", "failed"),
    }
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


def test_every_question_sets_a_variable_of_a_role_or_a_playbook():
    documented = set()
    for path in ROOT.glob("roles/*/meta/argument_specs.yml"):
        documented |= yaml.safe_load(path.read_text())["argument_specs"]["main"]["options"].keys()
    asked = {question.get("variable", key) for key, question in OBJECTS["questions"].items()}
    assert asked <= misspellings.defaults().keys()
    assert asked - documented == {"cluster_engine", "status_owner", "status_live", *RECOVERY}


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
        ({"clouds": "azure"}, "not one of gcp"),
        ({"project_url": None}, "awx_project_url is not set"),
        ({"project_url": "https://me:hunter2@git.example/x"}, "holds a password"),
        ({"credentials": {"gcp": "Mine"}}, "not one of ssh, cudo"),
        ({"credentials": {"cudo": {"api_key": "hunter2"}}}, "names of credentials"),
        ({"extra_vars": "cluster_ttl=8h"}, "must be a mapping"),
        ({"extra_vars": {"cluster_hyperbolic_api_key": "hunter2"}}, "Use a credential"),
        ({"extra_vars": {"cluster_cudo_project": "lab"}}, "a field of the credential"),
        ({"extra_vars": {"cluster_name": "train"}}, "the reaper"),
        ({"extra_vars": {"reap_webhook": "https://hooks.example/hunter2"}}, "Use a credential"),
        ({"extra_vars": {"job_bucket_access": {"s3": {"secret_access_key": "hunter2"}}}}, "Use a credential"),
        ({"extra_vars": {"awx_user_name": "alice"}}, "follows from the user"),
        ({"extra_vars": {"cluster_take_over": True}, "requester_teams": "ML"}, "follows from the user"),
        ({"requester_teams": "ML, Leads", "approver_teams": ["Leads"]}, "Leads could approve their own"),
        ({"clouds": "oci"}, "OCI needs its SDK"),
        ({"image_pull": "always"}, "no effect without awx_image"),
        ({"image": "registry.example/x", "image_pull": "often"}, "not one of always"),
        ({"notifications": {"pager": "x"}}, "not one of webhook"),
        ({"notifications": {"webhook": "hooks.example/hunter2"}}, "http or https"),
        ({"notifications": {"slack": {"token": "hunter2"}}}, "Enter the token in AWX"),
        ({"notifications": {"mail": {"host": "mx"}}}, "needs host, sender, recipients"),
        ({"notifications": {"mail": MAIL | {"password": "hunter2"}}}, "Enter a password in AWX"),
        ({"state": "gone"}, "not one of present"),
    ],
)
def test_bad_choices(given, hint):
    with pytest.raises(FleetError, match=hint) as api_error:
        steps(**given)
    assert "hunter2" not in str(api_error.value)


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ({"ask_variables_on_launch": True}, "choose whose clusters"),
        ({"survey": ["cluster_name", "owner"]}, "choose whose clusters"),
        ({"own": "execute"}, "without the approval"),
    ],
)
def test_a_copy_of_the_data_file_cannot_free_a_requester(change, hint):
    objects = copy.deepcopy(OBJECTS)
    objects["questions"]["owner"] = {"variable": "awx_user_name", "question_name": "Owner"}
    next(one for one in objects["job_templates"] if one["name"] == "up").update(change)
    with pytest.raises(FleetError, match=hint):
        plan(objects, Choices.parse({"clouds": "cudo", "project_url": PROJECT_URL, "requester_teams": "ML"}))


def test_a_site_whose_own_image_has_the_sdk_needs_none_of_ours():
    assert "execution_environment" not in {step.module for step in steps(clouds="oci", image="default")}


@pytest.mark.long
def test_a_rerun_heals_a_failed_project_and_takes_a_new_commit(repository, tmp_path):
    store = Store(repository)
    store.is_git_down = True
    assert "down and reap among them" in apply(store, ok=False, awx_clouds="cudo")[0]
    store.is_git_down = False
    apply(store, awx_clouds="cudo")
    store.remote = copy_checkout(tmp_path)
    assert (changed_counts(apply(store, "--check", awx_clouds="cudo")[0]), store.repository) == (
        {"localhost": 0},
        repository,
    )
    assert (changed_counts(apply(store, awx_clouds="cudo")[0]), store.repository) == ({"localhost": 1}, store.remote)

    store.is_git_down = True
    assert "run those two from a shell" in apply(store, ok=False, awx_clouds="cudo")[0]
    with pytest.raises(rules.RefusedError, match="failed project update"):
        Jobs(store, {}).fire("gpufleet reaper")


@pytest.mark.long
def test_aap_with_its_own_path_and_collection(repository, tmp_path):
    store, server = Store(repository), {"root": "/api/controller/v2/"}
    output, _ = apply(store, ok=False, server=server, awx_clouds="cudo")
    assert "set CONTROLLER_OPTIONAL_API_URLPATTERN_PREFIX=/api/controller/" in output

    # Red Hat builds ansible.controller from the same source.
    shutil.copytree(
        tools.awx_collection() / "ansible_collections/awx/awx", tmp_path / "ansible_collections/ansible/controller"
    )
    for path in tmp_path.glob("ansible_collections/ansible/controller/plugins/*/*.py"):
        path.write_text(path.read_text().replace("awx.awx.", "ansible.controller."))
    env = {
        "ANSIBLE_COLLECTIONS_PATH": f"{ROOT / 'collections'}:{tmp_path}",
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
        "CONTROLLER_OPTIONAL_API_URLPATTERN_PREFIX": "/api/controller/",
    }
    assert (
        "awx.awx"
        not in apply(store, server=server, env=env, awx_clouds="cudo")[0].partition("TASK")[2].partition("\n")[2]
    )
    assert names(store.all("schedules")) == {"reaper"}


def test_a_slow_awx_is_met_with_the_variable_to_raise(repository):
    slow = {"server": {"is_slow": True}, "env": {"CONTROLLER_REQUEST_TIMEOUT": "2"}}
    assert "raise CONTROLLER_REQUEST_TIMEOUT" in apply(Store(repository), ok=False, **slow, awx_clouds="cudo")[0]


@pytest.mark.long
def test_notifications_the_image_and_the_instance_group(two_clouds):
    store, organization = two_clouds, {"organization": two_clouds.one("organizations", "Default")["id"]}
    registry_type = store.one("credential_types", "Container Registry")["id"]
    login = store.put("credentials", {"name": "Registry", "credential_type": registry_type, **organization})
    group = store.put("instance_groups", {"name": "gpu runners"})
    webhook = {
        "notification_type": "webhook",
        "notification_configuration": {"url": "https://x.example", "headers": {}},
    }
    by_hand, _ = (
        store.put("notification_templates", {"name": one, **webhook, **organization}) for one in ("Mine", "Pager")
    )
    store.link(store.one("job_templates", "gpufleet reap"), "notification_templates_error", by_hand["id"])
    targets = {"webhook": "https://hooks.example/hunter2", "slack": "#gpus", "mail": MAIL, "existing": "Pager"}
    variables = {"awx_clouds": "hyperbolic", "awx_image": "registry.example/gpufleet:2", "awx_image_pull": "Always"}
    variables |= {"awx_image_credential": "Registry", "awx_instance_group": "gpu runners"}

    output, _ = apply(store, **variables, awx_notifications=targets)
    assert ("Enter its token in AWX" in output, "The reaper no longer sees fluidstack" in output) == (True, True)
    image = store.one("execution_environments", "gpufleet environment")
    assert (image["credential"], image["pull"]) == (login["id"], "always")
    assert all(store.linked(one, "instance_groups") == [group] for one in store.all("job_templates", "inventories"))

    def told(kind, name, event):
        return names(store.linked(store.one(kind, f"gpufleet {name}"), f"notification_templates_{event}"))

    everyone = {"webhook", "slack", "mail", "Pager"}
    assert (
        told("workflow_job_templates", "launch", "approvals")
        == told("workflow_job_templates", "launch", "error")
        == everyone
    )
    assert (told("projects", "project", "error"), told("job_templates", "reap", "error")) == (
        everyone,
        {*everyone, "Mine"},
    )

    store.one("notification_templates", "gpufleet slack")["notification_configuration"]["token"] = "entered-in-awx"
    assert apply(store, **variables, awx_notifications=targets)[1] == []
    apply(store, **variables, awx_notifications={"slack": ["#ops"]})
    slack = store.one("notification_templates", "gpufleet slack")["notification_configuration"]
    assert slack == {"channels": ["#ops"], "token": "entered-in-awx"}
    assert names(store.all("notification_templates")) == {"slack", "Mine", "Pager"}


def test_the_jobs_credentials_can_never_hold_the_reaper_up():
    planned = [step for step in steps(job_credentials="S3 key") if "S3 key" in step.arguments.get("credentials", ())]
    assert names(step.arguments for step in planned) == {"run", "rent and run", "stop", "down"}
