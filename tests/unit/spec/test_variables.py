"""Variables as people type them: misspelt, and true or false in many ways."""

import re

import pytest
import yaml
from ansible.module_utils.parsing.convert_bool import BOOLEANS, boolean
from ansible_collections.gpufleet.cloud.plugins.module_utils.base import values
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.model import volumes
from ansible_collections.gpufleet.cloud.plugins.module_utils.node.idle import idle
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec import settings as connection
from ansible_collections.gpufleet.cloud.plugins.module_utils.spec.request import parse_spec
from ansible_collections.gpufleet.cloud.plugins.plugin_utils import misspellings
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import settings
from shell import ROOT


def check(own=None, **variables):
    ours = misspellings.defaults()
    misspellings.refuse({name: value for name, value in ours.items() if value is not None} | variables, ours, own)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("cluster_acelerators", "cluster_accelerators"),
        ("cluster_acelerator", "cluster_accelerators"),
        ("cluster_tll", "cluster_ttl"),
        ("cluster_tlt", "cluster_ttl"),
        ("clutser_ttl", "cluster_ttl"),
        ("CLUSTER_TTL", "cluster_ttl"),
        ("cluster-ttl", "cluster_ttl"),
        ("cluster_max_hourly_costs", "cluster_max_hourly_cost"),
        ("cluster_max_cost", "cluster_max_hourly_cost"),
        ("cluster_region", "cluster_infra"),
        ("cluster_gpus", "cluster_accelerators"),
        ("cluster_gcp_projet", "cluster_gcp_project"),
        ("job_time_limt", "job_time_limit"),
        ("job_secret", "job_secrets"),
        ("job_dettach", "job_detach"),
        ("job_downafter", "job_down_after"),
        ("node_idle_timout", "node_idle_timeout"),
        ("ray_verison", "ray_version"),
    ],
)
def test_a_slip_is_refused_while_the_variable_that_was_meant_is_unset(typed, meant):
    with pytest.raises(
        FleetError, match=f"^{typed} is not .* did you mean {meant}\\?.*gpufleet_own_variables"
    ) as error:
        check(**{typed: "hunter2"})
    assert "hunter2" not in str(error.value)
    check(**{typed: "x", meant: "given"})
    check(**{typed: ""})
    check(own=f"other, {typed}", **{typed: "x"})


def test_users_own_variables_are_left_alone():
    own = """cluster_domain cluster_id cluster_dns cluster_type cluster_size cluster_user cluster_env cluster_stage
    cluster_status cluster_info cluster_version cluster_cidr cluster_nodes job_name job_dir job_args job_type job_status
    job_output node_name node_ip node_count node_labels node_version ray_address ray_home slurm_version mesh_id"""
    check(**dict.fromkeys(own.split(), "x"), job_scripts={"changed": False, "files": []})


def test_every_variable_that_is_documented_is_known():
    specs = [yaml.safe_load(path.read_text()) for path in ROOT.glob("roles/*/meta/argument_specs.yml")]
    documented = {name for spec in specs for name in spec["argument_specs"]["main"]["options"]}
    pages = "".join(path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")))
    documented |= set(re.findall(r"-e ((?:cluster|job|node|ray|slurm|mesh|reap)_\w+)=", pages))
    assert documented - set(misspellings.defaults()) <= {"cluster_tll"}
    assert set(misspellings.SYNONYMS.values()) <= set(misspellings.defaults())


@pytest.mark.parametrize(
    "word", [*sorted(one for one in BOOLEANS if isinstance(one, str)), True, False, 1, " Off ", "ON"]
)
def test_every_switch_takes_ansibles_spellings(word):
    state = boolean(str(word).strip())
    job = settings.parse({"fetch": word, "down_after": word})
    (volume,) = volumes.parse([{"name": "a", "path": "/a", "auto_delete": word}])
    assert job.fetch == (() if state else None)
    assert {job.down_after, volume.auto_delete, parse_spec({"spot": word}, 0).spot} == {state}
    assert connection.switch({"gcp_os_login": word}, "gcp_os_login") is state
    assert state or idle.parse(word, None) == {"timeout": None}


def test_a_switch_takes_nothing_else():
    with pytest.raises(FleetError, match="'nope' is not true or false"):
        values.boolean("reap_idle", "nope")
