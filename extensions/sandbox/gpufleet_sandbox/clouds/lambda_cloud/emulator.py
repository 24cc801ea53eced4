"""Instances, keys, rulesets and file systems, behind Lambda's two rate limits."""

from __future__ import annotations

import math
import secrets
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...nodes.base import MachineSpec, Nodes
from ..base import Emulator, Record, cloud_init_keys, key_identity, timestamp
from ..server import Reply, Request
from . import bodies, catalogue
from .bodies import Json, bad_parameters, checked, missing, ok, refuse
from .catalogue import REGIONS, region_view

LAUNCH = "/api/v1/instance-operations/launch"
GLOBAL_RULES = [
    {"protocol": "tcp", "port_range": [22, 22], "source_network": "0.0.0.0/0", "description": "Allow SSH"},
    {"protocol": "icmp", "source_network": "0.0.0.0/0", "description": "Allow ping"},
]


class Lambda(Emulator):
    name = "lambda"
    running, failed, gone = "active", "unhealthy", "terminated"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        routes: dict[str, Callable[..., Reply]] = {
            "GET /instance-types": self._types,
            "GET /regions": lambda _: ok(list(map(region_view, REGIONS))),
            "GET /images": lambda _: ok(catalogue.images()),
            "GET /instances": self._list,
            "GET /instances/([^/]+)": lambda _, instance_id: ok(self._view(self._find(instance_id))),
            "POST /instances/([^/]+)": self._update,
            "POST /instance-operations/launch": self._launch,
            "POST /instance-operations/terminate": self._terminate,
            "GET /ssh-keys": lambda _: ok(list(self.keys.values())),
            "POST /ssh-keys": self._add_key,
            "GET /firewall-rulesets": lambda _: ok(list(map(self._ruleset_view, self.rulesets))),
            "POST /firewall-rulesets": self._add_ruleset,
            "GET /firewall-rulesets/global": lambda _: ok(self.global_ruleset),
            "PATCH /firewall-rulesets/([^/]+)": self._change_ruleset,
            "DELETE /firewall-rulesets/([^/]+)": self._delete_ruleset,
            "GET /file-systems": lambda _: ok(list(self.file_systems.values())),
            "POST /filesystems": lambda request: ok(self.add_file_system(**checked(bodies.FILE_SYSTEM, request.body))),
        }
        super().__init__({route.replace(" ", " /api/v1"): handler for route, handler in routes.items()}, nodes, now)
        self.api_key = f"secret_sandbox_{self.api_key}"
        self.types = catalogue.instance_types()
        self.stock = {f"{region}/{name}": 8000 for name, kind in self.types.items() for region in kind.regions}
        self.keys: dict[str, Json] = {}
        self.rulesets: dict[str, Json] = {}
        self.global_ruleset: Json = {"id": "global", "name": "Global Rules", "rules": list(GLOBAL_RULES)}
        self.file_systems: dict[str, Json] = {}
        self.instance_limit = 1000
        self.takes_new_tags = True
        self.unstoppable_seconds = 5  # For which a booting instance refuses to be terminated.
        self.rate_limited = 0  # Requests that came too soon.
        self._allowed_at = {"any": -math.inf, "launch": -math.inf}

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"LAMBDA_API_KEY": self.api_key}

    def extras(self) -> list[str]:
        return [f"firewall ruleset {one['name']} {one['id']}" for one in list(self.rulesets.values())]

    def preempt(self, record: Record) -> None:
        self.set_status(record, "preempted")
        self._power_off(record)

    def unknown_route(self) -> Reply:
        return refuse(404, "global/not-found", "The requested resource was not found.").reply

    def admit(self, request: Request) -> None:
        if request.headers.get("authorization") != f"Bearer {self.api_key}":
            raise refuse(401, "global/invalid-api-key", "API key was invalid, expired, or deleted.")
        gaps = {"any": 1, "launch": 12} if request.path == LAUNCH else {"any": 1}
        if (wait := max(self._allowed_at[kind] for kind in gaps) - self.now()) > 0:
            self.rate_limited += 1
            raise refuse(429, "global/rate-limited", "Too many requests.", **{"Retry-After": str(math.ceil(wait))})
        self._allowed_at |= {kind: self.now() + gap for kind, gap in gaps.items()}
        super().admit(request)

    def _has_room(self, region: str, name: str) -> bool:
        return self.free_gpus(f"{region}/{name}") >= (self.types[name].gpus or 1)

    def _types(self, _request: Request) -> Reply:
        def entry(name: str) -> Json:
            regions = [region_view(region) for region in self.types[name].regions if self._has_room(region, name)]
            return {"instance_type": self.types[name].view(name), "regions_with_capacity_available": regions}

        return ok({name: entry(name) for name in self.types})

    def _list(self, request: Request) -> Reply:
        """Whole, unless a page is asked for, or a test has lowered `page_size`."""
        records, start = (
            [one for one in self.listed() if one.status != self.gone],
            int(request.query.get("page_token", 0)),
        )
        size = int(request.query.get("page_size", self.page_size if self.page_size < 100 else len(records)))
        token = str(start + size) if start + size < len(records) else None
        return Reply(200, {"data": list(map(self._view, records[start : start + size])), "page_token": token})

    def _launch(self, request: Request) -> Reply:
        order = checked(bodies.LAUNCH, request.body)
        region, name = order["region_name"], order["instance_type_name"]
        if region not in REGIONS or name not in self.types or order["ssh_key_names"][0] not in self.keys:
            raise missing("region, instance type or SSH key", 400)
        kind = self.types[name]
        order["image"] = self._image(order.get("image", {"family": catalogue.FAMILIES[0]}), region, kind.architecture)
        self._check_attachments(order)
        if len(self.billing()) >= self.instance_limit:
            raise refuse(400, "global/quota-exceeded", "Quota exceeded.")
        if not self._has_room(region, name):
            raise refuse(
                400,
                "instance-operations/launch/insufficient-capacity",
                "Not enough capacity to fulfill launch request.",
            )
        order |= {
            "tags": _as_dict(order.get("tags", ())),
            "jupyter_token": secrets.token_hex(16),
            "type": kind.view(name),
        }
        record = Record(
            uuid.uuid4().hex, order.get("name", ""), "booting", f"{region}/{name}", kind.gpus or 1, self.now(), order
        )
        spec = MachineSpec(
            "ubuntu",
            (self.keys[order["ssh_key_names"][0]]["public_key"], *cloud_init_keys(order.get("user_data", ""))),
            f"NVIDIA {kind.gpu.partition(' (')[0]}{' PCIe' * ('PCIe' in kind.gpu)}",
            kind.gpus,
            private_network=region not in catalogue.WITHOUT_PRIVATE_ADDRESSES,
            standard_port=True,
            mounted_folders=tuple(self.file_systems[one]["mount_point"] for one in order.get("file_system_names", ())),
        )
        self.rent(record, spec, 1)
        return ok({"instance_ids": [record.id]})

    def _image(self, asked: Json, region: str, architecture: str) -> Json:
        for image in catalogue.images():
            if asked.items() <= image.items() and (image["region"]["name"], image["architecture"]) == (
                region,
                architecture,
            ):
                return {"id": image["id"], "family": image["family"]}
        raise missing("image", 400)

    def _check_attachments(self, order: Json) -> None:
        for name in order.get("file_system_names", ()):
            if name not in self.file_systems:
                raise missing("filesystem", 400)
            if self.file_systems[name]["region"]["name"] != order["region_name"]:
                raise refuse(
                    400, "instance-operations/launch/file-system-in-wrong-region", f"{name} is in another region."
                )
        for entry in order.get("firewall_rulesets", ()):
            if entry["id"] not in self.rulesets:
                raise missing("firewall ruleset", 400)
            if self.rulesets[entry["id"]]["region"]["name"] != order["region_name"]:
                raise bad_parameters("The firewall ruleset is in another region.")

    def _find(self, instance_id: str) -> Record:
        record = self.records.get(instance_id)
        if record is None or record.status == self.gone:
            raise missing("instance")
        return record

    def _update(self, request: Request, instance_id: str) -> Reply:
        record, change = self._find(instance_id), checked(bodies.UPDATE, request.body)
        record.name = change.get("name", record.name)
        if "tags" in change and self.takes_new_tags:
            record.order = record.order | {"tags": _as_dict(change["tags"])}
        return ok(self._view(record))

    def _is_too_new_to_go(self, record: Record) -> bool:
        return record.status == "booting" and self.now() < record.created_at + self.unstoppable_seconds

    def _terminate(self, request: Request) -> Reply:
        records = list(map(self._find, checked(bodies.TERMINATE, request.body)["instance_ids"]))
        if any(map(self._is_too_new_to_go, records)):
            # The vendor says that this can be refused, but not with which reply.
            raise bad_parameters("The instance has not launched yet.")
        for record in records:
            if record.status != "terminating":
                self.transition(record, "terminating", self.gone, self.change_seconds)
        return ok({"terminated_instances": list(map(self._view, records))})

    def _view(self, record: Record) -> Json:
        order, machine = record.order, record.machines[0] if record.machines and record.started_at else None
        addresses = {"ip": machine.ssh_host, "private_ip": machine.address} if machine else {}
        if order["region_name"] in catalogue.WITHOUT_PRIVATE_ADDRESSES:
            addresses.pop("private_ip", None)
        termination = (
            {"available": False, "reason_code": "vm-has-not-launched"}
            if self._is_too_new_to_go(record)
            else {"available": True}
        )
        others = {
            action: {"available": record.status == self.running}
            for action in ("migrate", "rebuild", "restart", "cold_reboot")
        }
        return {
            "id": record.id,
            "name": record.name,
            "status": record.status,
            **addresses,
            **{name: order.get(name, []) for name in ("ssh_key_names", "file_system_names", "firewall_rulesets")},
            "region": region_view(order["region_name"]),
            "instance_type": order["type"],
            "image": order["image"],
            "jupyter_token": order["jupyter_token"],
            "jupyter_url": f"https://jupyter-{record.id}.example.com/?token={order['jupyter_token']}",
            "actions": others | {"terminate": termination},
            "tags": [{"key": key, "value": value} for key, value in order["tags"].items()],
            "first_healthy": timestamp(record.started_at) if record.started_at else None,
        }

    def _add_key(self, request: Request) -> Reply:
        key = checked(bodies.KEY, request.body)
        if not key_identity(key["public_key"]) or key["name"] in self.keys:
            raise bad_parameters("The public key is invalid, or its name is taken.")
        self.keys[key["name"]] = {"id": uuid.uuid4().hex, "name": key["name"], "public_key": key["public_key"]}
        return ok(self.keys[key["name"]])

    def _ruleset_view(self, ruleset_id: str) -> Json:
        users = [one.id for one in self.billing() if {"id": ruleset_id} in one.order.get("firewall_rulesets", ())]
        return self.rulesets[ruleset_id] | {"instance_ids": users}

    def _add_ruleset(self, request: Request) -> Reply:
        asked, ruleset_id = checked(bodies.NEW_RULESET, request.body), uuid.uuid4().hex
        if asked["region"] not in REGIONS:
            raise bad_parameters("Unknown region.")
        self.rulesets[ruleset_id] = asked | {
            "id": ruleset_id,
            "region": region_view(asked["region"]),
            "created": timestamp(self.now()),
        }
        return ok(self._ruleset_view(ruleset_id))

    def _change_ruleset(self, request: Request, ruleset_id: str) -> Reply:
        change = checked(bodies.RULESET_CHANGE, request.body)
        if ruleset_id == "global":
            self.global_ruleset |= change
            return ok(self.global_ruleset)
        if ruleset_id not in self.rulesets:
            raise missing("firewall ruleset")
        self.rulesets[ruleset_id] |= change
        return ok(self._ruleset_view(ruleset_id))

    def _delete_ruleset(self, _request: Request, ruleset_id: str) -> Reply:
        if ruleset_id not in self.rulesets:
            raise missing("firewall ruleset")
        if self._ruleset_view(ruleset_id)["instance_ids"]:
            raise refuse(400, "firewall-rulesets/firewall-ruleset-in-use", "Firewall ruleset is in use.")
        del self.rulesets[ruleset_id]
        return ok({})

    def add_file_system(self, name: str, region: str) -> Json:
        if name in self.file_systems:
            raise refuse(400, "global/duplicate", "A filesystem of that name exists.")
        if region not in REGIONS:
            raise bad_parameters("Unknown region.")
        self.file_systems[name] = {
            "id": uuid.uuid4().hex,
            "name": name,
            "mount_point": f"/lambda/nfs/{name}",
            "created": timestamp(self.now()),
            "created_by": {"id": "0" * 32, "email": "sandbox@example.com", "status": "active"},
            "is_in_use": False,
            "region": region_view(region),
        }
        return self.file_systems[name]


def _as_dict(tags: Any) -> dict[str, str]:
    return {tag["key"]: tag["value"] for tag in tags}
