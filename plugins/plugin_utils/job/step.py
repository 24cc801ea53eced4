"""What the job role's action plugins share.

They read the `job_*` variables themselves, so that no secret and no text of a task file is ever a task's argument or
result. Trouble comes back as `problem`, not as a failure: a host that left the play could not help to stop its gang.
"""

from __future__ import annotations

import re
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.utils.display import Display

from ...module_utils.base.errors import FleetError, invalid, printable
from ...module_utils.base.values import Json
from ...module_utils.entry import registry
from ...module_utils.node.job import bundle
from ...module_utils.node.system.packing import pack
from .. import output
from ..action import CLOUD_DEFAULTS
from ..nodes import program
from ..nodes.action import NodeAction
from ..nodes.session import Members, Session
from . import credentials, needs, sending, settings, work
from .fetching import Destination

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")


class NodeTroubleError(Exception):
    """A message that names the node."""


def clean(line: str) -> str:
    """Without what would steer the user's terminal."""
    return "".join(filter(str.isprintable, _ESCAPE_SEQUENCE.sub("", line).expandtabs().replace("\xa0", " ")))


@dataclass
class Shared:
    """What the steps of all nodes have in common, where one task takes them all."""

    shipments: dict[object, sending.Shipment] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class Step(NodeAction):
    session: Session | None = None  # Set by a task that keeps one open.
    # For variables that may use a node's variables, in a step that runs elsewhere.
    stand_ins: Mapping[str, str | None] = {}

    def execute(self) -> Json:
        self.postponed: set[str] = set()
        self.result: Json = {"changed": False, "problem": None}
        try:
            self.act()
        except FleetError as error:
            self.result.update(problem=str(error), error_kind=error.kind.value)
        except NodeTroubleError as error:
            self.result["problem"] = str(error)
        except (AnsibleError, OSError) as error:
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
    def shared(self) -> Shared:
        return Shared()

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
        key = tuple(mounts), self.settings.fetch_to
        with self.shared.lock:
            if key not in self.shared.shipments:
                self.shared.shipments[key] = sending.Shipment(*key, options, self.dormant_clouds)
        return self.shared.shipments[key]

    def announce(self, works: Sequence[work.Work], shipment: sending.Shipment) -> None:
        self.show(*(f"  {line}" for line in shipment.summary()))
        self.name_outward_links(shipment)
        self.show(*dict.fromkeys(f"  the job runs in a container of {one.image.image}" for one in works if one.image))
        if inherited := dict.fromkeys(name for one in works for name in one.inherited):
            self.show(f"  the task takes {', '.join(inherited)} from this environment")

    def name_outward_links(self, shipment: sending.Shipment) -> None:
        if links := shipment.outward_links():
            more = f", and {len(links) - 5} more" if len(links) > 5 else ""
            self.warn(f"These links lead out of what is sent, and arrive as links: {', '.join(links[:5])}{more}.")

    def call(self, module: ModuleType, request: Json) -> Json:
        if self.session:
            return self._taken(self.session.call(self._line(module, request)))
        return self._taken(self.run_on_node(module, self._arguments(request)))

    def send_files(self, module: ModuleType, request: Json, members: Members, *, is_bulk: bool) -> Json:
        with self._session_for_files(module, is_bulk) as session:
            if session:
                return self._taken(session.call(self._line(module, {**request, "archive": bundle.STREAMED}), members))
        with tempfile.NamedTemporaryFile() as file, self.remote_folder() as folder:
            bundle.send(file.name, members)
            return self.call(module, {**request, "archive": self.put_file(file.name, folder, "files")})

    def fetch_files(self, module: ModuleType, request: Json, destination: Destination, *, is_bulk: bool) -> Json:
        with self._session_for_files(module, is_bulk) as session:
            if session:
                line = self._line(module, {**request, "archive": bundle.STREAMED})
                return self._taken(session.call(line, receive=destination.unpack))
        with self.remote_folder() as folder:
            found = self.call(module, {**request, "archive": f"{folder}/files"})
            if found["new_files"]:
                destination.folder.mkdir(parents=True, exist_ok=True)
                # Beside its contents, since /tmp is often too small for checkpoints.
                with tempfile.NamedTemporaryFile(dir=destination.folder, prefix=".fetching-") as file:
                    self.fetch_file(f"{folder}/files", file.name)
                    with bundle.arriving(file.name) as members:
                        destination.unpack(members)
        return found

    def _session_for_files(self, module: ModuleType, is_bulk: bool) -> AbstractContextManager[Session | None]:
        session = self.session or self.new_session(module)
        if not session or (self.session and not is_bulk):
            return nullcontext(session)
        return closing(session.for_bulk() if is_bulk else session)

    def _arguments(self, request: Json) -> Json:
        return {"name": self.host, "request": pack({"node": str(self.facts.get("id", self.host)), **request})}

    def _line(self, module: ModuleType, request: Json) -> bytes:
        return program.call(module, self._arguments(request), self.check_mode)

    def _taken(self, reply: Json) -> Json:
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
