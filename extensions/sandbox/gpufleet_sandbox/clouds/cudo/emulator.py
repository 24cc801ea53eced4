"""The account, the catalogue's routes, and the life of a VM."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable
from pathlib import Path
from string import ascii_lowercase

from ...nodes.base import Disk, MachineSpec, Nodes
from ..base import Emulator, Record, key_identity, timestamp
from ..server import Reply, Request
from . import catalogue, vms
from .catalogue import MachineType, Parts
from .project import Project
from .wire import (
    ALREADY_EXISTS,
    FAILED_PRECONDITION,
    INVALID_ARGUMENT,
    NOT_FOUND,
    PERMISSION_DENIED,
    UNAUTHENTICATED,
    Json,
    api_error,
    body_of,
    find,
    money,
)

BILLING_ACCOUNT = "sandbox-billing"
IN_TRANSITION = ("STARTING", "STOPPING", "SUSPENDING", "CLONING", "MIGRATING", "HOTPLUGGING", "RESIZING")


class Cudo(Emulator):
    name = "cudo"
    running, stopped, failed, gone = "ACTIVE", "STOPPED", "FAILED", "DELETED"

    def __init__(self, nodes: Nodes, now: Callable[[], float]) -> None:
        self.project = Project(self)
        base = f"/v1/projects/{self.project.id}"
        routes: dict[str, Callable[..., Reply]] = {
            "GET /v1/auth": lambda _: Reply(200, {"emailAddress": "sandbox@example.com"}),
            f"GET {base}": lambda _: Reply(200, {"id": self.project.id, "billingAccountId": BILLING_ACCOUNT}),
            f"GET /v1/billing-accounts/{BILLING_ACCOUNT}": self._billing_account,
            "GET /v1/vms/machine-types(?:-2)?": self._machine_types,
            "GET /v1/vms/data-centers": self._data_centres,
            "GET /v1/vms/public-images": self._public_images,
            f"POST {base}/vm": self._create,
            f"GET {base}/vms": self._list,
            f"GET {base}/vms/([^/]+)": self._get,
            f"POST {base}/vms/([^/]+)/stop": self._stop,
            f"POST {base}/vms/([^/]+)/start": self._start,
            f"POST {base}/vms/([^/]+)/terminate": self._terminate,
            f"POST {base}/vm/([^/]+)/metadata": self._set_metadata,
            f"POST {base}/vm/([^/]+)/expire-time": self._set_expiry,
            f"PATCH {base}/vm/([^/]+)/security-group/(attach|detach)": self._set_group,
            **self.project.routes(base),
            f"[A-Z]+ /v1/projects/(?!{self.project.id}(?:/|$)).+": self._foreign_project,
        }
        super().__init__(routes, nodes, now)
        self.catalogue = {one.pool: one for one in catalogue.machine_types()}
        self.stock = {pool: one.hosts * one.host.gpus for pool, one in self.catalogue.items()}
        self.addresses = dict.fromkeys(catalogue.DATA_CENTRES, 4000)  # Public ones, those in use included.
        self.images = dict(catalogue.IMAGES)
        self.account_state, self.credit = "STATE_ACTIVE", 1000.0

    def credentials(self, folder: Path) -> dict[str, str]:
        return {"CUDO_API_KEY": self.api_key, "CUDO_PROJECT_ID": self.project.id}

    def extras(self) -> list[str]:
        with self.lock:
            self.catch_up()
            kinds = {"group": self.project.groups, "network": self.project.networks, "disk": self.project.disks}
            return [f"{kind} {name}" for kind, things in kinds.items() for name in things]

    def admit(self, request: Request) -> None:
        if request.headers.get("authorization") != f"Bearer {self.api_key}":
            raise api_error(UNAUTHENTICATED, "The API key is not valid")
        super().admit(request)

    def unknown_route(self) -> Reply:
        return api_error(NOT_FOUND, "Not Found").reply

    def catch_up(self) -> None:
        for vm in self.records.values():
            if vm.status != self.gone and vm.order["expires_at"] and vm.order["expires_at"] <= self.now():
                vm.upcoming = [(self.now(), self.gone)]
        super().catch_up()
        self.project.catch_up()

    def _foreign_project(self, _request: Request) -> Reply:
        raise api_error(PERMISSION_DENIED, "You do not have access to this project")

    def _billing_account(self, _request: Request) -> Reply:
        terms = {"paymentTerms": "PAYMENT_TERMS_PREPAID", "creditBalance": money(self.credit)}
        return Reply(200, {"id": BILLING_ACCOUNT, "state": self.account_state, **terms})

    def _free(self, machine_type: MachineType) -> Parts:
        whole = Parts(*(part * machine_type.hosts for part in machine_type.host))
        whole = whole._replace(gpus=self.stock.get(machine_type.pool, 0))
        rented = [vms.parts(vm.order) for vm in self.billing() if vm.pool == machine_type.pool]
        return Parts(*(max(0, total - sum(used)) for total, *used in zip(whole, *rented, strict=True)))

    def _free_addresses(self, centre: str) -> int:
        there = [vm for vm in self.billing() if vm.order["dataCenterId"] == centre]
        return max(0, self.addresses[centre] - sum(vms.has_public_address(vm.order) for vm in there))

    def _machine_types(self, _request: Request) -> Reply:
        return Reply(200, {"machineTypes": [one.view(self._free(one)) for one in self.catalogue.values()]})

    def _data_centres(self, _request: Request) -> Reply:
        centres = [catalogue.data_centre_view(name, self._free_addresses(name)) for name in self.addresses]
        return Reply(200, {"dataCenters": centres})

    def _public_images(self, _request: Request) -> Reply:
        return Reply(200, {"images": [catalogue.image_view(name, *facts) for name, facts in self.images.items()]})

    def _create(self, request: Request) -> Reply:
        order = self._order(body_of(request, vms.NEW_VM))
        vm_id, pool = order["vmId"], f"{order['dataCenterId']}/{order['machineType']}"
        if vm_id in self.records and self.records[vm_id].status != self.gone:
            raise api_error(ALREADY_EXISTS, "A virtual machine with that id already exists")
        if self.account_state != "STATE_ACTIVE" or self.credit <= 0:
            raise api_error(FAILED_PRECONDITION, "The request cannot be completed")
        self._check_hardware(pool, vms.parts(order))
        self._check_network(order)
        disks = [self._nearby(self.project.disks, name, "disk", order) for name in order["storageDiskIds"]]
        if any(disk["diskState"] != "READY" for disk in disks):
            raise api_error(FAILED_PRECONDITION, "A storage disk is not ready to be attached")
        if order.get("validateOnly"):
            return Reply(200, {"id": vm_id})
        if vms.has_public_address(order) and not self._free_addresses(order["dataCenterId"]):
            self.boot_outcomes.insert(0, "fail")
        for disk in disks:
            disk.update(vmId=vm_id, diskState="ATTACHED")
        vm = Record(vm_id, vm_id, "PENDING", pool, order["gpus"], self.now(), order)
        self.rent(vm, self._machine_spec(vm, disks), 1)
        if vm.upcoming:
            vm.upcoming.insert(0, (self.now() + self.boot_seconds / 2, "STARTING"))
        return Reply(200, {"id": vm_id, "vm": self._view(vm)})

    def _order(self, body: Json) -> Json:
        defaults = {"nics": [], "storageDiskIds": [], "customSshKeys": [], "commitmentTerm": vms.NO_TERM}
        order: Json = {**defaults, "sshKeySource": "SSH_KEY_SOURCE_PROJECT", **body}
        order |= {"metadata": dict(body.get("metadata", {})), "expires_at": vms.expiry(body, self.now())}
        # With NICs, only their own groups count.
        holders = order["nics"] or [body]
        order["securityGroupIds"] = [group for holder in holders for group in holder.get("securityGroupIds", ())]
        image = order["bootDiskImageId"]
        if image in self.images:
            least = self.images[image][1]
        else:
            least = self._nearby(self.project.images, image, "image", order)["sizeGib"]
        order.setdefault("bootDiskSizeGib", body.get("bootDisk", {}).get("sizeGib", least))
        if order["bootDiskSizeGib"] < least:
            raise api_error(INVALID_ARGUMENT, "The boot disk is smaller than the image")
        if not all(map(key_identity, order["customSshKeys"])):
            raise api_error(INVALID_ARGUMENT, "An SSH key is not valid")
        return order

    def _check_hardware(self, pool: str, parts: Parts) -> None:
        if pool not in self.catalogue or not self.catalogue[pool].allows(parts):
            raise api_error(INVALID_ARGUMENT, "The data center has no machine type that allows this configuration")
        limits = zip(parts, self._free(self.catalogue[pool]), self.catalogue[pool].host, strict=True)
        if any(wanted > min(free, most) for wanted, free, most in limits):
            raise api_error(INVALID_ARGUMENT, "There are no hosts available for your specified virtual machine")

    def _check_network(self, order: Json) -> None:
        for group in order["securityGroupIds"]:
            self._nearby(self.project.groups, group, "group", order)
        for name in filter(None, (nic.get("networkId") for nic in order["nics"])):
            network = self._nearby(self.project.networks, name, "network", order)
            if network["state"] != "ACTIVE":
                raise api_error(FAILED_PRECONDITION, "The network is not active")
            members = sum(nic.get("networkId") == name for vm in self.billing() for nic in vm.order["nics"])
            if members >= ipaddress.ip_network(network["ipRange"]).num_addresses - 3:
                raise api_error(FAILED_PRECONDITION, "Vm cannot be assigned ip from network. Network full")

    def _nearby(self, things: dict[str, Json], name: str, kind: str, order: Json) -> Json:
        if find(things, name, kind)["dataCenterId"] != order["dataCenterId"]:
            raise api_error(INVALID_ARGUMENT, f"The {kind} is in another data center")
        return things[name]

    def _machine_spec(self, vm: Record, disks: list[Json]) -> MachineSpec:
        return MachineSpec(
            "root",
            tuple(vm.order["customSshKeys"]),
            f"NVIDIA {self.catalogue[vm.pool].gpu_model}",
            vm.gpus,
            private_network=bool(vm.order["nics"]),
            public_address=vms.has_public_address(vm.order),
            standard_port=True,
            disks=tuple(
                Disk(f"/dev/vd{letter}", f"cudo/{disk['id']}", disk["sizeGib"])
                for letter, disk in zip(ascii_lowercase[1:], disks, strict=False)
            ),
        )

    def _view(self, vm: Record) -> Json:
        return vms.view(vm, self.catalogue[vm.pool], self.project)

    def _find(self, vm_id: str, *only_from: str) -> Record:
        vm = self.records.get(vm_id)
        if vm is None or vm.status == self.gone:
            raise api_error(NOT_FOUND, "The virtual machine was not found")
        if only_from and vm.status not in only_from:
            raise api_error(FAILED_PRECONDITION, f"The virtual machine is {vm.status}")
        return vm

    def _list(self, _request: Request) -> Reply:
        listed = [self._view(vm) for vm in self.listed() if vm.status != self.gone]
        return Reply(200, {"VMs": listed} if listed else {})

    def _get(self, _request: Request, vm_id: str) -> Reply:
        view = self._view(self._find(vm_id))
        return Reply(200, {"VM": view} | {name.replace("Address", ""): price for name, price in view["price"].items()})

    def _stop(self, _request: Request, vm_id: str) -> Reply:
        self.transition(self._find(vm_id, "ACTIVE"), "STOPPING", "STOPPED", self.change_seconds)
        return Reply(200, {})

    def _start(self, _request: Request, vm_id: str) -> Reply:
        vm = self._find(vm_id, "STOPPED", "SUSPENDED")
        for machine in vm.machines:
            machine.power_on()
        self.transition(vm, "STARTING", "ACTIVE", self.boot_seconds)
        return Reply(200, {})

    def _terminate(self, _request: Request, vm_id: str) -> Reply:
        vm = self._find(vm_id)
        if vm.order["commitmentTerm"] != vms.NO_TERM:
            raise api_error(FAILED_PRECONDITION, "The virtual machine is within its commitment term")
        if vm.status in IN_TRANSITION:
            raise api_error(FAILED_PRECONDITION, f"The virtual machine is {vm.status}")
        if vm.status != "DELETING":
            self.transition(vm, "DELETING", self.gone, self.change_seconds)
        return Reply(200, {})

    def _set_metadata(self, request: Request, vm_id: str) -> Reply:
        body, order = body_of(request, vms.NEW_METADATA), self._find(vm_id).order
        order["metadata"] = (order["metadata"] if body.get("merge") else {}) | body.get("metadata", {})
        return Reply(200, {"metadata": order["metadata"]})

    def _set_expiry(self, request: Request, vm_id: str) -> Reply:
        moment = self._find(vm_id).order["expires_at"] = vms.expiry(body_of(request, vms.NEW_EXPIRY), self.now())
        return Reply(200, {"expireTime": timestamp(moment)} if moment else {})

    def _set_group(self, request: Request, vm_id: str, verb: str) -> Reply:
        order, name = self._find(vm_id).order, request.query.get("securityGroupId", "")
        self._nearby(self.project.groups, name, "group", order)
        if verb == "attach" and name in order["securityGroupIds"]:
            raise api_error(ALREADY_EXISTS, "The security group is attached already")
        others = [group for group in order["securityGroupIds"] if group != name]
        order["securityGroupIds"] = [*others, name] if verb == "attach" else others
        return Reply(200, {})
