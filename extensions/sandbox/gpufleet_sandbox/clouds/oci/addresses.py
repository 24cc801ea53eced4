"""VNICs and their addresses, which an instance's own record does not show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..base import Record, timestamp
from ..server import Reply, Request
from .tenancy import Json, Routes, Tenancy, bad_parameter, not_found


@dataclass(frozen=True)
class _Vnic:
    record: Record
    is_primary: bool
    private_ip: str
    public_ip: str | None

    def id(self, kind: str) -> str:
        return f"ocid1.{kind}.{self.record.id.removeprefix('ocid1.instance.')}{'' if self.is_primary else 'b'}"

    @property
    def subnet(self) -> str:
        return str(self.record.order["createVnicDetails"]["subnetId"])


class Addresses:
    def __init__(self, cloud: Tenancy) -> None:
        self._cloud = cloud
        # Each holds the ids of instances.
        self.with_second_vnic: set[str] = set()
        self.with_reserved_ip: set[str] = set()
        self.without_public_ip: set[str] = set()

    def routes(self) -> Routes:
        return {
            "GET /vnicAttachments": self._attachments,
            "GET /vnics/([^/]+)": self._vnic,
            "GET /privateIps": self._private_ips,
            "GET /publicIps": self._public_ips,
        }

    def _vnics(self, request: Request) -> Iterator[_Vnic]:
        cloud, region = self._cloud, self._cloud.region_of(request)
        for record in cloud.records.values():
            is_attached = record.started_at or cloud.now() >= record.created_at + cloud.boot_seconds / 2
            if record.order["region"] != region or record.status == cloud.gone or not (is_attached and record.machines):
                continue
            machine = record.machines[0]
            if record.id in self.with_second_vnic:
                yield _Vnic(record, False, "127.9.0.1", None)
            is_public = record.order["createVnicDetails"]["assignPublicIp"] and record.id not in self.without_public_ip
            yield _Vnic(record, True, machine.address, machine.ssh_host if is_public else None)

    def _attachments(self, request: Request) -> Reply:
        compartment = self._cloud.compartment(request.query.get("compartmentId"))
        views = (
            {
                "id": vnic.id("vnicattachment"),
                "availabilityDomain": vnic.record.order["availabilityDomain"],
                "compartmentId": compartment,
                "instanceId": vnic.record.id,
                "vnicId": vnic.id("vnic"),
                "subnetId": vnic.subnet,
                "lifecycleState": "ATTACHED",
                "timeCreated": timestamp(vnic.record.created_at),
            }
            for vnic in self._vnics(request)
            if vnic.record.order["compartmentId"] == compartment
        )
        return self._cloud.page(request, views)

    def _vnic(self, request: Request, ocid: str) -> Reply:
        for vnic in self._vnics(request):
            if vnic.id("vnic") == ocid:
                addresses = {"privateIp": vnic.private_ip, "publicIp": vnic.public_ip, "isPrimary": vnic.is_primary}
                groups = vnic.record.order["createVnicDetails"].get("nsgIds", [])
                return Reply(200, {"id": ocid, "subnetId": vnic.subnet, "nsgIds": groups, **addresses})
        raise not_found()

    def _private_ips(self, request: Request) -> Reply:
        subnet = self._cloud.find(request, "subnet", request.query.get("subnetId", ""))
        # The flag tells a VNIC's first address from its further ones, so a second VNIC has one too.
        views = (
            {"id": vnic.id("privateip"), "vnicId": vnic.id("vnic"), "ipAddress": vnic.private_ip, "isPrimary": True}
            for vnic in self._vnics(request)
            if vnic.subnet == subnet.id
        )
        return self._cloud.page(request, views)

    def _public_ips(self, request: Request) -> Reply:
        compartment, scope = self._cloud.compartment(request.query.get("compartmentId")), request.query.get("scope")
        if scope != ("AVAILABILITY_DOMAIN" if "availabilityDomain" in request.query else "REGION"):
            raise bad_parameter("The scope is REGION, or AVAILABILITY_DOMAIN with an availabilityDomain")
        views = (self._public_ip(vnic) for vnic in self._vnics(request) if vnic.public_ip)
        wanted = {"compartmentId": compartment, "scope": scope, "lifetime": request.query.get("lifetime")}
        return self._cloud.page(
            request, (view for view in views if all(value in (None, view[name]) for name, value in wanted.items()))
        )

    def _public_ip(self, vnic: _Vnic) -> Json:
        is_reserved = vnic.record.id in self.with_reserved_ip
        return {
            "id": vnic.id("publicip"),
            "assignedEntityId": vnic.id("privateip"),
            "assignedEntityType": "PRIVATE_IP",
            "availabilityDomain": None if is_reserved else vnic.record.order["availabilityDomain"],
            "compartmentId": self._cloud.things[vnic.subnet].view["compartmentId"],
            "ipAddress": vnic.public_ip,
            "lifecycleState": "ASSIGNED",
            "lifetime": "RESERVED" if is_reserved else "EPHEMERAL",
            "scope": "REGION" if is_reserved else "AVAILABILITY_DOMAIN",
        }
