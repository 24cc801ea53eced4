"""The playbooks on the oldest and the newest ansible-core, and the one file that may lean on its internals."""

import ast
import re

import pytest
import schedulers
import tools
from recovering import Job, preempt
from shell import ROOT, eventually, open_shell, published, readme_commands

BRIEF = {"ANSIBLE_STDOUT_CALLBACK": "gpufleet.cloud.brief"}
# 2.16 gives it for the task with which it checks any role's arguments.
CORES_OWN_WARNING = r"\[DEPRECATION WARNING\]: Using a mapping for `action` is deprecated"
PUBLIC_IMPORTS = {
    "ansible.errors",
    "ansible.module_utils.basic",
    "ansible.module_utils.common.arg_spec",
    "ansible.plugins.callback.default",
    "ansible.plugins.inventory",
    "ansible.plugins.lookup",
    "ansible.utils.display",
}
# What the plugin classes of ansible-core call on ours, or document for subclasses.
DOCUMENTED = {"_read_config_data", "_set_composite_vars", "_add_host_to_composed_groups", "_add_host_to_keyed_groups"}


@pytest.fixture
def on_core(request, monkeypatch):
    """A shell whose every command fails the test on a deprecation warning."""
    core, kind = request.param
    programs = tools.ansible_core(core) or pytest.skip("no Python here runs ansible-core 2.16")
    monkeypatch.setenv("GPUFLEET_TEST_ANSIBLE", str(programs))
    with open_shell(kind, ["fluidstack"] if kind == "light" else ["gcp"]) as shell:
        run = shell.run

        def strictly(*command, **options):
            output = run(*command, **options)
            warnings = re.sub(CORES_OWN_WARNING, "", output) if core == "oldest" else output
            assert not re.search(r"DEPRECATION|[Dd]eprecated|result key", warnings), output
            return output

        shell.run = strictly
        shell.environment["ANSIBLE_DEPRECATION_WARNINGS"] = "true"
        version = tuple(map(int, re.search(r"core (\d+)\.(\d+)", shell.run("ansible", "--version")).groups()))
        assert version == (2, 16) if core == "oldest" else version >= (2, 22), "the newest needs a newer Python"
        yield shell


@pytest.mark.parametrize("on_core", [("oldest", "light"), ("newest", "light")], indirect=True, ids=["oldest", "newest"])
def test_a_days_work(on_core):
    shell, train = on_core, {"cluster_name": "train"}
    shell.playbook("up", cluster_count=2, cluster_accelerators="L40", cluster_engine="none", cluster_ttl="1h", **train)
    assert list(shell.hostvars()) == ["train-head", "train-worker-1"]

    output = shell.playbook("run", env=BRIEF, job_command="echo rank $RANK; [ $RANK = 0 ]", ok=False, **train)
    assert ("[train-worker-1] rank 1" in output, "the job exited with status 1" in output) == (True, True)
    command = f"until [ -e {shell.home}/go ]; do sleep 0.1; done; echo done"
    assert published(shell.playbook("run", job_command=command, job_detach=True, **train))["job"]["state"] != "unknown"
    (shell.home / "go").touch()
    assert "[train-head] done" in shell.playbook("run", job_action="follow", **train)
    assert published(shell.playbook("health", **train))["healthy"]

    once = {"cluster_name": "once", "cluster_accelerators": "L40", "job_down_after": True, "job_fetch": "out"}
    result = published(shell.playbook("run", job_command="echo 42 >out", job_fetch_to=str(shell.home), **once))
    assert (shell.home / result["job"]["id"] / "once-head/out").read_text() == "42\n"
    assert (result["job"]["state"], result["cluster"]["state"], len(shell.billing())) == ("succeeded", "absent", 2)

    shell.rent({"name": "old", "accelerators": "L40", "ttl": "1h"})
    old = shell.billing()[-1]
    old.name = f"{old.name[:-7]}00001-0"
    assert [cluster["name"] for cluster in published(shell.playbook("reap"))["expired"]] == ["old"]
    assert ("train is gone" in shell.playbook("down", **train), shell.billing()) == (True, [])


@pytest.mark.long
@pytest.mark.parametrize("on_core", [("oldest", "light"), ("newest", "light")], indirect=True, ids=["oldest", "newest"])
def test_a_nights_work(on_core):
    shell = on_core
    job = Job(shell, cluster_accelerators="L40", cluster_count=2, job_down_after=True, job_fetch="result")
    job.run(job_detach=True)
    preempt(shell, 0)
    job.run(job_detach=True)
    eventually(job.runs(2))
    job.let_end()
    assert (published(job.run())["job"]["state"], job.fetched(), shell.billing()) == ("succeeded", "2", [])

    (shell.home / ".fluidstack").mkdir()
    shell.write(".fluidstack/api_key", shell.environment["FLUIDSTACK_API_KEY"])
    with schedulers.machine(shell) as machine:
        machine.environment["PATH"] = shell.environment["PATH"].replace(f"{shell.home.parent}/bin:", "")
        assert published(machine.schedule())["schedule"]["installed"]


@pytest.mark.full_nodes
@pytest.mark.parametrize("on_core", [("newest", "full")], indirect=True, ids=["newest"])
def test_the_readmes_first_cluster_forms_ray_and_the_torchrun_example_cleans_up(on_core):
    shell = on_core
    output = shell.run("bash", "-ec", readme_commands("A first real cluster", "$ "))
    story = ["Check mode: this would", "first is up on gcp", "Dashboard:", "[first-head] GPU 0", "Total:", "is gone"]
    assert sorted(story, key=output.index) == story

    job = {"job_task": "examples/torchrun/task.yaml", "job_fetch": True, "job_fetch_to": str(shell.home)}
    # The nodes have no route to a package index, so they get the sandbox's torch.
    job["job_env"] = {"PATH": "/srv/torch/bin:/usr/local/bin:/usr/bin:/bin"}
    result = published(shell.playbook("run", cluster_name="ddp", job_down_after=True, **job))
    assert (result["job"]["state"], len(result["removed"])) == ("succeeded", 2)
    assert "rank 1 of 2" in (shell.home / result["job"]["id"] / "ddp-worker-1.log").read_text()
    assert (shell.billing(), shell.clouds["gcp"].extras()) == ([], [])


def internals(source):
    """Imports of ansible-core beyond its public API, and private attributes that the file does not define itself."""
    nodes = list(ast.walk(ast.parse(source)))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    found = {name for name in imported if name.partition(".")[0] == "ansible"} - PUBLIC_IMPORTS
    private = [node for node in nodes if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)]
    own = {node.attr for node in private if isinstance(node.ctx, ast.Store)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    found |= {
        alias.name for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names if alias.name[0] == "_"
    }
    return found | {node.attr for node in private} - own - DOCUMENTED - {"_exit", "_replace"}


def test_only_compat_uses_the_internals_of_ansible_core():
    found = {str(path.relative_to(ROOT)): internals(path.read_text()) for path in ROOT.glob("plugins/**/*.py")}
    assert {"_templar", "ansible.template"} < found.pop("plugins/plugin_utils/compat.py")
    assert found.pop("plugins/module_utils/entry/compat.py") == {"_load_params", "_diff"}
    assert {path: names for path, names in found.items() if names} == {}
