"""Real commands, run in a sandbox as a user would."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from gpufleet_sandbox import sandbox
from gpufleet_sandbox.nodes import full, image

ROOT = Path(__file__).resolve().parents[2]


def need_full_nodes():
    if reason := full.obstacle():
        pytest.skip(f"full nodes cannot run here: {reason}")
    if not all(image.location(system).exists() for system in image.buildable()):
        pytest.skip("the node image is not built: run 'make image'")


@contextlib.contextmanager
def open_shell(kind, clouds=("fluidstack", "hyperbolic"), **extras):
    if kind == "full":
        need_full_nodes()
    with sandbox.start(kind, names=clouds, **extras) as running:
        for cloud in running.clouds.values():
            cloud.boot_seconds = cloud.change_seconds = 0.1
        yield Shell(running)


def changed_counts(output):
    return {host: int(count) for host, count in re.findall(r"(?m)^(\S+)\s+: ok=\d+\s+changed=(\d+)", output)}


def published(output):
    return json.loads(re.search(r"RUN: (.*)", output)[1])["gpufleet_result"]


def readme_commands(heading, prompt):
    section = (ROOT / "README.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return "\n".join(line.removeprefix(prompt) for line in section.splitlines() if line.startswith(prompt))


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def family(pid):
    """Ansible's workers leave its process group."""
    children = [int(one) for path in Path(f"/proc/{pid}/task").glob("*/children") for one in path.read_text().split()]
    return [pid, *(descendant for child in children for descendant in family(child))]


class Shell:
    def __init__(self, running):
        self.clouds = running.clouds
        self.fluidstack, self.hyperbolic = running.clouds.get("fluidstack"), running.clouds.get("hyperbolic")
        self.home = Path(running.environment["HOME"])
        self.environment = {**running.environment, "ANSIBLE_NOCOLOR": "1", "ANSIBLE_SHOW_CUSTOM_STATS": "true"}
        # The bin folder of another ansible-core, for tests/integration/package.
        if programs := os.environ.get("GPUFLEET_TEST_ANSIBLE"):
            self.environment["PATH"] = f"{programs}:{self.environment['PATH']}"

    def run(self, *command, ok=True, env=None, cwd=ROOT, timeout=400):
        """The output, stderr last. `ok` says how the command must end."""
        done = subprocess.run(
            command,
            cwd=cwd,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        output = done.stdout + done.stderr
        assert (done.returncode == 0) is ok, output
        assert "Traceback" not in output, output
        return output

    def write(self, name, content):
        (self.home / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False))
        return str(self.home / name)

    def playbook(self, name, *flags, ok=True, env=None, cwd=ROOT, **variables):
        path = name if "/" in name else f"gpufleet.cloud.{name}"
        return self.run("ansible-playbook", path, "-e", json.dumps(variables), *flags, ok=ok, env=env, cwd=cwd)

    def start(self, name, env=None, **variables):
        """A playbook in a session of its own, whose output can be read as it comes."""
        return subprocess.Popen(
            ["ansible-playbook", f"gpufleet.cloud.{name}", "-e", json.dumps(variables)],
            cwd=ROOT,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def tasks(self, tasks, *flags, ok=True, env=None, cwd=ROOT, **play):
        path = self.write("play.yml", [{"hosts": "localhost", "gather_facts": False, **play, "tasks": tasks}])
        return self.playbook(path, *flags, ok=ok, env=env, cwd=cwd)

    def rent(self, *clusters):
        self.tasks([{"gpufleet.cloud.cluster": cluster} for cluster in clusters])

    def inventory_file(self, **options):
        return self.write("test.gpufleet.yml", {"plugin": "gpufleet.cloud.nodes", **options})

    def inventory(self, *flags, env=None, cwd=ROOT, **options):
        listing = self.home / "listing.json"
        source = self.inventory_file(**options)
        self.run("ansible-inventory", "-i", source, "--list", "--output", listing, *flags, env=env, cwd=cwd)
        return json.loads(listing.read_text())

    def hostvars(self, **options):
        return self.inventory(**options)["_meta"]["hostvars"]

    def ssh(self, host, script, ok=True):
        """`host` is a host's variables."""
        options = [
            *shlex.split(host["ansible_ssh_common_args"]),
            "-o",
            "LogLevel=error",
            "-p",
            str(host["ansible_port"]),
        ]
        login = ("ssh", *options, f"{host['ansible_user']}@{host['ansible_host']}")
        # As on a real cloud, a node is running a while before its sshd is.
        deadline = time.monotonic() + 60
        while True:
            try:
                return self.run(*login, script, ok=ok).strip()
            except AssertionError as error:
                if "kex_exchange_identification" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def billing(self):
        return [record for cloud in self.clouds.values() for record in cloud.billing()]
