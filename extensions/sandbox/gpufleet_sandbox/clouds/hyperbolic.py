"""Hyperbolic's unified rentals API, `/v2/on-demand/rentals`. Codes are the vendor's; message texts are ours."""

from __future__ import annotations

import itertools
import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..nodes.base import MachineSpec, Nodes
from .base import Emulator, Record, key_identity, timestamp, violations
from .server import ApiError, Reply, Request

VM, METAL = "virtual-machine", "bare-metal"
USER_ID = "usr_sandbox"
CREATED_BY = {"email": "sandbox@example.com", "name": None}
LABEL = {"type": "string", "maxLength": 40}
PORT = {"type": "integer", "minimum": 1, "maximum": 65535}
NEW_RENTAL = {
    "rentalType": {"enum": [VM, METAL]},
    "gpuCount": {"type": "integer", "minimum": 1},
    "gpuType": {"type": "string"},
    "region": {"type": "string"},
    "networkType": {"enum": ["ethernet", "infiniband"]},
    "label": LABEL,
    "sshPublicKeyId": {"type": "integer"},
    "sshPublicKeyIds": {"type": "array", "items": {"type": "integer"}, "minItems": 1},
    "customPorts": {"type": "array", "items": PORT, "maxItems": 20, "uniqueItems": True},
    "termType": {"enum": ["on-demand", "reserved"]},
}


@dataclass
class Option:
    machine_type: str
    gpu_type: str
    form: str
    gpus: int
    region: str
    cents: float
    fabric: str = "ethernet"
    enabled: bool = True
    custom_ports: bool = False
    spot_only: bool = False

    @property
    def pool(self) -> str:
        return f"{self.region}/{self.gpu_type}"

    def nodes(self) -> list[dict[str, Any]]:
        gpus = min(self.gpus, 8)
        cpus = "vcpuCount" if self.machine_type == VM else "cpuCount"
        node = {"gpuCount": gpus, "ramGb": 180 * gpus, "storageGb": 850 * gpus, "cpuModel": "Xeon", cpus: 28 * gpus}
        return [node] * math.ceil(self.gpus / 8)


def api_error(status: int, code: str, message: str) -> ApiError:
    return ApiError(status, {"code": code, "message": message, "issues": []})


