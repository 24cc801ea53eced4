"""What the job role's action plugins share.

They read the `job_*` variables themselves, so that no secret and no text of a task file is ever a task's argument or
result. Trouble comes back as `problem`, not as a failure: a host that left the play could not help to stop its gang.
"""

from __future__ import annotations

import re
import tarfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.utils.display import Display

from ...module_utils.base.errors import FleetError, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from ...module_utils.node.job.packing import pack
from .. import output
from ..action import CLOUD_DEFAULTS, Action
from . import credentials, needs, sending, settings, work

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")


class NodeTroubleError(Exception):
    """A message that names the node."""


def clean(line: str) -> str:
    """Without what would steer the user's terminal."""
    return "".join(filter(str.isprintable, _ESCAPE_SEQUENCE.sub("", line).expandtabs().replace("\xa0", " ")))


class Step(Action):
    # For variables that may use a node's variables, in a step that runs elsewhere.
    stand_ins: Mapping[str, str | None] = {}

    def execute(self) -> Json:
        self.host = str(self.task_vars["inventory_hostname"])
        self.postponed: set[str] = set()
        self.result: Json = {"changed": False, "problem": None}
        try:
            self.act()
        except FleetError as error:
            self.result.update(problem=str(error), error_kind=error.kind.value)
        except NodeTroubleError as error:
            self.result["problem"] = str(error)
        except (AnsibleError, OSError, tarfile.TarError) as error:
            self.result["problem"] = f"{self.host}: {printable(error)}"
        except Exception as error:  # noqa: BLE001 - the job may be running, so the host must stay in the play
            self.result["problem"] = f"{self.host}: internal error ({type(error).__name__}: {printable(error)})."
        return self.result

    def act(self) -> None:
        raise NotImplementedError

    def variables(self, prefix: str, names: Iterable[str]) -> Json:
        given: Json = {}
        for name in names:
            try:
                given |= self.given(prefix, [name])
            except AnsibleError as error:
                if isinstance(error, AnsibleUndefinedVariable) and name in self.stand_ins:
                    self.postponed.add(name)
                    given.update({name: self.stand_ins[name]} if self.stand_ins[name] else {})
                    continue
                cause = "" if name in ("secrets", "registry_password", "bucket_access") else f" ({printable(error)})"
                next_step = "Wrap text that holds {{ or {# in {% raw %} and {% endraw %}, or put it in a file."
                raise invalid(f"Ansible could not template {prefix}{name}{cause}", next_step) from None
        return given

    @cached_property
    def settings(self) -> settings.Settings:
        return settings.parse(self.variables("job_", settings.NAMES))

    @cached_property
    def attempt(self) -> Json:
        """What a job's recovery has told this run, which makes one attempt for it. Empty in any other run."""
        return dict(self.variables("_job_", ["attempt"]).get("attempt", {}))

    @property
    def attempt_number(self) -> int:
        return int(self.attempt.get("number", 1))

    @cached_property
    def wanted(self) -> Json:
        return self.variables("job_", work.NAMES)

    @cached_property
    def folders(self) -> list[Path]:
        return [Path.cwd(), self.playbook_folder / "files", self.playbook_folder]

    @cached_property
    def facts(self) -> Json:
        names = ("id", "cluster", "cloud", "region", "zone", "private_ip", "public_ip", "accelerator_count")
        return self.variables("gpufleet_", (*names, "accelerator", "volumes"))

    def read_job(self, in_playbook: bool) -> work.Job:
        """For nodes that exist."""
        has_own_image = in_playbook and self.variables("cluster_", ["image"])
        setting = needs.Setting(("infra", "image") if has_own_image else ("infra",), dormant=self.dormant_clouds)
        return work.Job(self.wanted, self.folders, setting)

    @cached_property
    def connection_options(self) -> Json:
        return self.module_defaults(CLOUD_DEFAULTS) | self.cluster_options(["clouds", *registry.connection_options()])

    @cached_property
    def dormant_clouds(self) -> Collection[str]:
        """The opt-in clouds that the user's settings leave out, whose keys are then a job's to take."""
        own = [name for name in registry.connection_options() if name.startswith(tuple(registry.OPT_IN))]
        try:
            options = self.module_defaults(CLOUD_DEFAULTS) | self.cluster_options(["clouds", "infra", *own])
        except AnsibleUndefinedVariable:
            options = {}  # They are the controller's, where the job has been checked with them.
        return [cloud for cloud in registry.dormant(options) if cloud != self.facts.get("cloud")]

    def shipment(self, mounts: Sequence[sending.Mount]) -> sending.Shipment:
        options = self.variables("cluster_", credentials.OPTIONS)
        options = self.module_defaults(CLOUD_DEFAULTS) | options
        return sending.Shipment(mounts, self.settings.fetch_to, options, self.dormant_clouds)

    def name_outward_links(self, shipment: sending.Shipment) -> None:
        if links := shipment.outward_links():
            more = f", and {len(links) - 5} more" if len(links) > 5 else ""
            self.warn(f"These links lead out of what is sent, and arrive as links: {', '.join(links[:5])}{more}.")

    def call(self, module: str, request: Json) -> Json:
        arguments = {"name": self.host, "request": pack({"node": str(self.facts.get("id", self.host)), **request})}
        reply = self.run_module(f"gpufleet.cloud.internal.{module}", arguments)
        self.result["changed"] |= bool(reply.get("changed"))
        for warning in reply.get("notes", []):
            self.warn(f"{self.host}: {warning}")
        if "ansible_facts" in reply:  # The Python that was discovered.
            self.result["ansible_facts"] = reply["ansible_facts"]
        if reply.get("failed"):
            if "changes" in reply:
                raise NodeTroubleError(reply["msg"])
            details = (reply.get("module_stderr") or reply.get("module_stdout") or "").strip().rpartition("\n")[2]
            raise NodeTroubleError(f"{self.host}: {printable(reply.get('msg'))} {printable(details)}".strip())
        return reply

    def show(self, *lines: str) -> None:
        if lines and not self.no_log:
            output.show(map(clean, lines))

    def keepalive(self, what: str) -> AbstractContextManager[None]:
        seconds = self.settings.keepalive
        return output.keepalive(what, seconds) if seconds and not (self.no_log or self.attempt) else nullcontext()

    def warn(self, message: str) -> None:
        Display().warning(clean(message))
