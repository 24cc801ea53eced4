"""Runs the store's templates, syncs and workflows as AWX would, under ansible-runner but in no container."""

import configparser
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from . import access, credentials, inventories, rules
from .access import SUPERUSER
from .store import LINKS

EVENT_LENGTH = 1024
USUAL_COLLECTIONS = "~/.ansible/collections:/usr/share/ansible/collections"
# ansible-runner adds its caller's environment to a job's, so it is called from a process that has only the job's.
RUNNER = "import ansible_runner, json, sys; sys.exit(ansible_runner.run(**json.load(sys.stdin)).rc)"


@dataclass
class Job:
    ok: bool
    output: str = ""
    artifacts: dict = field(default_factory=dict)
    events: str = ""  # All that AWX would store of it.
    page: str = ""  # What the output page shows.
    template: dict | None = None

    @property
    def result(self):
        assert self.ok, self.output
        return self.artifacts["gpufleet_result"]


class _Unsafe(str):
    pass


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Unsafe, lambda dumper, text: dumper.represent_scalar("!unsafe", str(text)))


def _unsafe(value):
    if isinstance(value, dict):
        return {key: _unsafe(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_unsafe, value))
    return _Unsafe(value) if isinstance(value, str) else value


class Jobs:
    def __init__(self, store, environment):
        """`environment` stands for the image's variables and AWX's setting for extra ones."""
        self.store, self.environment = store, environment
        self.hosts = {}  # What each source has imported.
        self.history = []
        self.notified = []  # The notification template, the event, and whose it was.

    def launch(self, name, check=False, by=SUPERUSER, **answers):
        template = self.store.one("job_templates", name)
        self._require_role(by, "execute", template)
        rules.check_answers(template, self.store.questions(template), answers)
        rules.require(not check or template.get("ask_job_type_on_launch"), "job_type is not prompted for")
        return self._play(template, answers, by, check)

    def submit_form(self, name, **answers):
        """The page leaves blank answers out."""
        return self.launch(name, **{variable: answer for variable, answer in answers.items() if answer})

    def fire(self, name):
        schedule = self.store.one("schedules", name)
        return self._play(self.store.objects[schedule["unified_job_template"]], schedule["extra_data"], None)

    def page(self, job, by):
        """A workflow's roles give no right to its jobs."""
        self._require_role(by, "read", job.template)
        return job.page

    def _require_role(self, user, role, resource):
        rules.require(access.may(self.store, user, role, resource), "You do not have permission.", 403)

    def _notify(self, event, resource):
        attached = self.store.linked(resource, f"notification_templates_{event}")
        self.notified += [(one["name"], event, resource["name"]) for one in attached]

    def _refusal(self, attached):
        """Before Ansible starts."""
        for one in attached:
            required = self.store.type_of(one)["inputs"].get("required", [])
            if missing := [name for name in required if not one["inputs"].get(name)]:
                return Job(False, f"Credential {one['name']} is missing required input fields: {missing}")
        return None

    def sync(self, name):
        source = self.store.one("inventory_sources", name)
        attached = [self.store.objects[source["credential"]]]
        if refusal := self._refusal(attached) or (self.store.is_git_down and Job(False, "The project update failed")):
            return refusal
        with self._private(attached) as (folder, variables):
            # The old name, without the project's own setting.
            variables["ANSIBLE_COLLECTIONS_PATHS"] = f"{folder}/requirements_collections:{USUAL_COLLECTIONS}"
            variables |= {"ANSIBLE_INVENTORY_EXPORT": "True", "ANSIBLE_VERBOSE_TO_STDERR": "True"}
            path, output = self.store.repository / source["source_path"], folder / "output.json"
            command = ["ansible-inventory", "--list", "--export", "-i", path, "--output", output]
            job = self._run([*command, "--playbook-dir", path.parent], json.loads(source["source_vars"]) | variables)
            if job.ok:
                assert source["overwrite"], "AWX would keep the hosts that are gone"
                self.hosts[source["id"]] = json.loads(output.read_text())
                inventories.save(self.store, source, self.hosts[source["id"]])
        return job

    def inventory(self, name):
        """As AWX's inventory script gives it to a job."""
        return inventories.as_script(self.store, self.store.one("inventories", name))

    def workflow(self, name, approve, by=SUPERUSER, approver=SUPERUSER, **answers):
        """Whether it succeeded, and its jobs by node. `approve` is given the jobs so far."""
        workflow = self.store.one("workflow_job_templates", name)
        self._require_role(by, "execute", workflow)

        def decide():
            self._notify("approvals", workflow)
            self._require_role(approver, "approval", workflow)
            return approve(jobs)

        rules.check_answers(workflow, self.store.questions(workflow), answers)
        variables = json.loads(workflow["extra_vars"] or "{}") | self._defaults(workflow) | answers
        waiting = self.store.all("workflow_job_template_nodes", workflow_job_template=workflow["id"])
        edges = [(one, kind, child) for one in waiting for kind in LINKS for child in self.store.linked(one, kind)]
        jobs, passed_on, is_successful = {}, {}, True
        while waiting:
            node = next(one for one in waiting if not any(to is one and start in waiting for start, _, to in edges))
            waiting.remove(node)
            parents = [(start["identifier"], kind) for start, kind, to in edges if to is node]
            ran = [(parent, kind) for parent, kind in parents if parent in jobs]
            if parents and not any(kind == "always_nodes" or jobs[one].ok == (kind == LINKS[0]) for one, kind in ran):
                continue
            artifacts = {key: value for parent, _ in ran for key, value in passed_on[parent].items()}
            job = self._node(node, node["extra_data"] | artifacts | variables, decide, by)
            jobs[node["identifier"]], passed_on[node["identifier"]] = job, artifacts | job.artifacts
            is_handled = any(start is node and kind != LINKS[0] for start, kind, _ in edges)
            is_successful &= job.ok or is_handled
        if not is_successful:
            self._notify("error", workflow)
        return is_successful, jobs

    def _node(self, node, variables, approve, by):
        template = self.store.objects[node["unified_job_template"]]
        kind = self.store.kinds[template["id"]]
        if kind == "workflow_approval_templates":
            return Job(approve())
        return self.sync(template["name"]) if kind == "inventory_sources" else self._play(template, variables, by)

    def _defaults(self, template):
        """An unanswered question gets its default, a blank one too, if that would be a valid answer."""
        questions = [one for one in self.store.questions(template) if "default" in one]
        return {one["variable"]: one["default"] for one in questions if rules.is_valid_answer(one, one["default"])}

    def _play(self, template, given, by, check=False):
        status = self.store.objects[template["project"]]["status"]
        rules.require(status != "failed", "Missing a revision to run due to failed project update.")
        job = self._refusal(self.store.linked(template, "credentials")) or self._start(template, given, by, check)
        job.template = template
        if not job.ok:
            self._notify("error", template)
        return job

    def _start(self, template, given, by, check):
        for source in self.store.all("inventory_sources", inventory=template["inventory"], update_on_launch=True):
            if not (update := self.sync(source["name"])).ok:
                return update
        attached = self.store.linked(template, "credentials")
        (machine,) = (one["inputs"] for one in attached if self.store.type_of(one)["kind"] == "ssh")
        with self._private(attached) as (folder, variables):
            # Only the template's own variables may hold Jinja. They and the answers outrank what AWX says of the job.
            about = {"awx_job_id": len(self.history) + 1, **({"awx_user_name": by.name} if by else {})}
            extra = (
                _unsafe(about) | json.loads(template["extra_vars"] or "{}") | _unsafe(self._defaults(template) | given)
            )
            (folder / "env/extravars").write_text(yaml.dump(extra, Dumper=_Dumper))
            listing = json.dumps(self.inventory(self.store.objects[template["inventory"]]["name"]))
            (folder / "hosts").write_text(f"#!{sys.executable}\nprint({listing!r})\n")
            (folder / "hosts").chmod(0o700)
            settings = configparser.ConfigParser()
            settings.read(self.store.repository / "ansible.cfg")
            variables["ANSIBLE_COLLECTIONS_PATH"] = f"{settings['defaults']['collections_path']}:{USUAL_COLLECTIONS}"
            variables |= {"ANSIBLE_HOST_KEY_CHECKING": "False", "ANSIBLE_SSH_CONTROL_PATH_DIR": f"{folder}/cp"}
            options = {
                "private_data_dir": str(folder),
                "project_dir": str(self.store.repository),
                "playbook": template["playbook"],
                "inventory": str(folder / "hosts"),
                "cmdline": f"-u {machine.get('username') or 'root'}{' --check' if check else ''}",
                "forks": template["forks"],
                # ansible-runner feeds it to an agent through a pipe.
                "ssh_key": machine.get("ssh_key_data"),
                "timeout": self.store.timeout_of(template),
                "suppress_env_files": True,
            }
            job = self._run([sys.executable, "-c", RUNNER], variables, json.dumps(options))
            paths = list(folder.glob("artifacts/*/job_events/*.json"))
            assert not [path for path in paths if "partial" in path.name], f"events were lost: {job.output}"
            events = [json.loads(path.read_text()) for path in paths]
        job.events = json.dumps(events)
        shown = (event.get("stdout", "") for event in sorted(events, key=lambda event: event["counter"]))
        job.page = "\n".join(text if len(text) < EVENT_LENGTH else f"{text[: EVENT_LENGTH - 1]}…" for text in shown)
        for event in events:
            job.artifacts |= event.get("event_data", {}).get("artifact_data") or {}
        return job

    @contextlib.contextmanager
    def _private(self, attached):
        """A job's folder and variables. Its home is empty, and is gone when it ends."""
        # Not $TMPDIR: sockets live below this folder, and their paths must be short.
        with tempfile.TemporaryDirectory(prefix="awx-", dir="/tmp", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            for part in ("env", "home", "cp"):
                (folder / part).mkdir()
            variables = {**self.environment, "HOME": str(folder / "home"), "ANSIBLE_INVENTORY_UNPARSED_FAILED": "True"}
            for credential in attached:
                variables |= credentials.inject(self.store.type_of(credential), credential["inputs"], folder / "env")
            try:
                yield folder, variables
            finally:
                # As the end of its container would.
                for socket in os.listdir(folder / "cp"):
                    hang_up = ["ssh", "-S", folder / "cp" / socket, "-O", "exit", "127.0.0.1"]
                    subprocess.run(hang_up, capture_output=True, check=False)

    def _run(self, command, variables, text=""):
        done = subprocess.run(
            command,
            cwd=self.store.repository,
            env=variables,
            input=text,
            capture_output=True,
            text=True,
            timeout=400,
            check=False,
        )
        self.history.append(Job(done.returncode == 0, done.stdout + done.stderr))
        return self.history[-1]
