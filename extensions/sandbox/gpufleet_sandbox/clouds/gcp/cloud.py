"""GCP: its services, the passing of time, and the checks that every request goes through."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from ...nodes.base import EL, UBUNTU, Nodes
from ..base import Record
from ..server import Reply, Request
from . import catalogue, identity
from .capacity import Capacity
from .groups import Groups
from .identity import Identity
from .instances import Instances
from .networks import Networks
from .operations import Operations
from .project import Project
from .reading import Reading
from .storage import Storage
from .tpus import Tpus
from .wire import Routes, api_error, masked, rpc_error

_SERVICES = {"/v2/": "tpu", "/v1/services/": "cloudbilling", "/compute/": "compute", "/v1/users/": "oslogin"}
_SERVICES |= {"/v3/projects/": "cloudresourcemanager", "/v1/projects/": "cloudquotas"}
_ERROR_INFO = "type.googleapis.com/google.rpc.ErrorInfo"


class Gcp(Project):
    systems = (UBUNTU, EL)

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        self._open_project()
        self.identity, self.operations, self.capacity = Identity(self), Operations(self), Capacity(self)
        self.storage, self.networks = Storage(self, self.operations), Networks(self, self.operations)
        self.instances = Instances(self, self.capacity, self.identity, self.networks, self.operations, self.storage)
        self.groups = Groups(self, self.capacity, self.instances, self.operations)
        self.tpus = Tpus(self, self.capacity, self.instances, self.networks, self.storage)
        reading = Reading(self, self.capacity, self.instances, self.networks, self.operations, self.storage)
        routes: Routes = {}
        for part in (self.identity, reading, self.instances, self.networks, self.tpus, self.storage, self.groups):
            routes |= {pattern: self._served(handler) for pattern, handler in part.routes().items()}
        super().__init__(routes | self.operations.routes(), nodes, now)
        self.page_size = 500
        self.stock = self.capacity.first_stock()
        self.networks.add_network(self.project, "default")
        self.storage.add_public_images()
        self.furniture = set(self.things)

    def use_real_size(self) -> None:
        self.range = catalogue.real_range()
        self.stock = self.capacity.first_stock() | self.stock
        self.networks.add_subnets(self.project, "default")
        self.tpus.broken_zones |= set(catalogue.BROKEN_TPU_ZONES)

    def become_new_account(self) -> None:
        self.capacity.usual_gpu_quota = 0
        self.disabled_services |= {"cloudbilling", "cloudquotas", "cloudresourcemanager", "tpu"}

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(self.identity.key_file(folder)), "GCP_PROJECT": self.project}

    def extras(self) -> list[str]:
        with self.lock:
            self.catch_up()
            boot_disks = self.storage.boot_disks()
            return [path for path in self.things if path not in self.furniture and path not in boot_disks]

    def preempt(self, record: Record) -> None:
        tiers = record.order.get("tpu", {}).get("schedulingConfig", {})
        if record.order.get("vm", {}).get("scheduling", {}).get("preemptible"):
            with self.lock:
                self.instances.preempt(record)
                self.catch_up()
        elif tiers.get("spot") or tiers.get("preemptible"):
            self.set_status(record, "PREEMPTED")
            self._power_off(record)
        else:
            super().preempt(record)

    def unknown_route(self) -> Reply:
        return Reply(404, b"<html><body>Error 404 (Not Found)</body></html>", {"Content-Type": "text/html"})

    def admit(self, request: Request) -> None:
        super().admit(request)
        if request.path.startswith(identity.OWN_PATHS):
            return
        self.identity.check_token(request)
        service = next((name for prefix, name in _SERVICES.items() if request.path.startswith(prefix)), None)
        if service in self.disabled_services:
            detail = {"@type": _ERROR_INFO, "reason": "SERVICE_DISABLED"}
            message = f"{service}.googleapis.com has not been used in project {self.project} before or it is disabled."
            raise rpc_error(403, "PERMISSION_DENIED", message, detail)
        project = re.search(r"/projects/([^/:]+)", request.path)
        is_public = request.method == "GET" and "/global/images/" in request.path
        if project and project[1] not in (self.project, self.host_project) and not is_public:
            raise api_error(403, "forbidden", f"Required permission is missing for 'projects/{project[1]}'")
        zone = re.search(r"/zones/([^/]+)", request.path)
        if zone and zone[1] not in self.range.zones:
            raise api_error(400, "invalid", f"Invalid value for field 'zone': '{zone[1]}'. Unknown zone.")
        region = re.search(r"/(?:zones|regions)/([a-z]+-[a-z]+[0-9]+)", request.path)
        if region and region[1] in self.closed_regions:
            refusal = api_error(
                403, "forbidden", f"Permission denied on 'locations/{region[1]}' (or it may not exist)."
            )
            refusal.reply.body["error"]["details"] = [{"@type": _ERROR_INFO, "reason": "LOCATION_POLICY_VIOLATED"}]
            raise refusal

    def _served(self, handler: Callable[..., Reply]) -> Callable[..., Reply]:
        def serve(request: Request, *parts: str) -> Reply:
            reply = self.operations.replay(request) or handler(request, *parts)
            return Reply(reply.status, masked(reply.body, request.query.get("fields")), reply.headers)

        return serve

    def catch_up(self) -> None:
        self._run_timers()
        self.groups.serve_queue()
        self.tpus.serve_queue()
        super().catch_up()
        if self.instances.enforce_run_limits():
            super().catch_up()
        self.storage.release_disks()
