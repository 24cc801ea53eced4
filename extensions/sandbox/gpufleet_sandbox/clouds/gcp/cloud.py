"""One project on GCP: its state, the passing of time, and the checks that every request goes through."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable
from pathlib import Path

from ...nodes.base import Nodes
from ..base import Emulator, timestamp
from ..server import Reply, Request
from . import catalogue
from .capacity import Capacity
from .groups import Groups
from .identity import Identity
from .instances import Instances
from .networks import Networks
from .operations import Operations
from .reading import KINDS, Reading
from .storage import Storage
from .tpus import Tpus
from .wire import LINK, Json, Routes, api_error, check_name, compact, last, masked, not_found, rpc_error

_SERVICES = {"/v2/": "tpu", "/v1/services/": "cloudbilling", "/compute/": "compute", "/v1/users/": "oslogin"}


class Gcp(Emulator):
    name = "gcp"
    # GCP has no word for a deleted VM, and deletes one that fails to start.
    running, stopped, failed, gone = "RUNNING", "TERMINATED", "DELETED", "DELETED"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        self.project = "sandbox-project"
        self.root = f"projects/{self.project}"
        self.host_project: str | None = None  # Of a shared VPC.
        self.project_metadata: dict[str, str] = {}
        self.constraints: set[str] = set()  # Of the organisation, such as compute.requireOsLogin.
        self.disabled_services: set[str] = set()  # Such as tpu or cloudbilling.
        self.unreachable_zones: set[str] = set()
        self.queue_seconds = 1.0  # That a resize request or a queued resource waits at least.
        self.things: dict[str, Json] = {}  # All but VMs and TPUs, by path.
        self.furniture: set[str] = set()  # The things that the project came with.
        self._serials = itertools.count(4_000_000_000_000_000_001)
        self._timers: list[tuple[float, Callable[[], object]]] = []
        self.identity, self.operations, self.capacity = Identity(self), Operations(self), Capacity(self)
        self.instances, self.storage, self.networks = Instances(self), Storage(self), Networks(self)
        self.groups, self.tpus = Groups(self), Tpus(self)
        routes: Routes = {}
        for part in (self.identity, Reading(self), self.instances, self.networks, self.tpus, self.storage, self.groups):
            routes |= {pattern: self._served(handler) for pattern, handler in part.routes().items()}
        super().__init__(routes | self.operations.routes(), nodes, now)
        self.page_size = 500
        self.stock = self.capacity.first_stock()
        self.networks.add_network(self.project, "default")
        self.storage.add_public_images()
        self.furniture = set(self.things)

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(self.identity.key_file(folder)), "GCP_PROJECT": self.project}

    def extras(self) -> list[str]:
        with self.lock:
            self.catch_up()
            boot_disks = self.storage.boot_disks()
            return [path for path in self.things if path not in self.furniture and path not in boot_disks]

    def unknown_route(self) -> Reply:
        return Reply(404, b"<html><body>Error 404 (Not Found)</body></html>", {"Content-Type": "text/html"})

    def admit(self, request: Request) -> None:
        super().admit(request)
        if request.path == "/token" or request.path.startswith("/computeMetadata/"):
            return
        self.identity.check_token(request)
        service = next((name for prefix, name in _SERVICES.items() if request.path.startswith(prefix)), None)
        if service in self.disabled_services:
            detail = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "SERVICE_DISABLED"}
            message = f"{service}.googleapis.com has not been used in project {self.project} before or it is disabled."
            raise rpc_error(403, "PERMISSION_DENIED", message, detail)
        project = re.search(r"/projects/([^/]+)", request.path)
        is_public = request.method == "GET" and "/global/images/" in request.path
        if project and project[1] not in (self.project, self.host_project) and not is_public:
            raise api_error(403, "forbidden", f"Required permission is missing for 'projects/{project[1]}'")
        zone = re.search(r"/zones/([^/]+)", request.path)
        if zone and zone[1] not in catalogue.ZONES:
            raise api_error(400, "invalid", f"Invalid value for field 'zone': '{zone[1]}'. Unknown zone.")

    def _served(self, handler: Callable[..., Reply]) -> Callable[..., Reply]:
        def serve(request: Request, *parts: str) -> Reply:
            reply = self.operations.replay(request) or handler(request, *parts)
            return Reply(reply.status, masked(reply.body, request.query.get("fields")), reply.headers)

        return serve

    def later(self, seconds: float, effect: Callable[[], object]) -> None:
        self._timers.append((self.now() + seconds, effect))

    def catch_up(self) -> None:
        now = self.now()
        due = [effect for moment, effect in self._timers if moment <= now]
        self._timers = [timer for timer in self._timers if timer[0] > now]
        for effect in due:
            effect()
        self.groups.serve_queue()
        self.tpus.serve_queue()
        super().catch_up()
        if self.instances.enforce_run_limits():
            super().catch_up()
        self.storage.release_disks()

    def serial(self) -> str:
        return str(next(self._serials))

    def stamp(self, path: str, body: Json) -> Json:
        """A body with the fields that Compute Engine adds to every resource."""
        __, project, kind, place, *_rest = path.split("/")
        scope = {kind[:-1]: f"{LINK}projects/{project}/{kind}/{place}"} if kind != "global" else {}
        own = {"kind": f"compute#{KINDS[path.split('/')[-2]]}", "id": self.serial(), "name": last(path)}
        return compact(body) | own | scope | {"creationTimestamp": timestamp(self.now()), "selfLink": LINK + path}

    def add(self, collection: str, body: Json) -> str:
        path = f"{collection}/{check_name('name', body.get('name'))}"
        if path in self.things:
            raise api_error(409, "alreadyExists", f"The resource '{path}' already exists")
        self.things[path] = self.stamp(path, body)
        return path

    def find(self, path: str) -> Json:
        if path not in self.things:
            raise not_found(path)
        return self.things[path]

    def of_kind(self, collection: str) -> dict[str, Json]:
        return {path: thing for path, thing in self.things.items() if path.rsplit("/", 2)[1] == collection}

    def remove(self, request: Request, path: str) -> Reply:
        self.find(path)
        self.later(self.change_seconds, lambda: self.things.pop(path, None))
        return self.operations.start(request, "delete", path)
