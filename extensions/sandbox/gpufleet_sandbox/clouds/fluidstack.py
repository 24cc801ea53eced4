"""FluidStack's Platform API. The vendor does not publish its no-stock or wrong-state replies: those are ours."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..nodes.base import MachineSpec, Nodes
from .base import Emulator, Record, key_identity, timestamp, violations
from .server import ApiError, Reply, Request

TEMPLATES = ("ubuntu_20_04_lts_nvidia", "ubuntu_22_04_lts_nvidia")
NEW_KEY = {
    "type": "object",
    "required": ["name", "public_key"],
    "properties": {"name": {"type": "string"}, "public_key": {"type": "string"}},
}


@dataclass
class Configuration:
    price_per_gpu: str
    regions: tuple[str, ...]
    gpu_counts: tuple[int, ...] = (1, 2, 4, 8)
    stopped_price: str = "0.10"


class FluidStack(Emulator):
    name = "fluidstack"
    running, stopped, failed, gone = "running", "stopped", "failed", "terminated"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        routes: dict[str, Callable[..., Reply]] = {
            "GET /instances": self._list,
            "POST /instances": self._create,
            "GET /instances/([^/]+)": self._get,
            "DELETE /instances/([^/]+)": self._delete,
            "PUT /instances/([^/]+)/stop": self._stop,
            "PUT /instances/([^/]+)/start": self._start,
            "GET /ssh_keys": self._list_keys,
            "POST /ssh_keys": self._add_key,
            "DELETE /ssh_keys/([^/]+)": self._delete_key,
            "GET /list_available_configurations": self._configurations,
            "GET /list_available_os_templates": self._templates,
        }
        super().__init__(routes, nodes, now)
        self.api_key = f"api_key_{self.api_key}"
        self.keys: dict[str, str | None] = {}
        self.catalogue = {
            "H100_SXM5_80GB": Configuration("2.29", ("CANADA",), (8,)),
            "H100_PCIE_80GB": Configuration("2.89", ("NORWAY", "ARIZONA_USA")),
            "A100_PCIE_80GB": Configuration("1.80", ("NORWAY", "CANADA")),
            "L40_48GB": Configuration("1.25", ("NORWAY",)),
            "RTX_A6000_48GB": Configuration("0.49", ("NORWAY", "CANADA")),
        }
        self.stock = {f"{region}/{gpu}": 8000 for gpu, row in self.catalogue.items() for region in row.regions}

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"FLUIDSTACK_API_KEY": self.api_key}

    def admit(self, request: Request) -> None:
        if request.headers.get("api-key") != self.api_key:
            raise ApiError(401, {"message": "Unauthorized"})
        super().admit(request)

    def _list(self, request: Request) -> Reply:
        page = request.query.get("page", "1")
        if not page.isdigit() or int(page) < 1:
            raise ApiError(422, {"detail": [{"loc": ["query", "page"], "msg": "Not a page", "type": "int_parsing"}]})
        with_failed = request.query.get("include_failed_instances", "").lower() == "true"
        records = [record for record in self.listed() if with_failed or record.status != self.failed]
        start = (int(page) - 1) * self.page_size
        return Reply(200, [self._view(record) for record in records[start : start + self.page_size]])

    def _create(self, request: Request) -> Reply:
        _validate(self._create_schema(), request.body)
        order = {"gpu_count": 1, "operating_system_label": TEMPLATES[0], "name": uuid.uuid4().hex, **request.body}
        gpu_type, gpus = order["gpu_type"], order["gpu_count"]
        row = self.catalogue[gpu_type]
        order["region"] = order.get("region") or row.regions[0]
        order["price"] = float(row.price_per_gpu)
        pool = f"{order['region']}/{gpu_type}"
        if order["ssh_key"] not in self.keys:
            raise ApiError(400, {"message": f"SSH key {order['ssh_key']} was not found"})
        if order["operating_system_label"] not in TEMPLATES:
            raise ApiError(400, {"message": "Unknown operating system label"})
        if gpus not in row.gpu_counts or self.free_gpus(pool) < gpus:
            raise ApiError(400, {"message": f"{gpus} x {gpu_type} is out of stock in {order['region']}"})
        record = Record(f"i-{uuid.uuid4()}", order["name"], "pending", pool, gpus, self.now(), order)
        record.upcoming.append((self.now() + self.boot_seconds / 2, "provisioning"))
        keys = (self.keys[order["ssh_key"]] or "",)
        self.rent(record, MachineSpec("ubuntu", keys, f"NVIDIA {gpu_type}", gpus, private_network=False), 1)
        return Reply(
            202, {"id": record.id} | {key: order[key] for key in ("name", "gpu_type", "operating_system_label")}
        )

    def _create_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "required": ["gpu_type", "ssh_key"],
            "properties": {
                "name": {"type": "string", "maxLength": 64},
                "gpu_type": {"enum": list(self.catalogue)},
                "gpu_count": {"type": "integer"},
                "ssh_key": {"type": "string"},
                "operating_system_label": {"type": "string"},
                "region": {"enum": [None, *{pool.split("/")[0] for pool in self.stock}]},
                "volumes": {"type": "array"},
            },
        }

    def _get(self, _request: Request, instance_id: str) -> Reply:
        record = self._find(instance_id)
        return Reply(202 if record.status == "pending" else 200, self._view(record))

    def _delete(self, _request: Request, instance_id: str) -> Reply:
        record = self._find(instance_id)
        if record.status == self.gone:
            raise ApiError(400, {"message": "Machine is already terminated"})
        if record.status == "pending" and not record.upcoming and self.now() < record.created_at + 60:
            raise ApiError(500, {"message": "Unable to terminate instance. Please try again in 60 seconds."})
        if not any(status == self.gone for __, status in record.upcoming):
            # The API has no status for "being deleted".
            self.transition(record, record.status, self.gone, self.change_seconds)
        return Reply(200, {})

    def _stop(self, _request: Request, instance_id: str) -> Reply:
        record = self._find(instance_id, only_from="running")
        self.transition(record, "stopping", "stopped", self.change_seconds)
        return Reply(200, self._view(record))

    def _start(self, _request: Request, instance_id: str) -> Reply:
        record = self._find(instance_id, only_from="stopped")
        for machine in record.machines:
            machine.power_on()
        self.transition(record, "pending", "running", self.boot_seconds)
        return Reply(200, self._view(record))

    def _find(self, instance_id: str, only_from: str | None = None) -> Record:
        record = self.records.get(instance_id)
        if record is None:
            raise ApiError(404, {"message": "Instance not found"})
        if only_from and record.status != only_from:
            raise ApiError(400, {"message": f"The instance is {record.status}, not {only_from}"})
        return record

    def _list_keys(self, _request: Request) -> Reply:
        return Reply(200, [{"name": name, "public_key": key} for name, key in self.keys.items()])

    def _add_key(self, request: Request) -> Reply:
        _validate(NEW_KEY, request.body)
        name, key = request.body["name"], request.body["public_key"]
        if not key_identity(key) or not key.startswith(("ssh-rsa ", "ssh-dss ", "ssh-ed25519 ", "ecdsa-sha2-nistp")):
            raise ApiError(422, {"detail": [{"loc": ["body", "public_key"], "msg": "Bad key", "type": "value_error"}]})
        if name in self.keys:
            raise ApiError(400, {"message": f"An SSH key named {name} already exists"})
        self.keys[name] = key
        return Reply(200, {"name": name, "public_key": key})

    def _delete_key(self, _request: Request, name: str) -> Reply:
        if unquote(name) not in self.keys:
            raise ApiError(404, {"message": "SSH key not found"})
        del self.keys[unquote(name)]
        return Reply(200, {})

    def _configurations(self, _request: Request) -> Reply:
        rows = []
        for gpu_type, row in self.catalogue.items():
            free = {region: self.free_gpus(f"{region}/{gpu_type}") for region in row.regions}
            rows.append(
                {
                    "gpu_type": gpu_type,
                    "gpu_counts": [count for count in row.gpu_counts if count <= max(free.values())],
                    "regions": [region for region in row.regions if free[region] >= min(row.gpu_counts)],
                    "price_per_gpu_hr": row.price_per_gpu,
                    "stopped_price_per_hour": row.stopped_price,
                    "estimated_provisioning_time_minutes": 5,
                }
            )
        return Reply(200, rows)

    def _templates(self, _request: Request) -> Reply:
        return Reply(
            200, [{"name": label.replace("_", " "), "description": None, "label": label} for label in TEMPLATES]
        )

    def _view(self, record: Record) -> dict[str, Any]:
        order = record.order
        machine = record.machines[0] if record.machines and record.started_at else None
        stopped_price = float(self.catalogue[order["gpu_type"]].stopped_price) / record.gpus
        return {
            "id": record.id,
            "name": record.name,
            "status": record.status,
            "username": "ubuntu",
            "ip_address": machine.ssh_host if machine else None,
            "ssh_port": str(machine.ssh_port) if machine else "22",
            "ssh_keys": [order["ssh_key"]],
            "current_gpu_hr_cost": stopped_price if record.status == "stopped" else order["price"],
            "created_at": timestamp(record.created_at),
            "operating_system_label": order["operating_system_label"],
            "user_email": "sandbox@example.com",
            "volumes": [],
            "configuration": {
                "id": f"c-{record.pool}",
                "gpu_model": {"name": order["gpu_type"], "memory_size_gb": int(order["gpu_type"].split("_")[-1][:-2])},
                "gpu_count": record.gpus,
                "cpu_model": "generic",
                "cpu_count": 24 * record.gpus,
                "memory_size_gb": 120.0 * record.gpus,
                "nvme_storage_size_gb": 750 * record.gpus,
                "region": order["region"],
            },
        }


def _validate(schema: dict[str, Any], body: Any) -> None:
    if errors := violations(schema, body):
        details = [{"loc": ["body", *error.path], "msg": error.message, "type": error.validator} for error in errors]
        raise ApiError(422, {"detail": details})


EMULATOR = FluidStack
