"""The hosts of Atlas on one port. The first label of the Host header picks `oauth`, `api` or a region."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...nodes.base import MachineSpec, Nodes
from ..base import Emulator, Record
from ..server import Reply, Request
from .bodies import NEW_FILESYSTEM, NEW_INSTANCE, NEW_PROJECT, UUID, api_error, authorized_keys, checked
from .oauth import Issuer

BASE = "/api/v1alpha1"
OUT_OF_STOCK = "out-of-stock"
IMAGES = ("image://ubuntu22.04", "image://ubuntu24.04")
CAPABILITIES = (
    *(f"{kind}:{verb}" for kind in ("instances", "filesystems", "projects") for verb in ("list", "create", "delete")),
    *("instances:read", "instances:start", "instances:stop", "filesystems:read", "projects:read"),
)
TYPES: dict[str, dict[str, Any]] = {
    "cpu.2x": {"cpu": 2, "memory": "8Gi"},
    "cpu.8x": {"cpu": 8, "memory": "32Gi"},
    "a100-pcie-80gb.1x": {"cpu": 12, "memory": "120Gi", "gpuModel": "GA100_A100_PCIE_80GB", "gpuCount": 1},
    "h100-hgx-80gb.8x": {"cpu": 96, "memory": "960Gi", "gpuModel": "GH100_H100_SXM5_80GB", "gpuCount": 8},
}


@dataclass
class Region:
    name: str
    types: tuple[str, ...]
    projects: dict[str, dict[str, Any]] = field(default_factory=dict)  # By id.
    filesystems: dict[str, dict[str, Any]] = field(default_factory=dict)  # By id, each with its `project`.
    capabilities: set[str] = field(default_factory=lambda: set(CAPABILITIES))

    def add_project(self, name: str, project_id: str | None = None) -> str:
        project_id = project_id or str(uuid.uuid4())
        self.projects[project_id] = {"id": project_id, "name": name, "state": "active", "tags": {}}
        return project_id

    def add_filesystem(self, project_id: str, name: str, size: str) -> str:
        new_id = str(uuid.uuid4())
        self.filesystems[new_id] = {"id": new_id, "name": name, "size": size, "project": project_id}
        return new_id


class Atlas(Emulator):
    name, cloud = "atlas", "fluidstack"
    running, stopped, failed, gone = "running", "stopped", "error", "gone"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        regional: dict[str, tuple[str | None, Callable[..., Reply]]] = {
            "GET /instances": ("instances:list", self._list),
            "POST /instances": ("instances:create", self._create),
            "GET /instances/([^/]+)": ("instances:read", self._get),
            "DELETE /instances/([^/]+)": ("instances:delete", self._delete),
            "POST /instances/([^/]+)/actions/stop": ("instances:stop", self._stop),
            "POST /instances/([^/]+)/actions/start": ("instances:start", self._start),
            "GET /instance-types": (None, self._types),
            "GET /capacity": (None, self._capacity),
            "GET /capabilities": (None, lambda _, region: Reply(200, sorted(region.capabilities))),
            "GET /projects": ("projects:list", lambda _, region: Reply(200, list(region.projects.values()))),
            "POST /projects": ("projects:create", self._create_project),
            "GET /filesystems": ("filesystems:list", self._list_filesystems),
            "POST /filesystems": ("filesystems:create", self._create_filesystem),
            "GET /filesystems/([^/]+)": ("filesystems:read", self._get_filesystem),
            "DELETE /filesystems/([^/]+)": ("filesystems:delete", self._delete_filesystem),
        }
        routes = {route.replace(" ", f" {BASE}"): self._in_region(*how) for route, how in regional.items()}
        super().__init__({**routes, "POST /oauth/token": self._token, f"GET {BASE}/regions": self._regions}, nodes, now)
        self.issuer = Issuer(self.api_key, now)
        self.project_id = str(uuid.uuid4())
        self.regions = {
            "eu-north": Region("eu-north", ("cpu.2x", "cpu.8x", "a100-pcie-80gb.1x")),
            "us-east": Region("us-east", tuple(TYPES)),
        }
        for region in self.regions.values():
            region.add_project("default", self.project_id)
            self.stock |= {f"{region.name}/{name}": 8000 for name in region.types}

    @property
    def endpoint(self) -> str:
        return self.url.replace("127.0.0.1", "{region}.atlas.localhost")

    def credentials(self, folder: Path) -> dict[str, str]:
        return {
            "ATLAS_CLIENT_ID": self.issuer.client_id,
            "ATLAS_CLIENT_SECRET": self.issuer.client_secret,
            "ATLAS_PROJECT_ID": self.project_id,
        }

    def extras(self) -> list[str]:
        with self.lock:
            rows = [(region.name, row) for region in self.regions.values() for row in region.filesystems.values()]
        return [f"filesystem {region}/{row['name']}" for region, row in rows]

    def free_gpus(self, pool: str) -> int:
        """An instance without GPUs counts as one."""
        holders = [record for record in self.billing() if record.status not in (self.stopped, OUT_OF_STOCK)]
        return self.stock.get(pool, 0) - sum(record.gpus for record in holders if record.pool == pool)

    def unknown_route(self) -> Reply:
        return Reply(404, {"message": "no matching operation was found"})

    def _token(self, request: Request) -> Reply:
        return self.issuer.grant(request) if _host(request) == "oauth" else self.unknown_route()

    def _regions(self, request: Request) -> Reply:
        if _host(request) != "api":
            return self.unknown_route()
        if not self.issuer.accepts(request):
            raise api_error(401, "invalid or expired token")
        return Reply(200, [{"name": name, "url": f"https://{name}.atlas.fluidstack.io"} for name in self.regions])

    def _in_region(self, capability: str | None, handler: Callable[..., Reply]) -> Callable[..., Reply]:
        def serve(request: Request, *ids: str) -> Reply:
            region = self.regions.get(_host(request))
            if region is None:
                return self.unknown_route()
            if not self.issuer.accepts(request):
                raise api_error(403, "invalid or expired token")
            if capability and capability not in region.capabilities:
                raise api_error(501, f"{capability} is not implemented in this region")
            return handler(request, region, *ids)

        return serve

    def _create_project(self, request: Request, region: Region) -> Reply:
        body = checked(NEW_PROJECT, request.body)
        project = region.projects[region.add_project(body["name"])]
        project["tags"] = body.get("tags", {})
        return Reply(201, project)

    def _types(self, _request: Request, region: Region) -> Reply:
        return Reply(200, [{"name": name, **TYPES[name]} for name in region.types])

    def _capacity(self, request: Request, region: Region) -> Reply:
        _project(request, region)
        free = {name: max(0, self.free_gpus(f"{region.name}/{name}")) // _weight(name) for name in region.types}
        return Reply(200, [{"name": name, "capacity": count} for name, count in free.items()])

    def _list(self, request: Request, region: Region) -> Reply:
        home = region.name, _project(request, region)
        return Reply(
            200, [_view(one) for one in self.listed() if one.order["home"] == home and one.status != self.gone]
        )

    def _create(self, request: Request, region: Region) -> Reply:
        project = _project(request, region)
        defaults = {"image": IMAGES[0], "preemptible": False, "ephemeral": False, "userData": None}
        order = {**defaults, "filesystems": [], "tags": {}, **checked(NEW_INSTANCE, request.body)}
        order["home"], keys = (region.name, project), authorized_keys(order["userData"])
        if region.projects[project]["state"] != "active":
            raise api_error(400, "the project is being deleted")
        if order["type"] not in region.types:
            raise api_error(400, f"unknown instance type {order['type']}")
        if order["image"] not in IMAGES:
            raise api_error(400, f"unknown image {order['image']}")
        for filesystem_id in order["filesystems"]:
            _filesystem(request, region, filesystem_id)

        pool, gpus, hardware = f"{region.name}/{order['type']}", _weight(order["type"]), TYPES[order["type"]]
        record = Record(str(uuid.uuid4()), order["name"], "creating", pool, gpus, self.now(), order)
        if self.free_gpus(pool) < gpus:
            record.gpus = 0
            self.transition(record, "creating", OUT_OF_STOCK, self.boot_seconds / 2)
            self.records[record.id] = record
        else:
            record.upcoming.append((self.now() + self.boot_seconds / 2, "starting"))
            gpu_name, gpu_count = f"NVIDIA {hardware.get('gpuModel', '')}", hardware.get("gpuCount", 0)
            spec = MachineSpec("ubuntu", keys, gpu_name, gpu_count, private_network=True, public_address=False)
            self.rent(record, spec, 1)
        return Reply(201, _view(record))

    def _get(self, request: Request, region: Region, instance_id: str) -> Reply:
        return Reply(200, _view(self._find(request, region, instance_id)))

    def _delete(self, request: Request, region: Region, instance_id: str) -> Reply:
        record = self._find(request, region, instance_id)
        if record.status in (self.stopped, OUT_OF_STOCK):
            record.gpus = 0
        if record.status != "deleting":
            self.transition(record, "deleting", self.gone, self.change_seconds)
        return Reply(204)

    def _stop(self, request: Request, region: Region, instance_id: str) -> Reply:
        record = self._find(request, region, instance_id, only_from="running")
        self.transition(record, "stopping", "stopped", self.change_seconds)
        return Reply(202, b"")

    def _start(self, request: Request, region: Region, instance_id: str) -> Reply:
        record = self._find(request, region, instance_id, only_from="stopped")
        has_stock = self.free_gpus(record.pool) >= record.gpus
        for machine in record.machines if has_stock else ():
            machine.power_on()
        self.transition(record, "starting", "running" if has_stock else OUT_OF_STOCK, self.boot_seconds)
        return Reply(202, b"")

    def _find(self, request: Request, region: Region, instance_id: str, only_from: str | None = None) -> Record:
        home, record = (region.name, _project(request, region)), self.records.get(instance_id)
        if record is None or record.status == self.gone or record.order["home"] != home:
            raise api_error(404, "instance not found")
        if only_from and record.status != only_from:
            raise api_error(409, f"the instance is {record.status}, not {only_from}")
        return record

    def _list_filesystems(self, request: Request, region: Region) -> Reply:
        project = _project(request, region)
        ids = [row["id"] for row in region.filesystems.values() if row["project"] == project]
        return Reply(200, [_filesystem(request, region, one) for one in ids])

    def _create_filesystem(self, request: Request, region: Region) -> Reply:
        project, body = _project(request, region), checked(NEW_FILESYSTEM, request.body)
        return Reply(201, _filesystem(request, region, region.add_filesystem(project, body["name"], body["size"])))

    def _get_filesystem(self, request: Request, region: Region, filesystem_id: str) -> Reply:
        return Reply(200, _filesystem(request, region, filesystem_id))

    def _delete_filesystem(self, request: Request, region: Region, filesystem_id: str) -> Reply:
        """The API lists no refusal for one that is in use."""
        del region.filesystems[_filesystem(request, region, filesystem_id)["id"]]
        return Reply(204)


def _host(request: Request) -> str:
    return request.headers.get("host", "").partition(".")[0]


def _weight(instance_type: str) -> int:
    return int(TYPES[instance_type].get("gpuCount", 1))


def _project(request: Request, region: Region) -> str:
    project_id = request.headers.get("x-project-id", "")
    if not re.search(UUID, project_id):
        raise api_error(400, "the header X-PROJECT-ID must be a UUID")
    if project_id not in region.projects:
        raise api_error(404, "project not found")
    return project_id


def _filesystem(request: Request, region: Region, filesystem_id: str) -> dict[str, Any]:
    row = region.filesystems.get(filesystem_id, {})
    if row.get("project") != _project(request, region):
        raise api_error(404, "filesystem not found")
    return {name: row[name] for name in ("id", "name", "size")}


def _view(record: Record) -> dict[str, Any]:
    return {
        "id": record.id,
        "name": record.name,
        "state": record.status,
        "ip": record.machines[0].address if record.machines and record.started_at else None,
        "image": record.order["image"].removeprefix("image://"),
        **{
            name: record.order[name] for name in ("type", "preemptible", "ephemeral", "userData", "filesystems", "tags")
        },
    }
