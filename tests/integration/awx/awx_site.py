"""A mock AWX, and what its administrator does: run the awx playbook, then fill in the credentials."""

import configparser
import contextlib
import copy
import json
import os
import re
from pathlib import Path

import tools
from mock_awx.access import User
from mock_awx.api import Api
from mock_awx.jobs import Jobs
from shell import ROOT, open_shell

CLOUDS = ["gcp", "oci", "cudo", "fluidstack", "hyperbolic"]
ALICE, BOB = User("alice", ("ML team",)), User("Bob.K@example.com", ("ML team",))
APPROVER, ADMIN = User("lead", ("Leads",)), User("ops", ("Platform",))
TEAMS = {"awx_requester_teams": "ML team", "awx_approver_teams": ["Leads"], "awx_admin_teams": "Platform"}
PROJECT_URL = "https://git.example/gpufleet.cloud.git"
# Of the sandbox's variables, a job gets these: none is a credential, a key or a home.
KEPT = (
    r"PATH|PYTHONPATH|LANG|LC_ALL|NETWORK_GUARD_LOG|GPUFLEET_\w+_ENDPOINT|(?i:\w+_proxy)|NO_GCE_CHECK|ANSIBLE_NOCOLOR"
)


def apply(store, *flags, ok=True, env=None, root=ROOT, server=None, **variables):
    """The playbook's output, and the writes that it sent. `root` is its checkout, and `server` the API's options."""
    with open_shell("records", ()) as shell, contextlib.closing(Api(store, **server or {})) as api:
        settings = {
            "CONTROLLER_HOST": api.url,
            "CONTROLLER_OAUTH_TOKEN": api.token,
            # The mock speaks plain http, and awx.awx would read all CA certificates anew for each request.
            "CONTROLLER_VERIFY_SSL": "false",
            "SSL_CERT_FILE": os.devnull,
            "ANSIBLE_COLLECTIONS_PATH": f"{root / 'collections'}:{tools.awx_collection()}",
        }
        variables = {"awx_project_url": PROJECT_URL, **variables}
        output = shell.playbook("awx", *flags, ok=ok, env=settings | (env or {}), cwd=root, **variables)
    assert api.token not in output
    return output, [write for write in api.writes if not write.endswith("/update/")]


def add_teams(store):
    for name in (*(user.teams[0] for user in (ALICE, APPROVER, ADMIN)), "Auditors"):
        store.put("teams", {"name": name, "organization": store.one("organizations", "Default")["id"]})


def inputs_from(shell):
    """What the administrator copies from each vendor's files and console into AWX's forms."""
    given, forms = shell.environment, {"ssh": {"ssh_key_data": (shell.home / ".ssh/id_ed25519").read_text()}}
    if "gcp" in shell.clouds:
        key = json.loads(Path(given["GOOGLE_APPLICATION_CREDENTIALS"]).read_text())
        forms["gcp"] = {
            "username": key["client_email"],
            "project": given["GCP_PROJECT"],
            "ssh_key_data": key["private_key"],
        }
    if "oci" in shell.clouds:
        config = configparser.ConfigParser()
        config.read(given["OCI_CONFIG_FILE"])
        forms["oci"] = {name: config["DEFAULT"][name] for name in ("tenancy", "user", "fingerprint", "region")}
        forms["oci"]["key"] = Path(config["DEFAULT"]["key_file"]).read_text()
    if "cudo" in shell.clouds:
        forms["cudo"] = {"api_key": given["CUDO_API_KEY"], "project": given["CUDO_PROJECT_ID"]}
    if "atlas" in shell.clouds:
        forms["fluidstack"] = {name: given[f"ATLAS_{name.upper()}"] for name in ("client_id", "client_secret")}
        forms["fluidstack"]["project"] = given["ATLAS_PROJECT_ID"]
    if "aws" in shell.clouds:
        forms["aws"] = {"username": given["AWS_ACCESS_KEY_ID"], "password": given["AWS_SECRET_ACCESS_KEY"]}
    return forms | {
        name: {"api_key": shell.clouds[name].api_key} for name in shell.clouds.keys() & {*CLOUDS[3:], "lambda"}
    }


@contextlib.contextmanager
def open_jobs(store, kind, clouds, programs=None):
    """A sandbox, and a copy of the store whose credentials lead there. `programs` is the folder of another Ansible."""
    store = copy.deepcopy(store)
    with open_shell(kind, clouds) as shell:
        secrets = set()
        for owner, inputs in inputs_from(shell).items():
            store.save("credentials", {"inputs": inputs}, store.one("credentials", f"gpufleet {owner}"))
            hidden = [text for name, text in inputs.items() if re.search("key|secret|password", name)]
            secrets |= {line for text in hidden for line in text.splitlines() if len(line) > 20 and "---" not in line}
        environment = {name: value for name, value in shell.environment.items() if re.fullmatch(KEPT, name)}
        if programs:
            environment["PATH"] = f"{programs}:{environment['PATH']}"
        jobs = Jobs(store, environment)
        yield shell, jobs
        stored = "".join(job.output + job.events for job in jobs.history) + json.dumps(jobs.hosts)
        assert not [secret for secret in secrets if secret in stored]
        assert "Traceback" not in stored
