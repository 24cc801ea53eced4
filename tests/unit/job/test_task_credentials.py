"""A task file can come from anybody, and takes no key with it."""

import json
import os
import re

import pytest
from ansible_collections.gpufleet.cloud.plugins.module_utils.base.errors import FleetError
from ansible_collections.gpufleet.cloud.plugins.module_utils.entry import registry
from ansible_collections.gpufleet.cloud.plugins.plugin_utils.job import credentials, needs, sending, work
from emulated import EmulatedClouds
from gpufleet_sandbox.clouds import NAMES
from gpufleet_sandbox.environment import CREDENTIAL_PREFIXES

SECRETS = [
    *(".ssh/id_ed25519", ".oci/sessions/a/token", ".hyperbolic/api_key", ".fluidstack/token", ".config/cudo/cudo.yml"),
    ".config/gcloud/application_default_credentials.json",
    *("keys/oci.pem", "keys/gcp.json", "keys/team.pem", "dotfiles/id_rsa"),
]


@pytest.fixture
def send(tmp_path, monkeypatch):
    home = tmp_path / "home"
    for name in (*SECRETS, ".ssh/id_ed25519.pub", ".config/nvim/init.lua", "project/train.py"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("x")
    (home / ".oci/config").write_text("[OTHER]\r\nkey_file = ~/keys/oci.pem \r\n")
    (home / ".ssh/id_rsa").symlink_to("../dotfiles/id_rsa")
    (home / "innocent").symlink_to(".ssh")
    for name in [name for name in os.environ if name.startswith(CREDENTIAL_PREFIXES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(home / "keys/gcp.json"))
    monkeypatch.chdir(home / "project")

    def send(fields, **variables):
        (tmp_path / "task.yaml").write_text(json.dumps({"run": "true", **fields}))
        given = {"task": str(tmp_path / "task.yaml"), **variables}
        (job,) = work.Job(given, [tmp_path], needs.Setting()).assemble()
        shipment = sending.Shipment(job.mounts, tmp_path / "results", {"ssh_private_key_file": "~/keys/team.pem"})
        return job, [name for mount in shipment.listing() for name in mount["entries"]]

    return send


@pytest.mark.parametrize(
    "source",
    [*(f"~/{name}" for name in SECRETS), "~/.ssh", "~/.oci", "~/.config", "~/innocent", "../.ssh/.", "~/dotfiles"],
)
def test_a_key_is_refused_unless_the_user_names_it(send, source):
    with pytest.raises(FleetError, match="name it in job_file_mounts"):
        send({"file_mounts": {"~/x": source}})
    assert send({"file_mounts": {"~/x": source}}, file_mounts={"~/x": os.path.abspath(os.path.expanduser(source))})[1]


def test_a_key_gets_past_neither_as_the_workdir_nor_through_a_variable(send):
    for fields in ({"workdir": "~/.ssh"}, {"envs": {"D": ".ssh"}, "file_mounts": {"x": "~/$D"}}):
        with pytest.raises(FleetError, match="job_file_mounts"):
            send(fields, file_mounts={"~/other": "~/.oci"})


def test_a_key_in_the_workdir_is_refused_until_it_is_ignored(send, monkeypatch, tmp_path):
    project = tmp_path / "home/project"
    (project / "key.json").write_text("{}")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
    with pytest.raises(FleetError, match=r"key\.json"):
        send({"workdir": "."})
    (project / ".gitignore").write_text("key.json")
    assert send({"workdir": "."})[1] == ["", ".gitignore", "train.py"]


def test_what_is_no_secret_is_sent(send):
    assert len(send({"file_mounts": {"a": "~/.ssh/id_ed25519.pub", "b": "~/.config/nvim"}})[1]) == 3


def test_the_variables_of_a_cloud_that_is_not_ours_are_passed(send, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    assert send({"secrets": {"AWS_SECRET_ACCESS_KEY": None}})[0].secrets == {"AWS_SECRET_ACCESS_KEY": "hunter2"}


def test_every_cloud_declares_the_variables_and_files_that_log_in_to_it(tmp_path, monkeypatch):
    emulated = EmulatedClouds(NAMES)
    try:
        variables = {name: one for cloud in emulated.clouds.values() for name, one in cloud.variables(tmp_path).items()}
    finally:
        emulated.close()
    assert [name for name in variables if not credentials.is_cloud_variable(name) and "PROJECT" not in name] == []
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) >= 3
    for path in files:
        with pytest.raises(FleetError):
            credentials.SecretFiles({}, [], ()).refuse(path)
    for cloud in registry.CLOUDS.values():
        for path in re.findall(r"~/[\w./]*\w", cloud.HOW_TO_LOG_IN):
            assert path.startswith(tuple(filter(None, cloud.secret_paths({}))))