class Hyperbolic(Emulator):
    name = "hyperbolic"
    running, failed, gone = "Running", "Failed", "Terminated"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        routes: dict[str, Callable[..., Reply]] = {
            "GET /v2/users/me": self._me,
            "GET /v2/customer/balance": self._balance,
            "GET /v2/on-demand/rental-options": self._options,
            "POST /v2/on-demand/rentals": self._create,
            "GET /v2/on-demand/rentals/active": self._list,
            "GET /v2/on-demand/rental": self._get,
            "POST /v2/on-demand/rentals/terminate": self._terminate,
            "POST /v2/on-demand/rentals/update": self._update,
            "GET /v2/ssh-keys": self._list_keys,
            "POST /v2/ssh-keys": self._add_key,
        }
        super().__init__(routes, nodes, now)
        self.api_key = f"sk_live_{self.api_key}"
        self.balance_cents = 10_000_000.0
        self.ssh_user = "ubuntu"
        self.keys: list[dict[str, Any]] = []
        self._key_ids = itertools.count(1)
        self.catalogue = [
            *(Option(VM, "h100", "pcie", gpus, "ca-east-1", 275 * gpus, custom_ports=True) for gpus in (1, 2, 4, 8)),
            Option(VM, "h100", "sxm5", 1, "ca-east-3", 485),
            Option(VM, "rtx-6000-pro", "pcie", 1, "us-east-1", 139, custom_ports=True),
            *(
                Option(METAL, "h100", "sxm5", gpus, "us-central-1", 249 * gpus, "infiniband")
                for gpus in (8, 16, 24, 32)
            ),
            *(Option(METAL, "h200", "sxm5", gpus, "us-southeast-3", 335 * gpus) for gpus in (8, 16)),
        ]
        self.stock = {option.pool: 8000 for option in self.catalogue}

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"HYPERBOLIC_API_KEY": self.api_key}

    def admit(self, request: Request) -> None:
        is_public = request.path == "/v2/on-demand/rental-options"
        if not is_public and request.headers.get("authorization") != f"Bearer {self.api_key}":
            raise api_error(401, "UNAUTHORIZED", "Invalid API key")
        super().admit(request)

    def unknown_route(self) -> Reply:
        return api_error(404, "NOT_FOUND", "No such route").reply

    def _me(self, _request: Request) -> Reply:
        return Reply(200, {"id": USER_ID, **CREATED_BY, "isActive": True, "role": "pro", "hasPurchasedCredits": True})

    def _balance(self, _request: Request) -> Reply:
        return Reply(200, {"balanceCents": self.balance_cents, "maxOverdraftCents": 0})

    def _options(self, _request: Request) -> Reply:
        rows = []
        for option in self.catalogue:
            row = {
                "machineType": option.machine_type,
                "enabled": option.enabled,
                **_hardware(option),
                "costPerHourCents": option.cents,
                "supportsCustomPorts": option.custom_ports,
                "supportsMultipleSshKeys": option.machine_type == VM,
                "supportsSshKeyUpdates": option.machine_type == VM,
                "spotOnly": option.spot_only,
            }
            if option.machine_type == VM:  # Stock is often unknown, which bare metal stands for here.
                row["totalAvailable"] = max(0, self.free_gpus(option.pool) // option.gpus)
            rows.append(row)
        return Reply(200, rows)

    def _create(self, request: Request) -> Reply:
        _validate(request.body, NEW_RENTAL, "rentalType", "gpuCount")
        order = {"gpuType": "h100", "region": "us-central-1", **request.body}
        if order["rentalType"] == METAL:
            if "customPorts" in order:
                raise api_error(400, "INVALID_INPUT_FOR_RENTAL_TYPE", "Bare metal takes no customPorts")
            if order["gpuCount"] % 8 or "networkType" not in order:
                raise api_error(400, "BAD_REQUEST", "Bare metal needs networkType and a multiple of 8 GPUs")
        keys = self._keys_of(order)
        option = order["option"] = self._option_of(order)
        if order.get("customPorts") and not option.custom_ports:
            raise api_error(400, "CUSTOM_PORTS_NOT_SUPPORTED_FOR_REGION", "This region opens no custom ports")
        if self.balance_cents < option.cents + sum(record.order["option"].cents for record in self.billing()):
            raise api_error(400, "INSUFFICIENT_BALANCE", "The balance does not cover one hour")
        rental_id = f"rnt_{secrets.token_hex(5)}"
        record = Record(rental_id, order.get("label", ""), "Pending", option.pool, option.gpus, self.now(), order)
        gpu_name = f"NVIDIA {option.gpu_type.upper()}"
        spec = MachineSpec(self.ssh_user, keys, gpu_name, min(option.gpus, 8), private_network=True)
        self.rent(record, spec, len(option.nodes()))
        return Reply(
            200, {key: value for key, value in self._view(record).items() if key not in ("status", "instances")}
        )

    def _keys_of(self, order: dict[str, Any]) -> tuple[str, ...]:
        if not self.keys:
            raise api_error(400, "NO_PUBLIC_KEY", "The account has no SSH key")
        saved = {key["id"]: key["publicKey"] for key in self.keys}
        wanted = order.get("sshPublicKeyIds") or [order.get("sshPublicKeyId", self.keys[-1]["id"])]
        if not set(wanted) <= set(saved):
            raise api_error(400, "SSH_PUBLIC_KEY_NOT_FOUND", "No such SSH key")
        if len(wanted) > 1 and order["rentalType"] == METAL:
            raise api_error(400, "INVALID_INPUT_FOR_RENTAL_TYPE", "This option takes one SSH key")
        return tuple(saved[key_id] for key_id in wanted)

    def _option_of(self, order: dict[str, Any]) -> Option:
        fabric = order.get("networkType", "ethernet")
        wanted = (order["rentalType"], order["gpuType"], order["gpuCount"], order["region"], fabric)
        for option in self.catalogue:
            matches = (option.machine_type, option.gpu_type, option.gpus, option.region, option.fabric) == wanted
            if matches and option.enabled and not option.spot_only and self.free_gpus(option.pool) >= option.gpus:
                return option
        raise api_error(400, "FAILED_TO_CALCULATE_COST_PER_HOUR", "Nothing of that shape is available")

    def _list(self, request: Request) -> Reply:
        page, size = request.query.get("page", "1"), request.query.get("pageSize", "25")
        if not (page.isdigit() and size.isdigit() and int(page) >= 1 and 1 <= int(size) <= 100):
            raise api_error(400, "BAD_REQUEST", "page or pageSize is out of range")
        number, length = int(page), min(int(size), self.page_size)
        active = [record for record in reversed(self.listed()) if record.status != self.gone]
        items = [self._view(record) for record in active[(number - 1) * length : number * length]]
        pages = max(1, math.ceil(len(active) / length))
        return Reply(
            200, {"items": items, "page": number, "pageSize": length, "total": len(active), "totalPages": pages}
        )

    def _get(self, request: Request) -> Reply:
        record = self.records.get(request.query.get("rentalId", ""))
        if record is None:
            return Reply(200, None)
        return Reply(
            200, {"state": "terminated" if record.status == self.gone else "active", "rental": self._view(record)}
        )

    def _terminate(self, request: Request) -> Reply:
        record = self._find(request, {"reason": {"type": "string"}})
        if record.status not in ("Terminating", self.gone):
            self.transition(record, "Terminating", self.gone, self.change_seconds)
        return Reply(200, {"message": "Terminating", "rentalId": record.id})

    def _update(self, request: Request) -> Reply:
        record = self._find(request, {"label": LABEL})
        record.name = request.body.get("label", record.name)
        return Reply(200, self._view(record))

    def _find(self, request: Request, fields: dict[str, Any]) -> Record:
        _validate(request.body, {"rentalId": {"type": "string"}, **fields}, "rentalId")
        if request.body["rentalId"] not in self.records:
            raise api_error(404, "RENTAL_NOT_FOUND", "No such rental")
        return self.records[request.body["rentalId"]]

    def _list_keys(self, _request: Request) -> Reply:
        in_use = [key_id for record in self.billing() for key_id in record.order.get("sshPublicKeyIds", [])]
        return Reply(200, [{**key, "liveRentalCount": in_use.count(key["id"])} for key in self.keys])

    def _add_key(self, request: Request) -> Reply:
        _validate(
            request.body, {"publicKey": {"type": "string"}, "name": {"type": "string", "maxLength": 255}}, "publicKey"
        )
        identity = key_identity(request.body["publicKey"])
        if identity is None:
            raise api_error(400, "BAD_REQUEST", "Not a public key")
        if any(key_identity(key["publicKey"]) == identity for key in self.keys):
            raise api_error(400, "SSH_PUBLIC_KEY_ALREADY_EXISTS", "That key is already saved")
        owner = {"createdAt": timestamp(self.now()), "userId": USER_ID, "createdBy": CREATED_BY}
        self.keys.append({"id": next(self._key_ids), "name": None, **request.body, **owner})
        return Reply(200, self.keys[-1])

    def _view(self, record: Record) -> dict[str, Any]:
        option: Option = record.order["option"]
        machines = record.machines if record.started_at else []
        term = record.order.get("termType", "on-demand")
        return {
            "rentalId": record.id,
            "name": "quiet-amber-otter",
            "label": record.name or None,
            "status": record.status,
            "rentalType": option.machine_type,
            **_hardware(option),
            "currentTerm": {"termType": term, "costPerHour": option.cents, "effectiveAt": timestamp(record.created_at)},
            "sshEndpoints": [{"host": one.ssh_host, "port": one.ssh_port, "user": self.ssh_user} for one in machines],
            "networkInterfaces": [{"publicIp": one.ssh_host, "privateIp": one.address} for one in machines],
            "instances": [
                {
                    "instanceRef": f"{record.id}-{index}",
                    "phase": record.status,
                    "ssh": f"{self.ssh_user}@{one.ssh_host}:{one.ssh_port}",
                    "internalIp": one.address,
                    "supportsReboot": True,
                }
                for index, one in enumerate(machines)
            ]
            or None,
            "exposedPorts": record.order.get("customPorts", []),
            "portMappings": [{"externalPort": one.ssh_port, "internalPort": 22} for one in machines],
            "attachedStorage": [],
            "createdAt": timestamp(record.created_at),
            "startedAt": timestamp(record.started_at) if record.started_at else None,
            "userId": USER_ID,
            "createdBy": CREATED_BY,
        }


def _hardware(option: Option) -> dict[str, Any]:
    return {
        "region": option.region,
        "gpuType": option.gpu_type,
        "gpuFormFactor": option.form,
        "gpuCount": option.gpus,
        "connectionType": option.fabric,
        "nodes": option.nodes(),
    }


def _validate(body: Any, fields: dict[str, Any], *required: str) -> None:
    if errors := violations({"type": "object", "properties": fields, "required": list(required)}, body):
        issues = [{"message": error.message} for error in errors]
        raise ApiError(400, {"code": "BAD_REQUEST", "message": "Input validation failed", "issues": issues})


EMULATOR = Hyperbolic
